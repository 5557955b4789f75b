"""Patches of lost emulsion, too large for a network to see across or for flow to get through."""

from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.motion import FLOW_STRIDE, warp

_LEAST_AREA, _MOST_AREA = 900, 0.3
"""In pixels, and as a share of the frame."""
_CONTRAST, _AGREEMENT = 0.2, 0.045


class Losses(NamedTuple):
    mask: np.ndarray  # y, x: bool
    flows: np.ndarray  # 2, y / 4, x / 4, 2: to each neighbour, carried across the tears


def find_losses(luma: np.ndarray, others: np.ndarray, flows: np.ndarray) -> Losses | None:
    """Blank patches with torn edges, where two neighbours `(2, y, x)` show one and the same thing.

    A flash has a glow, a passer-by has a blur, and either leaves the neighbours at odds.
    """
    darkest, brightest = np.quantile(others[:, ::8, ::8], (0.01, 0.99))
    blank = (luma > brightest - 0.05) & (luma > others.max(0) + _CONTRAST)
    blank |= (luma < darkest + 0.03) & (luma < others.min(0) - _CONTRAST)
    if np.count_nonzero(blank) < _LEAST_AREA:
        return None
    _, patches, facts, _ = cv2.connectedComponentsWithStats(blank.view(np.uint8))
    areas = facts[1:, cv2.CC_STAT_AREA]
    large = np.flatnonzero((areas > _LEAST_AREA) & (areas < _MOST_AREA * luma.size)) + 1
    cores = [core for label in large if _is_torn(luma, core := patches == label)]
    if not cores:
        return None
    near = _grown(np.any(cores, 0), 20)
    flows = np.stack([_bridged(field, near[::FLOW_STRIDE, ::FLOW_STRIDE]) for field in flows])
    before, after = (
        warp(other, cv2.resize(field, luma.shape[::-1]), extend=True)
        for other, field in zip(others, flows, strict=True)
    )
    apart = np.abs(before - after)
    cores = [core for core in cores if apart[core].mean() < _AGREEMENT]
    if not cores:
        return None
    # What was torn away lies heaped around the hole.
    core = np.any(cores, 0)
    rim = _grown(core, 14) & (np.abs(luma - (before + after) / 2) > 0.04 + 2 * apart)
    return Losses(_grown(core | rim, 2), flows)


def _distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def _grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return _distance(mask) <= radius


def _is_torn(luma: np.ndarray, core: np.ndarray) -> bool:
    """Flat inside, ragged, and with all of its contrast within a few pixels of its edge."""
    outline = max(
        cv2.findContours(core.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len
    )
    ragged = cv2.arcLength(outline, True) > 1.15 * cv2.arcLength(cv2.convexHull(outline), True)
    contrast = np.abs(luma - np.median(luma[core]))
    distance = _distance(core & (contrast < 0.04))
    close, far = (contrast[np.rint(distance) == pixels] for pixels in (5, 16))
    flat = np.median(contrast[core]) < 0.02
    return bool(ragged and flat and len(far) and np.median(close) > 0.8 * np.median(far))


def _bridged(field: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Flow with its `unknown` vectors taken from the affine motion of those around them."""
    ring = _grown(unknown, 10) & ~unknown
    places = np.dstack([*np.indices(unknown.shape)[::-1]]).astype(np.float32) * FLOW_STRIDE
    motion = (
        cv2.estimateAffine2D(places[ring], (places + field)[ring], method=cv2.LMEDS)[0]
        if ring.sum() > 8
        else None
    )
    moved = places if motion is None else cv2.transform(places, motion)
    return np.where(unknown[..., None], moved - places, field)
