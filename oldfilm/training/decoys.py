"""Content that looks like damage, and that the network must learn to keep."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.training.defects import blot, log_uniform


def add_decoys(
    rng: Generator, frames: list[np.ndarray], textures: list[np.ndarray], joinery: float
) -> None:
    """Draw on square 8-bit RGB frames, back to front. Each texture becomes an actor.

    `joinery` is the chance of upright lines, which stand still whatever the camera does.
    """
    for add, chance in (add_joinery, joinery), (_add_poles, 0.12):
        if rng.random() < chance:
            add(rng, frames)
    for texture in textures:
        _add_actor(rng, frames, texture)
    for add, chance in (add_ball, 0.3), (_add_glow, 0.08), (_add_title, 0.04), (_add_gate, 0.12):
        if rng.random() < chance:
            add(rng, frames)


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
    if rng.random() < 0.3:  # A black coat or a white sail is as blank as a blotch.
        share = rng.uniform(0.03, 0.3)
        texture = (share * texture + (1 - share) * rng.choice([5, 5, 250])).astype(np.uint8)
    matte = (blot(rng, side) * 40).clip(0, 1).astype(np.float32)
    scale, spin = log_uniform(rng, 0.25, 1.2), rng.normal(0, log_uniform(rng, 2, 20))
    slim, angle = log_uniform(rng, 0.07, 1), rng.uniform(0, 360)
    for step, place in enumerate(_path(rng, len(frames), side, log_uniform(rng, 1, 18))):
        pose: np.ndarray = cv2.getRotationMatrix2D((0, 0), angle + spin * step, scale)
        pose[:, 0] *= slim
        pose[:, 2] = place - pose[:, :2].sum(1) * side / 2
        actor, alpha = (cv2.warpAffine(image, pose, (side, side)) for image in (texture, matte))
        frames[step] = cv2.blendLinear(actor, frames[step], alpha, 1 - alpha)


def add_ball(rng: Generator, frames: list[np.ndarray], largest: float = 18) -> None:
    """Something small and fast, which the open shutter draws out into a streak."""
    side, first, colour = len(frames[0]), log_uniform(rng, 1.5, largest), np.array(_colour(rng))
    path = _path(rng, len(frames) + 1, side, log_uniform(rng, 3, 20) * largest / 18 + 1.5 * first)
    if rng.random() < 0.4:  # It is struck, or bounces.
        turn = rng.integers(len(frames))
        path[turn:] = path[turn] + (path[turn:] - path[turn]) @ rng.normal(0, 0.8, (2, 2))
    shutter, softness = rng.uniform(0.1, 0.7), rng.uniform(0.6, 1 + first / 6)
    y, x = np.mgrid[:side, :side].astype(np.float32)
    nearing = np.exp(rng.normal(0, 0.12))
    for step, (start, stop) in enumerate(pairwise(path)):
        radius = first * nearing ** (step - len(frames) / 2)
        if (np.abs(start - side / 2) > side).any():
            continue
        travel = shutter * (stop - start)
        length = max(float(np.linalg.norm(travel)), 0.1)
        cos, sin = travel / length
        along = (x - start[0]) * cos + (y - start[1]) * sin
        across = (y - start[1]) * cos - (x - start[0]) * sin
        chord = np.sqrt((radius**2 - across**2).clip(0))
        covered = ((along + chord).clip(0, length) - (along - chord).clip(0, length)) / length
        alpha = cv2.GaussianBlur(covered, (0, 0), softness)[..., None]
        frames[step] = (frames[step] + alpha * (colour - frames[step])).astype(np.uint8)


def _add_glow(rng: Generator, frames: list[np.ndarray]) -> None:
    """A shot or a flare: brief like a blotch, but smooth, and it lights what is around it."""
    side, start = len(frames[0]), int(rng.integers(len(frames)))
    size, place = log_uniform(rng, 0.35, 1.5), rng.uniform(0.1, 0.9, 2) * side
    pose = np.column_stack([np.eye(2) * size, place - size * side / 2])
    core = cv2.warpAffine((blot(rng, side) > 0.15).astype(np.float32), pose, (side, side))
    core = cv2.GaussianBlur(core, (0, 0), size * side * rng.uniform(0.04, 0.09))
    halo = cv2.blur(core, (side // 3, side // 3)) * rng.uniform(0, 1.5)
    strength = rng.uniform(0.7, 2)
    for step in range(start, min(start + int(rng.integers(1, 4)), len(frames))):
        lit = frames[step] * (1 + strength * halo[..., None])
        lit += (strength * core[..., None]).clip(0, 1) * (255 - lit)
        frames[step], strength = lit.clip(0, 255).astype(np.uint8), strength * rng.uniform(0.3, 1)


def add_joinery(rng: Generator, frames: list[np.ndarray]) -> None:
    """The upright lines of doors and panels. Unlike a scratch, each is the same in every frame."""
    side = len(frames[0])
    shade, x = np.zeros((side, side), np.float32), np.arange(side)
    for _ in range(rng.integers(1, 4)):
        rows = slice(*np.sort(rng.integers(side, size=2))) if rng.random() < 0.3 else slice(None)
        offset = x - rng.uniform(0, side) - rng.normal(0, 0.004) * x[rows, None]
        line = np.exp(-np.square(offset / log_uniform(rng, 0.5, 2.5))) * rng.uniform(-0.8, 0.6)
        shade[rows] += line + (offset > 0) * rng.normal(0, 0.15) * rng.integers(2)
    for step, frame in enumerate(frames):
        room = np.where(shade[..., None] > 0, 255 - frame, frame)
        frames[step] = (frame + shade[..., None] * room).clip(0, 255).astype(np.uint8)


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
