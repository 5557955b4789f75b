"""The formats of frame files, and reading them."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.header import Header, Origin, check_unchanged, damaged, outline
from oldfilm.media.kinds import FORMATS as FORMATS
from oldfilm.media.kinds import frame_format, refuse_raw


class FrameFormat(Protocol):
    """What the module for a format provides. One that is only read has no `DEPTHS` or `write`."""

    DEPTHS: tuple[int, ...]

    def check(self, path: Path) -> str:
        """Check the header and length, and say in words what size and depth the frame has."""

    def read(self, path: Path) -> tuple[np.ndarray, Header]:
        """The native frame."""

    def write(self, path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
        """Write a grey or RGB frame, with as much of the source's metadata as it has fields for."""


def format_named(name: str) -> FrameFormat:
    return cast(FrameFormat, import_module(f"{__package__}.{name}"))


def format_of(path: Path) -> FrameFormat:
    refuse_raw(path)
    if not (name := frame_format(path)):
        raise damaged(path, "it is not a picture")
    return format_named(name)


def read_first(files: list[Path]) -> tuple[np.ndarray, Header]:
    """The first frame, once every file's header has been checked against it."""
    own = format_of(files[0])
    first = own.check(files[0])
    for path in files[1:]:
        check_unchanged(path, own.check(path), first)
    return own.read(files[0])


def read_all(files: Sequence[Path], picture: Picture) -> Iterator[np.ndarray]:
    """The native frames of these files, decoded on every core."""

    def read(path: Path) -> np.ndarray:
        array, header = format_of(path).read(path)
        check_unchanged(path, outline(header.picture), outline(picture))
        return array

    return in_parallel(read, files)
