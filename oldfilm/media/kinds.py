"""What kind of file something is, by its first bytes.

An ending counts where the content cannot be seen: in S3's listing, and in a file that is damaged.
"""

import re
from contextlib import suppress
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.header import head_of

FORMATS = {
    ".cin": "cineon",
    ".dpx": "dpx",
    ".exr": "exr",
    ".png": "png",
    ".tif": "tiff",
    ".tiff": "tiff",
}
"""The frames that are both read and written."""
READ_ONLY = dict.fromkeys((".jpg", ".jpeg"), "jpeg") | dict.fromkeys(
    (".jp2", ".j2k", ".j2c", ".jpf", ".jpx"), "jpeg2000"
)
RAW_FRAMES = {
    ".dng",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
    ".raf",
    ".orf",
    ".rw2",
    ".pef",
    ".ari",
    ".arx",
}
RAW_VIDEO = {".r3d", ".braw", ".crm", ".mlv"}
VIDEO = RAW_VIDEO | {
    *(".mkv", ".mov", ".qt", ".mp4", ".m4v", ".3gp", ".avi", ".mxf", ".webm", ".dv", ".dif"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t"),
    *(".wmv", ".flv", ".ogv", ".nut", ".y4m", ".mj2"),
}

_FRAME_STARTS = {
    "cineon": rb"\x80\x2a\x5f\xd7|\xd7\x5f\x2a\x80",
    "dpx": rb"SDPX|XPDS",
    "exr": rb"v/1\x01",
    "png": rb"\x89PNG",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "jpeg": rb"\xff\xd8\xff",
    "jpeg2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  .{8}ftypjp",
}
_FRAME_START = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in _FRAME_STARTS.items()),
    re.DOTALL,
)
_VIDEO_START = re.compile(
    rb"\x1a\x45\xdf\xa3|.{4}(ftyp|moov|mdat|wide)|RIFF.{4}AVI |\x06\x0e\x2b\x34|\0\0\x01[\xba\xb3]"
    rb"|(.{4})?G.{187}(.{4})?G.{187}(.{4})?G|\x1f\x07\0|\x30\x26\xb2\x75|FLV\x01|OggS|DKIF"
    rb"|YUV4MPEG2|nut/multimedia",
    re.DOTALL,
)


def _head(path: Path) -> bytes:
    with suppress(ScanError):
        return head_of(path, 400)[0]
    return b""


def starts_as_video(path: Path) -> bool:
    """Whether a file is in a container that can hold video."""
    return bool(_VIDEO_START.match(_head(path)))


def frame_format(path: Path) -> str | None:
    """The name of a frame file's format, or None if it is not one."""
    head, suffix = _head(path), path.suffix.lower()
    if match := _FRAME_START.match(head):
        return match.lastgroup
    return None if _VIDEO_START.match(head) else FORMATS.get(suffix) or READ_ONLY.get(suffix)


def stem_of(frame: Path) -> str:
    """A frame's name without its ending, unless that is its number."""
    return frame.name if frame.suffix[1:].isdigit() else frame.stem


def camera_raw(path: Path, kind: str) -> ScanError:
    return ScanError(
        f"{path} is camera raw ({kind}), which oldfilm does not develop: "
        "convert a copy to 16-bit TIFF or DPX frames."
    )


def refuse_raw(path: Path) -> None:
    if (suffix := path.suffix.lower()) in RAW_FRAMES | RAW_VIDEO:
        raise camera_raw(path, suffix[1:].upper())
