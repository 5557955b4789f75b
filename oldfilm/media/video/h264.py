"""H.264: the viewing copy, and exports at the scan's own size and depth."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from oldfilm.imaging.picture import Picture
from oldfilm.media.video import encoding, lossy
from oldfilm.media.video.container import open_output
from oldfilm.media.video.mixing import add_mixes
from oldfilm.media.video.sound import interleave
from oldfilm.schemas.scan import ScanInfo

# So that pieces can be joined, they all get one header, packets in the form that MP4 stores, and
# the same pixels whatever the machine's cores.
_VIEWING = {"preset": "veryfast", "crf": "20", "x264-params": "stitchable=1:annexb=0:threads=1"}


def write_viewing_copy(
    target: Path, frames: encoding.Frames, info: ScanInfo, sound: Path | None
) -> None:
    """Write 8-bit 4:2:0 that plays anywhere, with all of `sound` mixed down as AAC.

    It shows the clean aperture. Log, floating-point, HDR and X'Y'Z' scans are rendered to sRGB.
    """
    encoding.frame_rate(target, info)
    frames, info = lossy.rendered(*lossy.within_aperture(frames, info))
    coded = lossy.for_players(info, 8, (2, 2))
    with open_output(target, "mp4", movflags="+faststart") as output:
        tracks = [_encode_picture(output, frames, info, coded, _VIEWING)]
        if sound:
            tracks += add_mixes(output, sound)
        output.start_encoding()
        interleave(output, *tracks)


def write_h264(
    target: Path, format: str, frames: Iterable[np.ndarray], info: ScanInfo, sounds: Sequence[Path]
) -> None:
    """Write frames of up to 10 bits at high quality, with no less chroma than they have."""
    picture = info.picture
    block = (2, 2) if picture.model == "grey" else picture.chroma_block
    if block not in ((2, 2), (1, 2)) or picture.height % block[0] or picture.width % block[1]:
        block = (1, 1)
    coded = lossy.as_yuv(picture, 8 if picture.bit_depth == 8 else 10, block)
    with open_output(target, format, movflags="+faststart") as output:
        coded_packets = _encode_picture(
            output, frames, info, coded, {"preset": "fast", "crf": "12"}
        )
        encoding.mux_with_sound(output, coded_packets, sounds)


def _encode_picture(
    output: OutputContainer,
    frames: encoding.Frames,
    info: ScanInfo,
    coded: Picture,
    options: dict[str, str],
) -> Iterator[av.Packet]:
    if info.field_order in encoding.FIRST_FIELD and coded.height % (2 * coded.chroma_block[0]) == 0:
        # x264 numbers the fields in the order that it starts with, whatever a frame then says.
        order = [f"{encoding.FIRST_FIELD[info.field_order]}=1", options.get("x264-params")]
        options = options | {
            "flags": "+ildct+ilme+global_header",
            "x264-params": ":".join(filter(None, order)),
        }
    stream, packets = lossy.add_coded(output, "libx264", options, frames, info, coded)
    # x264's own frame threads are faster than its slices, and never call back into Python.
    stream.codec_context.thread_type = "FRAME"
    return packets
