"""Simulated dye fading: plausible, and not a measurement of any stock.

`python -m oldfilm.training.fading STILLS WEIGHTS` trains the network of `codebook.cast` on it.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from safetensors.numpy import save_file

from oldfilm.codebook.density import density_rgb, rgb_density

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Fading:
    """What has become of a print where it is worst. The default is a pink one."""

    lost: Triple = (0.6, 0.15, 0.3)
    """The share that is gone of cyan, magenta and yellow."""
    stain: Triple = (0.02, 0.06, 0.2)
    """Density gained in red, green and blue."""
    unevenness: float = 0.5
    """The best-kept part of a frame has `1 - unevenness` of that fading."""
    overlap: float = 0.08
    """How much each dye absorbs in its neighbours' channels."""
    toe: float = 0.0
    """Above 0, thin dye fades faster than dense dye; below 0, slower."""


PINK = Fading()


def fade(rgb: np.ndarray, fading: Fading = PINK, seed: int = 0) -> np.ndarray:
    """Float32 RGB `(..., y, x, 3)` in 0-1, faded. One seed gives every frame the same pattern."""
    strength = pattern(rgb.shape[-3:-1], fading.unevenness, seed)[..., None].repeat(3, -1)
    dyes = np.eye(3) + fading.overlap * np.array([[0, 1.5, 0.5], [0.7, 0, 1.5], [0.1, 0.7, 0]])
    dyes = (dyes / dyes.sum(0)).astype(np.float32)
    density = rgb_density(rgb)
    amounts = (density @ np.linalg.inv(dyes)).clip(0)
    loss = amounts * (1 + fading.toe * (1 - amounts / 3))
    change = np.array(fading.stain, np.float32) - loss @ (np.diag(fading.lost) @ dyes).astype("f4")
    return density_rgb(density + strength * change).clip(0, 1)


def pattern(shape: tuple[int, ...], unevenness: float, seed: int) -> np.ndarray:
    """A smooth field `(y, x)` from `1 - unevenness` to 1."""
    rng = np.random.default_rng(seed)
    knots = rng.standard_normal(rng.integers(2, 7, 2), np.float32) * float(rng.uniform(0.5, 1.5))
    field = cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return 1 - unevenness * (0.5 + 0.5 * np.tanh(field))


def random_fading(rng: Generator) -> Fading:
    """Mostly chromogenic prints, which lose cyan first; sometimes any dye at all."""
    worst = rng.uniform(0.05, 0.88)
    lost = worst * np.array([1, rng.uniform(0, 0.7), rng.uniform(0, 0.9)])
    if rng.random() < 0.25:
        lost = rng.permutation(lost)
    stain = worst * rng.uniform(0, 0.9) * rng.uniform(0.15, 0.7) ** np.array([2, 1, 0])
    stain += rng.normal(0, 0.08 * worst)
    unevenness = min(rng.uniform(0, 1.6), 1)
    return Fading(
        tuple(lost), tuple(stain), unevenness, rng.uniform(0, 0.2), rng.uniform(-0.1, 0.2)
    )


def example(photos: list[np.ndarray], rng: Generator, side: int = 144) -> tuple[np.ndarray, ...]:
    """Two 8-bit photographs printed on one random stock, and then the second print faded."""
    balance = rng.uniform(0, 0.2) * rng.normal(size=3)
    contrast = rng.uniform(0.7, 1.15) * np.exp(balance)
    base = rng.uniform(0, 0.25) + rng.uniform(0, 0.04) * rng.normal(size=3)
    black, grain = np.exp(rng.uniform(-6.5, -4)), rng.uniform(0, 0.17) ** 2
    saturation = rng.uniform(0.6, 1.1)
    mix = saturation * np.eye(3) + (1 - saturation) * rng.dirichlet([3, 3, 3], 3)

    def printed(photo: np.ndarray) -> np.ndarray:
        y, x = (rng.integers(extent - side + 1) for extent in photo.shape[:2])
        crop = np.rot90(photo[y : y + side, x : x + side], int(rng.integers(4))).copy()
        if rng.random() < 0.08:
            crop = crop[..., rng.permutation(3)].copy()
        light = np.linspace(0, 1, 256)[:, None] ** (2.2 * np.exp(rng.normal(0, 0.12)))
        light = (light * np.exp(rng.normal(0, 0.03, 3) + rng.normal(0, 0.15))).clip(0, 1)
        dye = cv2.LUT(crop, -np.log(black + (1 - black) * light).astype(np.float32)[None])
        dye += grain * 3.5 * np.sqrt(dye.clip(0)) * (rng.random(dye.shape, np.float32) - 0.5)
        density = cv2.transform(dye, np.column_stack([contrast[:, None] * mix, base]))
        return np.exp(density.clip(0) / -2.2)

    first, second = rng.integers(len(photos), size=2)
    reference, good = printed(photos[first]), printed(photos[second])
    faded = good
    for _ in range(rng.choice(3, p=[0.15, 0.75, 0.1])):
        faded = fade(faded, random_fading(rng), int(rng.integers(2**31)))
    if rng.random() < 0.15:  # A scan's matte, or the light beside the film.
        border = (
            np.s_[: rng.integers(30)] if rng.random() < 0.5 else np.s_[:, -rng.integers(1, 30) :]
        )
        good[border] = faded[border] = rng.choice([0, 0, 1])
    return reference, good, faded


def _main() -> None:
    from oldfilm.codebook.cast_training import train

    parser = argparse.ArgumentParser(description="Train the network that judges a colour cast.")
    parser.add_argument("stills", type=Path, help="a folder of unfaded JPEG photographs")
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=11000)
    arguments = parser.parse_args()
    photos = []
    for path in sorted(arguments.stills.rglob("*.jpg")):
        photo = np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))
        for side in 144, 176, 224, 300:
            scale = side / min(photo.shape[:2])
            photos.append(cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    rng = np.random.default_rng(0)
    save_file(train(lambda: example(photos, rng), arguments.steps), arguments.weights)


if __name__ == "__main__":
    _main()
