"""CEA-608 captions inside a picture stream: in its side data, in DV's packs, or on line 21."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import av.filter

from oldfilm.media.video.container import open_input, packets_of
from oldfilm.media.video.reader import Video

_FIRST_FIELD = b"\xfc"
"""What precedes a pair of that field's bytes in ATSC A/53, which is the form given out here."""
_WITH_SIDE_DATA = "mpeg2video", "h264", "hevc"
_NTSC_HEIGHTS = range(480, 526)
# IEC 61834: three blocks of 80 bytes hold a DIF sequence's auxiliary data, in packs of five.
_DV_SEQUENCE, _DV_CAPTIONS = 12_000, 0x65
_DV_PACKS = [80 * block + 3 + 5 * pack for block in (3, 4, 5) for pack in range(15)]


def _in_dv(packet: av.Packet) -> bytes:
    data = bytes(packet)
    places = (start + at for start in range(0, len(data), _DV_SEQUENCE) for at in _DV_PACKS)
    pairs = (data[at + 1 : at + 3] for at in places if data[at : at + 1] == bytes([_DV_CAPTIONS]))
    return next((_FIRST_FIELD + pair for pair in pairs if pair != b"\xff\xff"), b"")


def _in_frame(frame: av.VideoFrame) -> bytes:
    if data := frame.side_data.get("A53_CC"):
        return bytes(data)
    if frame.height not in _NTSC_HEIGHTS:
        return b""
    graph = av.filter.Graph()
    size = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
    nodes = graph.add("buffer", size), graph.add("readeia608"), graph.add("buffersink")
    graph.link_nodes(*nodes).configure()
    graph.vpush(frame)
    pair = bytes.fromhex(graph.vpull().metadata.get("lavfi.readeia608.0.cc", "")[2:])
    # Each byte has odd parity, which stripes in the picture seldom do.
    return _FIRST_FIELD + pair if pair and all(byte.bit_count() % 2 for byte in pair) else b""


def has_captions(video: Video) -> bool:
    """Going by the first frame and three more, as a tape's leader has none. It ends `frames`."""
    codec = video.stream.codec_context.name
    if codec not in _WITH_SIDE_DATA and video.first.height not in _NTSC_HEIGHTS:
        return False
    for frame in chain([video.first], map(video.near, (0.25, 0.5, 0.75))):
        if codec == "dvvideo":
            with suppress(av.FFmpegError, StopIteration):
                if _in_dv(next(video.container.demux(video.stream))):
                    return True
        elif _in_frame(frame):
            return True
    return False


def caption_data(video: Video) -> Iterator[bytes]:
    """That of each frame."""
    if video.stream.codec_context.name != "dvvideo":
        yield from map(_in_frame, video.frames())
        return
    with open_input(video.path) as container:
        packets = packets_of(video.path, container.streams[video.stream.index])
        for number, packet in enumerate(packets):
            yield from [_in_dv(packet), *[b""] * video.repeats.get(number, 0)]
