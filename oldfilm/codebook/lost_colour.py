"""Colour whose dye has gone, inferred from what looks the same in a codebook's pairs.

Once cyan and yellow are gone, blonde hair and a cloud can be one colour, and no function of the
pixel tells them apart. Their texture and surroundings do. A few small networks learn from the pairs
what `fit` leaves wrong, and are heeded where the look is one that the pairs show.
"""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from oldfilm.codebook.averaging import filled, finite
from oldfilm.codebook.colour_statistics import OPPONENTS
from oldfilm.codebook.pair import RGB_SIDE
from oldfilm.imaging.chroma import along_edges, chroma_of
from oldfilm.imaging.colour import luma, shrink

LAYERS = 3
_AROUND, _TEXTURE = (1.5, 5, 24), (1.5, 4, 10)
"""Radii, in pixels of a picture of `RGB_SIDE`."""
_LIGHTER = 0.12
"""The most by which lightness is changed. Lines and titles are the print's own."""
_MATTE = 0.08


def looks(rgb: np.ndarray, zoom: float = 1) -> np.ndarray:
    """`(y, x, 15)`: each pixel's colour, how its surroundings differ, and their texture."""
    scale = zoom * max(rgb.shape) / RGB_SIDE

    def blur(image: np.ndarray, radius: float) -> np.ndarray:
        return cv2.GaussianBlur(image, (0, 0), radius * scale)

    colour = cv2.transform(rgb, OPPONENTS * np.array([[4], [8], [8]], np.float32))
    light = colour[..., 0] / 4
    detail = 20 * np.sqrt(np.abs(light - blur(light, 1)) + 1e-3)
    around = (blur(colour, radius) - colour for radius in _AROUND)
    return np.dstack([colour, *around, *(blur(detail, radius) for radius in _TEXTURE)])


def opinions(weights: Mapping[str, Any], seen: Any) -> Any:
    """`(network, n, 3)`: what each would add at these `looks` `(n, 15)`, in NumPy or torch."""
    x = seen - weights["lost_centre"]
    for n in range(LAYERS):
        x = (x.clip(0) if n else x) @ weights[f"lost_layer{n}"] + weights[f"lost_bias{n}"]
    return 0.3 * x


def strangeness(seen: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The squared distance of each look `(n, 15)` from the nearest that is `known`."""
    nearest = (seen @ (-2 * known.T) + np.square(known).sum(1)).min(1)
    return (nearest + np.square(seen).sum(1)).clip(0)


def inferred(weights: Mapping[str, np.ndarray], frame: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """What to add to `fit`, which is the faded `frame` as its pixels alone restore it."""
    sound = finite(frame)
    frame, fit = filled(frame), filled(fit)
    faded, small = shrink(frame, RGB_SIDE).clip(0, 1), shrink(fit, RGB_SIDE)
    seen = looks(faded).reshape(small.size // 3, -1)
    mean, trust = np.empty((len(seen), 3), np.float32), np.empty(len(seen), np.float32)
    for start in range(0, len(seen), 2048):
        part = slice(start, start + 2048)
        mean[part] = opinions(weights, seen[part]).mean(0)
        far = strangeness(seen[part], weights["lost_known"]) / weights["lost_reach"]
        trust[part] = 1 / (1 + far**2)
    trust = trust.reshape(small.shape[:2]) * (faded.max(-1) / _MATTE).clip(0, 1)
    added = mean.reshape(small.shape) * trust[..., None]
    lighter = _LIGHTER * np.tanh(luma(added) / _LIGHTER)
    parts = along_edges(np.dstack([chroma_of(small + added), lighter]), luma(fit))
    # The fine colour of `fit` is that of the wrong thing, and gives way where the match is trusted.
    coarse = along_edges(chroma_of(small), luma(fit))
    fine = (chroma_of(fit) - coarse) * cv2.resize(trust, frame.shape[1::-1])[..., None]
    return (parts[..., :3] + parts[..., 3:] - coarse - fine) * sound[..., None]
