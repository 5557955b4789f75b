"""Clean training sequences, cut from clips or filmed from stills with a moving camera."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.errors import OldfilmError
from oldfilm.training.defects import blot, log_uniform

_CLIPS = {".mp4", ".mkv", ".mov", ".avi", ".webm"}
_STILLS = {".jpg", ".jpeg", ".png", ".tif", ".tiff"}
_MOST_FRAMES = 1200
"""Frames read from one clip. All footage is held in memory."""


def _read(path: Path) -> list[np.ndarray]:
    frames: list[np.ndarray | None] = []
    if path.suffix.lower() in _STILLS:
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
        paths = [p for p in sorted(folder.rglob("[!.]*")) if p.suffix.lower() in _CLIPS | _STILLS]
        if len(paths) < 2:
            raise OldfilmError(f"{folder} needs two or more clips or stills: one is held out.")
        paths.sort(
            key=lambda path: (path.suffix.lower() in _STILLS, zlib.crc32(path.stem.encode()))
        )
        kept, held = Footage([], []), Footage([], [])
        for number, path in enumerate(paths):
            frames, part = _read(path), held if number % 8 == 0 else kept
            (part.clips if len(frames) > 1 else part.stills).append(frames)
        return kept, held

    def sequence(self, rng: Generator, length: int, side: int) -> list[np.ndarray]:
        """`length` float32 RGB frames `(side, side, 3)` in 0-1."""
        from_clip = bool(self.clips) and (not self.stills or rng.random() < 0.62)
        frames = self._film(rng, self.clips if from_clip else self.stills, length, side)
        if rng.random() < 0.15:
            _add_poles(rng, frames)
        for _ in range(rng.poisson(0.35 if from_clip else 1.5)):
            _add_actor(rng, frames, self._film(rng, self.stills or self.clips, 1, side)[0])
        if rng.random() < 0.15:
            _add_ball(rng, frames)
        if rng.random() < 0.04:
            _add_title(rng, frames)
        if rng.random() < 0.08:
            _add_gate(rng, frames)
        if rng.random() < 0.5:
            frames = _weave(rng, frames)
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


def _weave(rng: Generator, frames: list[np.ndarray]) -> list[np.ndarray]:
    """Film is unsteady in the gate, and now and then a frame jumps, buckles and blurs."""
    side, weave, woven = len(frames[0]), log_uniform(rng, 0.15, 2.5), []
    for frame in frames:
        jolt = rng.random() < 0.06
        shape = np.eye(2) + jolt * rng.normal(0, 0.015, (2, 2))
        shift = rng.normal(0, weave + 4 * jolt, 2) + (1 - shape.sum(1)) * side / 2
        frame = _sample(frame, np.column_stack([shape, shift]), side)
        woven.append(cv2.blur(frame, (1 + 2 * rng.integers((2, 4))).tolist()) if jolt else frame)
    return woven


# What follows is content that looks like damage, and that the network must learn to keep.


def _path(rng: Generator, length: int, side: int, speed: float) -> np.ndarray:
    """Positions `(length, 2)` on a parabola through the frame."""
    time = np.arange(length)[:, None] - length / 2
    velocity, pull = rng.normal(0, speed, 2), rng.normal(0, speed / 6, 2)
    return rng.uniform(0, side, 2) + velocity * time + pull * time**2 / 2


def _colour(rng: Generator) -> list[float]:
    return (rng.choice([20, 235, rng.uniform(0, 255)]) + rng.normal(0, 20, 3)).clip(0, 255).tolist()


def _add_actor(rng: Generator, frames: list[np.ndarray], texture: np.ndarray) -> None:
    """A cut-out that moves and turns against the background, covering and uncovering it."""
    side = len(texture)
    matte = (blot(rng, side) * 40).clip(0, 1).astype(np.float32)
    scale, spin = log_uniform(rng, 0.25, 1.2), rng.normal(0, log_uniform(rng, 2, 20))
    slim, angle = log_uniform(rng, 0.07, 1), rng.uniform(0, 360)
    for step, place in enumerate(_path(rng, len(frames), side, log_uniform(rng, 1, 18))):
        pose: np.ndarray = cv2.getRotationMatrix2D((0, 0), angle + spin * step, scale)
        pose[:, 0] *= slim
        pose[:, 2] = place - pose[:, :2].sum(1) * side / 2
        actor, alpha = (cv2.warpAffine(image, pose, (side, side)) for image in (texture, matte))
        frames[step] = cv2.blendLinear(actor, frames[step], alpha, 1 - alpha)


def _add_ball(rng: Generator, frames: list[np.ndarray]) -> None:
    path = _path(rng, len(frames) + 1, len(frames[0]), log_uniform(rng, 3, 22))
    thickness, colour, shutter = int(log_uniform(rng, 3, 16)), _colour(rng), rng.uniform(0, 0.5)
    for frame, start, stop in zip(frames, path, path[1:], strict=False):
        ends = np.array([start, start + shutter * (stop - start)], np.int32)
        sharp = cv2.polylines(frame.copy(), [ends], False, colour, thickness, cv2.LINE_AA)
        cv2.addWeighted(sharp, 1 - shutter, frame, shutter, 0, frame)
        cv2.GaussianBlur(frame, (0, 0), 0.6, frame)  # It came through the lens.


def _add_poles(rng: Generator, frames: list[np.ndarray]) -> None:
    """Poles and wires, which unlike scratches end, lean, or are wide."""
    side = len(frames[0])
    drift = rng.normal(0, 3, 2) * rng.integers(2)
    for _ in range(rng.integers(1, 4)):
        foot = rng.uniform(0.2, 0.8, 2) * side
        lean = rng.normal(0, 0.05) if rng.random() < 0.5 else rng.uniform(-1.6, 1.6)
        tip = foot - rng.uniform(0.3, 1.5) * side * np.array([np.sin(lean), np.cos(lean)])
        colour, thickness = _colour(rng), int(log_uniform(rng, 1, 7))
        for step, frame in enumerate(frames):
            ends = (16 * (np.array([foot, tip]) + drift * step)).astype(np.int32)
            cv2.polylines(frame, [ends], False, colour, thickness, cv2.LINE_AA, 4)


def _add_gate(rng: Generator, frames: list[np.ndarray]) -> None:
    """The dark, soft edge of the camera's aperture, which shifts a little in every frame."""
    side, turns, softness = len(frames[0]), int(rng.integers(4)), log_uniform(rng, 1, 10)
    edge, shake = rng.uniform(2, 30), log_uniform(rng, 0.1, 2)
    for step, frame in enumerate(frames):
        light = ((np.arange(side) - rng.normal(edge, shake)) / softness).clip(0.03, 1)
        frames[step] = (frame * np.rot90(light[None, :, None], turns)).astype(np.uint8)


def _add_title(rng: Generator, frames: list[np.ndarray]) -> None:
    lines = ["".join(rng.choice(list("IlTH.,'!-aeinorst "), 20)) for _ in range(5)]
    card, size, font = rng.random() < 0.6, rng.uniform(0.5, 1.2), int(rng.integers(5))
    for frame in frames:
        if card:
            frame[:] = 15
        for row, line in enumerate(lines, 1):
            place = 0, int(row * 36 * size)
            cv2.putText(frame, line, place, font, size, (235,) * 3, 1, cv2.LINE_AA)
