"""Clean training sequences, cut from clips or filmed from stills with a moving camera."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.errors import OldfilmError
from oldfilm.imaging.chroma import PICTURE_SUFFIXES
from oldfilm.imaging.colour import shrink
from oldfilm.training.decoys import add_decoys
from oldfilm.training.defects import log_uniform

_CLIPS = ".mp4", ".mkv", ".mov", ".avi", ".webm"
_MOST_FRAMES = 1200
"""Frames read from one clip. All footage is held in memory."""


def _read(path: Path) -> list[np.ndarray]:
    frames: list[np.ndarray | None] = []
    if path.suffix.lower() in PICTURE_SUFFIXES:
        frames.append(cv2.imread(str(path)))
    else:
        capture = cv2.VideoCapture(str(path.resolve()))
        while len(frames) < _MOST_FRAMES and (frame := capture.read()[1]) is not None:
            frames.append(frame)
    readable = [cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in frames if frame is not None]
    if not readable:
        raise OldfilmError(f"{path} cannot be read as a clip or a picture: remove or replace it.")
    return readable


@dataclass(frozen=True)
class Footage:
    """Sources as lists of 8-bit RGB frames. A still is a source of one frame."""

    clips: list[list[np.ndarray]]
    stills: list[list[np.ndarray]]

    @staticmethod
    def read(folder: Path) -> tuple["Footage", "Footage"]:
        """Footage to learn from, and the eighth of it that is held out, chosen by file name."""
        paths = [
            p
            for p in sorted(folder.rglob("[!.]*"))
            if p.suffix.lower() in _CLIPS + PICTURE_SUFFIXES
        ]
        if len(paths) < 2:
            raise OldfilmError(f"{folder} needs two or more clips or stills: one is held out.")
        paths.sort(
            key=lambda path: (
                path.suffix.lower() in PICTURE_SUFFIXES,
                zlib.crc32(path.stem.encode()),
            )
        )
        kept, held = Footage([], []), Footage([], [])
        for number, path in enumerate(paths):
            frames, part = _read(path), held if number % 8 == 0 else kept
            (part.clips if len(frames) > 1 else part.stills).append(frames)
        return kept, held

    def halved(self) -> "Footage":
        """The same sources at half size."""
        clips, stills = (
            [[shrink(frame, max(frame.shape) // 2) for frame in source] for source in sources]
            for sources in (self.clips, self.stills)
        )
        return Footage(clips, stills)

    def sequence(
        self, rng: Generator, length: int, side: int, zoom: float, joinery: float = 0.25
    ) -> list[np.ndarray]:
        """`length` float32 RGB frames `(side, side, 3)` in 0-1, magnified by about `zoom`.

        They are staged at the sources' own scale and then resized, so below 1 they come out sharp.
        """
        from_clip = bool(self.clips) and (not self.stills or rng.random() < 0.62)
        stage = round(side / zoom)
        frames = self._film(rng, self.clips if from_clip else self.stills, length, stage)
        sources, actors = self.stills or self.clips, rng.poisson(0.35 if from_clip else 1.5)
        add_decoys(
            rng, frames, [self._film(rng, sources, 1, stage)[0] for _ in range(actors)], joinery
        )
        if rng.random() < 0.5:
            frames = add_weave(rng, frames)
        filter_ = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        frames = [cv2.resize(frame, (side, side), interpolation=filter_) for frame in frames]
        tones = (np.arange(256, dtype=np.float32) / 255) ** log_uniform(rng, 0.65, 1.5)
        tones = (tones * np.float32(rng.uniform(0.85, 1.2))).clip(0, 1)
        return [cv2.LUT(frame, tones) for frame in frames]

    @staticmethod
    def _film(rng: Generator, sources: list, length: int, side: int) -> list[np.ndarray]:
        """Point a camera that may pan, roll and zoom at one source, played at up to 4x speed."""
        odds = np.sqrt([len(source) for source in sources])
        source = sources[rng.choice(len(sources), p=odds / odds.sum())]
        times = np.arange(length) * rng.choice([1, 1, 2, 2, 3, 4])
        times = (times + rng.integers(max(len(source) - times[-1], 1))).clip(max=len(source) - 1)
        moving = rng.random() < (0.45 if len(source) > 1 else 0.9)
        pan = moving * rng.normal(0, log_uniform(rng, 0.7, 18), 2) * (1, 0.5)
        roll, dolly = moving * rng.normal(0, (0.3, 0.006))
        zoom, mirror = log_uniform(rng, 0.7, 1.25), rng.choice([-1, 1])
        size = np.array(source[0].shape[1::-1])
        margin = np.minimum(side / 2 / zoom, size / 2)
        places = rng.uniform(margin, size - margin, (3, 2))
        centre, frames = max(places, key=lambda p: _activity(source, times, p)), []
        for step, time in enumerate(times[:: rng.choice([-1, 1])], -length // 2):
            view = cv2.getRotationMatrix2D((0, 0), roll * step, np.exp(dolly * step) / zoom)
            view[:, 0] *= mirror
            view[:, 2] = centre + pan * step - view[:, :2].sum(1) * side / 2
            frames.append(_sample(source[time], view, side))
        if rng.random() < 0.2:
            order = rng.permutation(3)
            frames = [np.ascontiguousarray(frame[..., order]) for frame in frames]
        return frames


def _activity(source: list[np.ndarray], times: np.ndarray, place: np.ndarray) -> float:
    """How much happens near a place. Still backgrounds fill most footage, and teach little."""
    left, top = (place - 48).clip(0).astype(int)
    first, last = (source[t][top : top + 96 : 4, left : left + 96 : 4] for t in times[[0, -1]])
    return float(cv2.absdiff(first, last).mean())


def _sample(image: np.ndarray, view: np.ndarray, side: int) -> np.ndarray:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, view, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def add_weave(rng: Generator, frames: list[np.ndarray]) -> list[np.ndarray]:
    """Film is unsteady in the gate, and now and then a frame jumps, buckles and blurs."""
    side, weave, woven = len(frames[0]), log_uniform(rng, 0.15, 2.5), []
    for frame in frames:
        jolt = rng.random() < 0.06
        shape = np.eye(2) + jolt * rng.normal(0, 0.015, (2, 2))
        shift = rng.normal(0, weave + 4 * jolt, 2) + (1 - shape.sum(1)) * side / 2
        frame = _sample(frame, np.column_stack([shape, shift]), side)
        woven.append(cv2.blur(frame, (1 + 2 * rng.integers((2, 4))).tolist()) if jolt else frame)
    return woven
