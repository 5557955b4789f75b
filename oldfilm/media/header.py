"""What a file states about its picture, and the checks that every format shares."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from oldfilm.errors import OldfilmError, ScanError
from oldfilm.imaging.picture import Picture

MAX_SIDE = 16384
MAX_PIXELS = 16384 * 8192
MAX_FRAMES = 2_000_000


@dataclass(frozen=True)
class Header:
    """`ScanInfo` explains the fields that share its names."""

    picture: Picture
    rate: Fraction | float | None = None
    """The frame rate as stated, which may be junk."""
    sample_aspect: tuple[int, int] | None = None
    field_order: str = "unknown"
    chroma_location: str = "unspecified"
    display_matrix: tuple[int, ...] | None = None
    timecode: str | None = None
    keycode: str | None = None
    crop: tuple[int, int, int, int] | None = None
    hdr: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


type Origin = Path | Header | None
"""Where a frame file gets its metadata: a file of its own format, or what another format stated."""


def damaged(path: Path, cause: str) -> ScanError:
    return ScanError(f"{path} is damaged ({cause}): copy it again from its source.")


def cut_short(path: Path) -> ScanError:
    return ScanError(f"{path} is cut short: let the copy finish, or copy it again from its source.")


def unsupported(path: Path, what: str) -> ScanError:
    return ScanError(
        f"{path} has {what}, which oldfilm cannot carry unharmed: "
        "convert a copy to grey or RGB of 8 to 16 bits."
    )


def check_supported(path: Path, *features: tuple[object, str]) -> None:
    """Refuse the first feature that the file has. Each is whether it has it, and its name."""
    for present, what in features:
        if present:
            raise unsupported(path, what)


def unlike_source(source: Path) -> ScanError:
    return ScanError(f"{source} is not laid out as its restored frame is: write a .mkv file.")


def unlike_written(path: Path, what: str) -> OldfilmError:
    return OldfilmError(
        f"{path} read back with its {what} unlike what was written: "
        "check the disks, then write it again."
    )


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn the file system's refusals into a ScanError."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ScanError(f"{path} does not exist: check the path.") from error
    except OSError as error:
        raise ScanError(
            f"{path} cannot be read ({error.strerror}): check its permissions and its disk."
        ) from error


def ordinary_size(path: Path) -> int:
    """The size of a file that is not a pipe or a device, which could be read for ever."""
    with readable(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ScanError(f"{path} is not an ordinary file: put one in its place, or remove it.")
    return status.st_size


def file_size(path: Path) -> int:
    """The size of an ordinary file that has something in it."""
    if not (size := ordinary_size(path)):
        raise ScanError(f"{path} is empty: let the copy finish, or copy it again from its source.")
    return size


def head_of(path: Path, length: int) -> tuple[bytes, int]:
    """A file's first bytes, and its size."""
    size = file_size(path)
    with readable(path), path.open("rb") as file:
        return file.read(length), size


def check_length(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise ScanError(
            f"{path} states {frames:,} frames, past the limit of {MAX_FRAMES:,}: "
            "check the scan, or split it into reels."
        )


def check_dimensions(path: Path, width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise damaged(path, "it states no usable picture size")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise ScanError(
            f"{path} states a {width}x{height} picture, past the limit of {MAX_SIDE} a side and "
            f"{MAX_PIXELS // 10**6} megapixels: check the file, or scan at a smaller size."
        )


def outline(picture: Picture) -> str:
    """What every frame of a reel must have in common, in words."""
    alpha = " with alpha" if picture.alpha else ""
    depth = f"{picture.bit_depth}-bit{' float' if picture.floating else ''}"
    return f"{picture.width}x{picture.height} {depth} {picture.model}{alpha}"


def check_unchanged(where: Path | str, found: str, first: str) -> None:
    if found != first:
        raise ScanError(
            f"{where} is {found}, but the reel starts as {first}: "
            "replace the frame, or split the reel where it changes."
        )
