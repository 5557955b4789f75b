"""Any one frame of a video or a sequence, for a reel whose store is gone."""

import threading
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.frames.sequence import format_of
from oldfilm.media.video.container import moving_pictures, open_input
from oldfilm.schemas.location import Location
from oldfilm.store.files import copy, scratch, temporary_folder
from oldfilm.store.layer import FrameLost

type Reader = Callable[[int], np.ndarray]
_NEAR = 4
"""Frames ahead that are decoded up to, since requests for a run of them arrive out of order."""


def sequence_reader(files: Sequence[Location]) -> Reader:
    def read(number: int) -> np.ndarray:
        if isinstance(file := files[number], Path):
            return format_of(file).read(file)[0]
        with temporary_folder(scratch()) as folder:
            copy(file, here := folder / file.name)
            return format_of(here).read(here)[0]

    return read


class VideoReader:
    """Decodes onward where it can, and otherwise seeks."""

    def __init__(self, file: Location, picture: Picture, rate: Fraction) -> None:
        self.file, self.picture, self.rate, self._lock = file, picture, rate, threading.Lock()
        self._container: av.container.InputContainer | None = None
        self._coming: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._recent: dict[int, av.VideoFrame] = {}
        self._start: float | None = None

    def __call__(self, number: int) -> np.ndarray:
        with self._lock:
            try:
                frame = self._recent.get(number) or self._decode(number)
            except (av.FFmpegError, FileNotFoundError, StopIteration, OldfilmError) as error:
                self._recent = {}
                raise FrameLost(f"Frame {number} of {self.file.name} cannot be read.") from error
        array = pixels.to_array(pixels.plain(frame, Path(self.file.name)))
        return array if array.shape == self.picture.shape else array[..., ::3]  # Grey with alpha.

    def _decode(self, number: int) -> av.VideoFrame:
        if not (self._recent and 0 < number - max(self._recent) <= _NEAR):
            self._coming, self._recent = self._frames_from(number), {}
        while number not in self._recent:
            place, frame = next(self._coming)
            if place > number:
                raise StopIteration
            self._recent = {n: f for n, f in self._recent.items() if n > place - _NEAR}
            self._recent[place] = frame
        return self._recent[number]

    def _frames_from(self, number: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Numbered frames, from one at or before `number`."""
        if self._container and self._start is not None:
            container, stream = self._container, moving_pictures(self._container)[0]
            # A transport stream's seek is rough, and can land late.
            for lead in (0, 2, 20):
                time = self._start + (number + 0.4) / self.rate - lead
                container.seek(int(max(time, self._start) / (stream.time_base or 1)), stream=stream)
                frames = container.decode(stream)
                if (first := next(frames, None)) and (at := self._number(first)) <= number:
                    yield at, first
                    yield from enumerate(frames, at + 1)
                    return
        file = self.file
        self._container = open_input(file) if isinstance(file, Path) else _opened(file)
        stream = moving_pictures(self._container)[0]
        stream.codec_context.thread_type = "SLICE"
        frames = self._container.decode(stream)
        first, was_timed = next(frames, None), self._start is not None
        # AVI has no presentation times, so there frames are counted from the first.
        if first and first.pts is not None and self._container.format.name != "avi":
            self._start = first.time
        if self._start is not None and not was_timed and number > _NEAR:
            yield from self._frames_from(number)
        elif first:
            yield 0, first
            yield from enumerate(frames, 1)

    def _number(self, frame: av.VideoFrame) -> int:
        return round(((frame.time or 0) - (self._start or 0)) * self.rate)


def _opened(file: Location) -> av.container.InputContainer:
    """A video in S3, of which only the parts that are needed are fetched."""
    return av.open(file.open("rb"), "r", format="matroska" if file.suffix == ".mkv" else None)
