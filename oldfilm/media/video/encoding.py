"""What every video writer shares: tags, geometry, timing and colour conversion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
from av.container import OutputContainer

from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import RED_BLUE_WEIGHTS
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import ahead
from oldfilm.media import pixels
from oldfilm.media.video import sound, subtitles
from oldfilm.media.video.container import fraction, open_input
from oldfilm.media.video.pieces import Joined
from oldfilm.schemas.scan import ScanInfo

# Which field is shown first, as FFmpeg's own tools write and read these orders.
FIRST_FIELD = {"tt": "tff", "tb": "tff", "bb": "bff", "bt": "bff"}

type Frames = Iterable[np.ndarray] | Joined
"""Native frames, or pieces that the same writer has already encoded."""

_MATROSKA_TAGS = {
    "title": "title",
    "identifier": "CATALOG_NUMBER",
    "organisation": "ENCODED_BY",
    "source_element": "ORIGINAL_MEDIA_TYPE",
    "notes": "COMMENT",
}
_OTHER_TAGS = {"title": "title", "notes": "comment"}


def frame_rate(target: Path, info: ScanInfo) -> Fraction:
    if info.fps is None:
        raise OldfilmError(
            f"{target} cannot be written, because the scan states no frame rate: give --fps."
        )
    return info.fps


def resolved(picture: Picture) -> Picture:
    """The picture with the range and matrix that a player would assume if they are not stated."""
    if picture.range == "unspecified":
        picture = replace(picture, range="limited" if picture.model == "yuv" else "full")
    if picture.model == "yuv" and picture.matrix not in RED_BLUE_WEIGHTS:
        picture = replace(picture, matrix=picture.usual_matrix)
    return picture


def _tag(target: av.VideoFrame | av.VideoCodecContext, picture: Picture) -> None:
    rgb = picture.model == "rgb"
    target.color_range = pixels.RANGES.index(picture.range)
    target.colorspace = 0 if rgb else pixels.code_point(pixels.MATRICES, picture.matrix)
    target.color_primaries = pixels.code_point(pixels.PRIMARIES, picture.primaries)
    target.color_trc = pixels.code_point(pixels.TRANSFERS, picture.transfer)


def converter(
    source: Picture, target: Picture, info: ScanInfo
) -> Callable[[np.ndarray], av.VideoFrame]:
    """A function from native frames of `source` to FFmpeg's frames of `target`.

    Only the layout, matrix and range are converted, and nothing is if they already agree.
    """
    layout = pixels.layout_for(source)
    # Filters are the only way to give a frame its field order and aspect through PyAV.
    steps = [
        ("setfield", FIRST_FIELD.get(info.field_order, "prog")),
        ("setsar", "{}/{}:max=65535".format(*info.sample_aspect or (0, 1))),
    ]
    wanted = pixels.layout_for(target)
    if (layout, source.matrix, source.range) != (wanted, target.matrix, target.range):
        scale = f"flags=bicubic+accurate_rnd+full_chroma_int:interl=-1:out_range={target.range}"
        if target.model == "yuv":
            scale += f":out_color_matrix={target.matrix}"
        steps += [("scale", scale), ("format", wanted)]
    # Without primaries or transfer, swscale has nothing to tone-map and nothing to refuse.
    untagged = replace(source, primaries="unspecified", transfer="unspecified")
    probe = av.VideoFrame(1, 1, layout)
    _tag(probe, untagged)
    buffer = (
        f"video_size={source.width}x{source.height}:pix_fmt={layout}:time_base=1/1"
        f":colorspace={probe.colorspace}:range={probe.color_range}"
    )
    graph = av.filter.Graph()
    nodes = [graph.add(*step) for step in (("buffer", buffer), *steps)]
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()

    def convert(array: np.ndarray) -> av.VideoFrame:
        frame = pixels.to_frame(array, layout)
        _tag(frame, untagged)
        graph.vpush(frame)
        frame = graph.vpull()
        _tag(frame, target)
        return frame

    return convert


def add_picture(
    output: OutputContainer, codec: str, options: dict[str, str], picture: Picture, info: ScanInfo
) -> av.VideoStream:
    """Add a stream that takes frames of `picture`, with the scan's rate and geometry."""
    if picture.model == "yuv" and info.chroma_location != "unspecified":
        options = options | {"chroma_sample_location": info.chroma_location}
    add_tags(output, info)
    stream = output.add_stream(codec, info.fps, options=options)
    assert isinstance(stream, av.VideoStream)
    encoder = stream.codec_context
    encoder.width, encoder.height = picture.width, picture.height
    encoder.pix_fmt = pixels.layout_for(picture)
    encoder.field_order = pixels.FIELD_ORDERS.index(info.field_order)
    _tag(encoder, picture)
    if info.sample_aspect:
        encoder.sample_aspect_ratio = Fraction(*info.sample_aspect)
    stream.set_display_matrix(info.display_matrix)
    return stream


def encode(
    stream: av.VideoStream,
    frames: Frames,
    convert: Callable[[np.ndarray], av.VideoFrame],
    info: ScanInfo,
) -> Iterator[av.Packet]:
    """The stream's packets, timed at the scan's rate from its `first_frame_time`."""
    assert info.fps
    period = 1 / info.fps

    def encoded(arrays: Iterable[np.ndarray]) -> Iterator[av.Packet]:
        index = -1
        for index, frame in enumerate(ahead(map(convert, arrays))):
            frame.pts, frame.time_base = index, period
            yield from stream.encode(frame)
        if index < 0:
            raise ValueError("There are no frames to write.")
        yield from stream.encode(None)

    for packet in (
        frames.packets(stream, info.fps) if isinstance(frames, Joined) else encoded(frames)
    ):
        # The start need not be a whole number of frames, so it is added on the muxer's clock.
        tick = fraction(stream.time_base) or period
        packet.pts, packet.dts = (
            round(((index or 0) * period + Fraction(info.first_frame_time)) / tick)
            for index in (packet.pts, packet.dts)
        )
        packet.duration, packet.time_base = round(period / tick), tick
        yield packet


def mux_with_sound(
    output: OutputContainer, picture: Iterable[av.Packet], sounds: Sequence[Path]
) -> None:
    """Write the picture with these files' sound, and in Matroska with their subtitles too."""
    tracks = []
    for path in sounds:
        with open_input(path) as source:
            shift = -sound.origin(source)
            for stream in source.streams.audio:
                tracks.append(
                    sound.copy_stream(path, stream, sound.add_copy(output, stream), shift)
                )
            if output.format.name == "matroska":
                tracks += subtitles.add_all(output, path, source, shift)
    output.start_encoding()
    sound.interleave(output, picture, *tracks)


def add_tags(output: OutputContainer, info: ScanInfo) -> None:
    """Tag a file with what the catalogue knows, over the scan's own tags in Matroska."""
    is_matroska = output.format.name == "matroska"
    names = _MATROSKA_TAGS if is_matroska else _OTHER_TAGS
    if is_matroska:
        # FFmpeg would give a `creation_time` out as that of the new file.
        renamed = {"creation_time": "ORIGINAL_CREATION_TIME"}
        output.metadata.update({renamed.get(key, key): text for key, text in info.tags.items()})
    output.metadata.update({names[key]: text for key, text in info.about.items() if key in names})
