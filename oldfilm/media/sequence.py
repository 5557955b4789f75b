"""Reading and writing numbered frame files."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Protocol, TypeVar, cast

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.media.header import Header, check_unchanged, outline

FORMATS = {".dpx": "dpx", ".png": "png", ".tif": "tiff", ".tiff": "tiff"}

_THREADS = min(os.cpu_count() or 1, 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


class FrameFormat(Protocol):
    """What the module for a format provides."""

    DEPTHS: tuple[int, ...]

    def check(self, path: Path) -> str:
        """Check the header and length, and say in words what size and depth the frame has."""

    def read(self, path: Path) -> tuple[np.ndarray, Header]:
        """The native frame."""

    def write(self, path: Path, array: np.ndarray, picture: Picture, source: Path | None) -> None:
        """Write a grey or RGB frame, with the metadata of `source`, a file of this format."""


def format_of(path: Path) -> FrameFormat:
    return cast(FrameFormat, import_module(f"oldfilm.media.{FORMATS[path.suffix.lower()]}"))


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads, holding only a few frames at a time."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_first(files: list[Path]) -> tuple[np.ndarray, Header]:
    """The first frame, once every file's header has been checked against it."""
    frame_format = format_of(files[0])
    first = frame_format.check(files[0])
    for path in files[1:]:
        check_unchanged(path, frame_format.check(path), first)
    return frame_format.read(files[0])


def read_all(files: list[Path], picture: Picture) -> Iterator[np.ndarray]:
    def read(path: Path) -> np.ndarray:
        array, header = format_of(path).read(path)
        check_unchanged(path, outline(header.picture), outline(picture))
        return array

    return in_parallel(read, files)
