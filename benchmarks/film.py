"""Simulated film and cubes to time."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from oldfilm import media
from oldfilm.imaging.colour import luma
from oldfilm.media.envi.cube import create_cube, write_rows
from oldfilm.media.pixels import picture_for
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.ageing import age
from oldfilm.training.scenery import town

SD, TWO_K, FOUR_K = (640, 360), (2048, 1556), (4096, 3112)
BANDS = np.linspace(380, 780, 240)
_PAN = 26


def clean(seed: int, lengths: Iterable[int]) -> Iterator[np.ndarray]:
    """Shots of these lengths, at 640x360. A long one pans to and fro."""
    rng = np.random.default_rng(seed)
    for length in lengths:
        pan = town(rng, _PAN, *SD[::-1])
        pan += pan[-2:0:-1]
        yield from (pan[number % len(pan)] for number in range(length))


def worn(seed: int, lengths: Iterable[int]) -> Iterator[np.ndarray]:
    return age(clean(seed, lengths), np.random.default_rng(seed), copied=False)


def scanned(frames: Iterable[np.ndarray], size: tuple[int, int]) -> Iterator[np.ndarray]:
    """As 10-bit codes, with grain of five codes in each channel."""
    rng = np.random.default_rng(0)
    grain = rng.normal(0.5, 5, (*size[::-1], 3)).astype(np.float32)
    for frame in frames:
        codes = 1023 * cv2.resize(frame, size) + np.roll(grain, rng.integers(size[1]), 0)
        yield codes.clip(0, 1023).astype(np.uint16)


def _info(shape: tuple[int, ...], depth: int) -> ScanInfo:
    return ScanInfo(kind="video", picture=picture_for(shape, depth), fps=Fraction(24))


def save_video(path: Path, frames: Iterable[np.ndarray], *, grey: bool = False) -> Path:
    """8-bit FFV1."""
    codes = (cv2.convertScaleAbs(luma(f) if grey else f, alpha=255) for f in frames)
    media.write_master(path, map(np.atleast_3d, codes), _info((*SD[::-1], 1 if grey else 3), 8))
    return path


def save_dpx(folder: Path, frames: Iterable[np.ndarray], size: tuple[int, int]) -> Path:
    media.write_sequence(folder, "dpx", scanned(frames, size), _info((*size[::-1], 3), 10))
    return folder


def save_picture(path: Path, rgb: np.ndarray) -> Path:
    cv2.imwrite(str(path), cv2.convertScaleAbs(rgb[..., ::-1], alpha=255))
    return path


def save_cube(header: Path, rgb: np.ndarray) -> Path:
    """The reflectance of three bell-shaped dyes, with noise."""
    rng = np.random.default_rng(0)
    dyes = np.exp(-np.square((BANDS - np.array([[650], [545], [445]])) / 55)).astype(np.float32)
    create_cube(header, (*rgb.shape[:2], len(BANDS)), BANDS, "simulated")
    for top in range(0, len(rgb), 40):
        rows = np.exp(2.2 * np.log(0.05 + 0.9 * rgb[top : top + 40].clip(0, 1)) @ dyes)
        write_rows(header, top, rows + 0.002 * rng.standard_normal(rows.shape, np.float32))
    return header
