"""Straight edges that run the whole length of a picture, and the skew that they share."""

import cv2
import numpy as np
from scipy import ndimage

SEEN = 0.25
"""The least strength of an edge that counts as seen."""


def edge_strength(greys: np.ndarray, *, scratches: bool = True) -> np.ndarray:
    """How clearly an edge lies along the top of each row of `(frame, y, x)`, from 0 to 1.

    An edge is a step of one sign, or a seam at which one picture gives way to another. Faint steps
    count nearly as much as strong ones, so that length tells and contrast does not. Thin
    lines count only with `scratches`.
    """
    strengths = []
    for grey in greys:
        bands = cv2.resize(
            grey, (max(grey.shape[1] // 6, 1), len(grey)), None, 0, 0, cv2.INTER_AREA
        )
        if not scratches:
            bands = ndimage.median_filter(bands, (11, 1), mode="nearest")
        padded = np.pad(bands, ((2, 1), (0, 0)), "edge")
        step = padded[3:] - padded[:-3]
        step /= abs(step) + 0.012 + 0.5 * cv2.blur(abs(step), (1, 21))
        signed, unsigned = step.mean(1), abs(step).mean(1)
        strengths.append(
            np.maximum(
                abs(signed - ndimage.median_filter(signed, 25)),
                1.5 * (unsigned - ndimage.median_filter(unsigned, 25)),
            )
        )
    strength = np.quantile(strengths, 0.75, 0)
    # Among bricks or railings, an edge must stand out from theirs.
    return strength - 1.5 * max(np.quantile(strength, 0.75) - 0.12, 0)


def peaks(strength: np.ndarray, start: float, stop: float) -> np.ndarray:
    """The edges that are seen between two places."""
    found = np.flatnonzero((strength >= SEEN) & (strength == ndimage.maximum_filter(strength, 5)))
    return found[(start <= found) & (found <= stop)]


def blank_rows(greys: np.ndarray) -> np.ndarray:
    """Which rows of `(frame, y, x)` are of one tone, in most frames."""
    low, high = np.quantile(greys[..., ::4], (0.05, 0.95), 2)
    return np.quantile(high - low, 0.75, 0) < 0.09


def skew(grey: np.ndarray) -> float:
    """The angle in radians, within two degrees, by which the long edges are turned."""
    angles = np.radians(np.linspace(-2, 2, 41))
    sharpness = np.zeros(len(angles))
    for lines, sign in (grey, -1), (grey.T, 1):
        bands = cv2.resize(lines, (lines.shape[1], 16), interpolation=cv2.INTER_AREA)
        steps = bands[:, 2:] - bands[:, :-2]
        steps /= abs(steps) + 0.05
        levers = sign * (np.arange(16) - 7.5) * len(lines) / 16
        places = np.arange(steps.shape[1])
        for number, angle in enumerate(angles):
            total = sum(
                np.interp(places + angle * lever, places, band, 0, 0)
                for lever, band in zip(levers, steps, strict=True)
            )
            sharpness[number] += np.sum(np.square(total) ** 2)
    return float(angles[sharpness.argmax()])
