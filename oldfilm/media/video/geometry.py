"""How a video's frames are to be shown: their fields, aperture, aspect and mastering display."""

import io
import struct
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise

import av
import av.filter

from oldfilm.media.video import matroska
from oldfilm.media.video.container import fraction, seconds

type Crop = tuple[int, int, int, int]

FILM_ON_NTSC = Fraction(24000, 1001)
PACKETS_OF_CADENCE = 14
_NTSC_FIELDS = Fraction(60000, 1001)
_BLANKING = {608: 32, 512: 26}
"""The lines above the picture that IMX (SMPTE 356M) stores, by the height of its frames."""

MASTERING = (
    *(f"{colour}_{axis}" for colour in ("red", "green", "blue", "white") for axis in "xy"),
    *("min_luminance", "max_luminance"),
)
"""In the order of FFmpeg's structure. `max_cll` and `max_fall` are the other HDR values."""


class FieldReader:
    """Tells which field of a frame comes first, which PyAV shows only to a filter."""

    def __init__(self) -> None:
        self._graph: av.filter.Graph | None = None

    def order(self, frame: av.VideoFrame) -> str:
        if not frame.interlaced_frame:
            return "progressive"
        if self._graph is None:
            graph = self._graph = av.filter.Graph()
            size = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
            steps = ("buffer", f"{size}:time_base=1/1"), ("select", "eq(interlace_type,TOPFIRST)")
            graph.link_nodes(*(graph.add(*step) for step in steps), graph.add("buffersink"))
            graph.configure()
        self._graph.vpush(frame)
        try:
            self._graph.vpull()
        except av.BlockingIOError:
            return "bb"
        return "tt"


def has_pulldown(stream: av.VideoStream, first: Sequence[av.Packet]) -> bool:
    """Whether a stream's first frames are flagged to last three fields and two in turn."""
    times = [packet.pts for packet in first if packet.pts is not None]
    if len(times) == len(first):  # The last few may have frames between them still to come.
        steps = [b - a for a, b in pairwise(sorted(times))][:-3]
    else:
        steps = [packet.duration or 0 for packet in first]
    fields = [seconds(stream, step) * _NTSC_FIELDS for step in steps]
    counts = [round(count) if abs(count - round(count)) < 0.15 else 0 for count in fields]
    runs = [counts[start : start + 4] for start in range(len(counts) - 3)]
    return bool(runs) and set(counts) == {2, 3} and all(sum(run) == 10 for run in runs)


def _clap(stream: av.VideoStream) -> Crop:
    """The clean aperture that FFmpeg would write for a copy in QuickTime, as a crop."""
    file = io.BytesIO()
    with suppress(ValueError, av.FFmpegError):
        with av.open(file, "w", "mov", container_options={"movflags": "empty_moov"}) as container:
            container.add_stream_from_template(stream, opaque=True)
            container.start_encoding()
        terms = struct.unpack_from(">8i", file.getvalue(), file.getvalue().index(b"clap") + 4)
        width, height, across, down = map(Fraction, terms[::2], terms[1::2], strict=True)
        x, y = stream.codec_context.width - width, stream.codec_context.height - height
        left, top = int(x / 2 + across), int(y / 2 + down)
        return left, top, int(x) - left, int(y) - top
    return 0, 0, 0, 0


def aperture(
    stream: av.VideoStream, frame: av.VideoFrame, fields: dict[int, int]
) -> tuple[Crop | None, Fraction | None]:
    """The pixels to hide at the left, top, right and bottom, and the pixels' aspect."""
    left, top, right, bottom = (
        (fields.get(side, 0) for side in matroska.CROP) if fields else _clap(stream)
    )
    aspect = fraction(stream.sample_aspect_ratio)
    is_imx = stream.codec_context.name == "mpeg2video" and frame.width == 720
    if is_imx and not top and (top := _BLANKING.get(frame.height, 0)):
        # The stream states its shape, which FFmpeg takes for that of the whole frame.
        shape = (aspect or 0) * Fraction(frame.width, frame.height)
        if shape in (Fraction(4, 3), Fraction(16, 9)):
            aspect = shape * (frame.height - top) / frame.width
    fits = left + right < frame.width and top + bottom < frame.height
    return (left, top, right, bottom) if fits and left + top + right + bottom else None, aspect


def light_levels(frame: av.VideoFrame) -> dict[str, float]:
    """HDR's static metadata (SMPTE 2086 and CTA-861.3)."""
    levels: dict[str, float] = {}
    if data := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        *terms, has_primaries, has_luminance = struct.unpack_from("22i", bytes(data))
        for name, above, below in zip(MASTERING, terms[::2], terms[1::2], strict=True):
            if has_luminance if "luminance" in name else has_primaries:
                with suppress(ZeroDivisionError):
                    levels[name] = above / below
    if data := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        levels["max_cll"], levels["max_fall"] = struct.unpack_from("2I", bytes(data))
    return levels


def unkept(frame: av.VideoFrame) -> list[str]:
    """What a frame carries that a master cannot."""
    kinds = {
        "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
        "DYNAMIC_HDR_VIVID": "HDR Vivid metadata",
        "DOVI_METADATA": "Dolby Vision metadata",
        "DOVI_RPU_BUFFER": "Dolby Vision metadata",
        "ICC_PROFILE": "ICC profile",
        "STEREO3D": "stereoscopic layout",
        "SPHERICAL": "spherical projection",
        "FILM_GRAIN_PARAMS": "model of film grain",
        "AFD": "active format description",
    }
    present = {kind.name for kind in frame.side_data}
    return sorted({what for name, what in kinds.items() if name in present})
