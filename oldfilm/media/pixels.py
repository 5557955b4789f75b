"""FFmpeg's frames to native arrays and back, without changing a code value."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.media.header import unsupported
from oldfilm.media.kinds import camera_raw

# FFmpeg's names for the code points of ITU-T H.273, which PyAV gives only as numbers.
MATRICES = {
    0: "gbr", 1: "bt709", 4: "fcc", 5: "bt470bg", 6: "smpte170m", 7: "smpte240m", 8: "ycgco",
    9: "bt2020nc", 10: "bt2020c", 11: "smpte2085", 12: "chroma-derived-nc",
    13: "chroma-derived-c", 14: "ictcp",
}  # fmt: skip
PRIMARIES = {
    1: "bt709", 4: "bt470m", 5: "bt470bg", 6: "smpte170m", 7: "smpte240m", 8: "film", 9: "bt2020",
    10: "smpte428", 11: "smpte431", 12: "smpte432", 22: "ebu3213",
}  # fmt: skip
TRANSFERS = {
    1: "bt709", 4: "bt470m", 5: "bt470bg", 6: "smpte170m", 7: "smpte240m", 8: "linear",
    9: "log100", 10: "log316", 11: "iec61966-2-4", 12: "bt1361e", 13: "iec61966-2-1",
    14: "bt2020-10", 15: "bt2020-12", 16: "smpte2084", 17: "smpte428", 18: "arib-std-b67",
}  # fmt: skip
RANGES: tuple[Literal["unspecified", "limited", "full"], ...] = ("unspecified", "limited", "full")
FIELD_ORDERS = ("unknown", "progressive", "tt", "bb", "tb", "bt")

_SAMPLING = {(1, 1): 444, (1, 2): 422, (2, 2): 420, (2, 1): 440, (1, 4): 411, (4, 4): 410}
_PLANAR = re.compile(r"(gray|gbra?p|yuv[aj]?4\d\dp)(\d+[lb]e)?")
_PACKED = re.compile(r"(ya|[0a]?(?:rgb|bgr)[0a]?)(?:(?<=ya)(?:8|16)|24|48|64)?(?:[lb]e)?")
# Layouts that swscale rearranges exactly into one that is read here.
_REARRANGED = {
    "uyvy422": "yuv422p",
    "yuyv422": "yuv422p",
    "yvyu422": "yuv422p",
    "nv12": "yuv420p",
    "nv21": "yuv420p",
    "monob": "gray",
    "monow": "gray",
}


def samples_in(plane: Any, dtype: np.dtype | str) -> np.ndarray:
    """PyAV's type stubs do not say that a plane is a buffer."""
    return np.frombuffer(plane, dtype)


def plain(frame: av.VideoFrame, path: Path) -> av.VideoFrame:
    """The frame in a layout that `to_array` reads, or a refusal."""
    name = frame.format.name
    if name == "pal8":
        opaque = (samples_in(frame.planes[1], "u4") >> 24 == 255).all()
        return frame.reformat(format="rgb24" if opaque else "rgba")
    if name == "xyz12le":
        return _as_three_planes(frame)
    if name.startswith("bayer"):
        raise camera_raw(path, "Bayer pixels")
    if name in _REARRANGED:
        return frame.reformat(format=_REARRANGED[name])
    if not (_PLANAR.fullmatch(name) or _PACKED.fullmatch(name)):
        raise unsupported(path, f"{name} pixels")
    if frame.format.components[0].bits > 16:
        raise unsupported(path, "more than 16 bits a sample")
    return frame


def _as_three_planes(frame: av.VideoFrame) -> av.VideoFrame:
    """Cinema's X'Y'Z', which FFmpeg holds in the top bits, as its code values in place of RGB."""
    rows = samples_in(frame.planes[0], "<u2").reshape(frame.height, -1)[:, : 3 * frame.width]
    result = to_frame(rows.reshape(frame.height, -1, 3) >> 4, "gbrp12le")
    result.pts, result.color_range = frame.pts, RANGES.index("full")
    result.color_primaries = code_point(PRIMARIES, "smpte428")
    result.color_trc = code_point(TRANSFERS, "smpte428")
    return result


def display_matrix(frame: av.VideoFrame) -> tuple[int, ...] | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return tuple(samples_in(matrix, "i4").tolist()) if matrix else None


def picture_of(frame: av.VideoFrame) -> Picture:
    layout = frame.format
    count = len(layout.components)
    yuv = count > 2 and not layout.is_rgb
    return Picture(
        width=frame.width,
        height=frame.height,
        model="yuv" if yuv else "rgb" if layout.is_rgb else "grey",
        bit_depth=layout.components[0].bits,
        pixel_format=layout.name,
        alpha=count in (2, 4),
        chroma_block=_block(frame, 1),
        range="full" if layout.name.startswith("yuvj") else RANGES[frame.color_range],
        matrix=MATRICES.get(frame.colorspace, "unspecified") if yuv else "unspecified",
        primaries=PRIMARIES.get(frame.color_primaries, "unspecified"),
        transfer=TRANSFERS.get(frame.color_trc, "unspecified"),
    )


def picture_for(shape: tuple[int, ...], depth: int, *, floating: bool = False) -> Picture:
    """The full-range grey or RGB picture of frames `(y, x, channel)` that FFmpeg did not decode."""
    height, width, channels = shape
    picture = Picture(
        width=width,
        height=height,
        model="rgb" if channels > 2 else "grey",
        bit_depth=depth,
        pixel_format="",
        alpha=channels in (2, 4),
        range="full",
        transfer="linear" if floating else "unspecified",
        floating=floating,
    )
    return replace(picture, pixel_format=layout_for(picture))


def code_point(names: dict[int, str], name: str) -> int:
    """The H.273 number for a name; 2 is "unspecified"."""
    return next((number for number, known in names.items() if known == name), 2)


def layout_for(picture: Picture) -> str:
    """The little-endian pixel format that holds exactly this picture's samples."""
    depth = "" if picture.bit_depth == 8 else f"{picture.bit_depth}le"
    depth = f"f{depth}" if picture.floating else depth
    alpha = "a" if picture.alpha else ""
    if picture.model == "yuv":
        return f"yuv{alpha}{_SAMPLING[picture.chroma_block]}p{depth}"
    if picture.model == "grey":
        return f"ya{depth or 8}" if alpha else f"gray{depth}"
    return f"gbr{alpha}p{depth}" if depth else f"bgr{alpha or 0}"


def planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views `(y, x, sample)` of a frame's planes, without their row padding."""
    layout = frame.format
    wide = ">u2" if layout.is_big_endian else "<u2"
    dtype = np.dtype(wide if layout.components[0].bits > 8 else "u1")
    packed = _PACKED.fullmatch(layout.name)
    samples = len(packed[1]) if packed else 1
    views = []
    for plane in frame.planes:
        rows = samples_in(plane, dtype).reshape(plane.height, -1)
        # Some decoders store the picture bottom row first, with a negative stride.
        rows = rows[:: 1 if plane.line_size > 0 else -1, : plane.width * samples]
        views.append(rows.reshape(plane.height, plane.width, samples))
    return views


def _channels(frame: av.VideoFrame) -> list[np.ndarray]:
    """A view of each channel, in native order."""
    views = planes(frame)
    if packed := _PACKED.fullmatch(frame.format.name):
        return [views[0][..., packed[1].index(name)] for name in "yrgba" if name in packed[1]]
    return [views[component.plane][..., 0] for component in frame.format.components]


def _block(frame: av.VideoFrame, channel: int) -> tuple[int, int]:
    if channel not in (1, 2):
        return 1, 1
    return 4 // frame.format.chroma_height(4), 4 // frame.format.chroma_width(4)


def to_array(frame: av.VideoFrame) -> np.ndarray:
    """A native frame `(y, x, channel)` that shares no memory with the decoder."""
    channels = _channels(frame)
    dtype = channels[0].dtype.newbyteorder("<")
    if len(channels) == 1 or frame.format.name.startswith(("rgb24", "rgb48", "rgba")):
        return planes(frame)[0].astype(dtype, order="C")
    if _PACKED.fullmatch(frame.format.name):
        return np.stack(channels, -1, dtype=dtype)

    import cv2  # Only here, so that formats without planes are described sooner.

    whole = [samples.astype(dtype, copy=False) for samples in channels]
    for index, samples in enumerate(whole):
        rows, columns = _block(frame, index)
        if rows * columns > 1:
            spread = cv2.resize(samples, None, fx=columns, fy=rows, interpolation=cv2.INTER_NEAREST)
            whole[index] = spread[: frame.height, : frame.width]
    return cv2.merge(whole)


def to_frame(array: np.ndarray, layout: str) -> av.VideoFrame:
    """The inverse of `to_array`. Each block's chroma is taken from its first pixel."""
    frame = av.VideoFrame(array.shape[1], array.shape[0], layout)
    for index, samples in enumerate(_channels(frame)):
        rows, columns = _block(frame, index)
        samples[:] = array[::rows, ::columns, index]
    return frame


def check_native(array: np.ndarray, picture: Picture) -> np.ndarray:
    """Pass on an array that is one of this picture's frames, so that no writer casts it."""
    if array.shape != picture.shape or array.dtype != picture.dtype:
        raise ValueError(
            f"Expected a {picture.dtype} frame of {picture.shape}, "
            f"not {array.dtype} of {array.shape}."
        )
    return array
