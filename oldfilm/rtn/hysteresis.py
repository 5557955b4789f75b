"""Hysteresis thresholding, which turns a network's probabilities into a mask."""

import cv2
import numpy as np


def hysteresis(probability: np.ndarray, low: float, high: float, least: int = 1) -> np.ndarray:
    """The connected patches above `low` that hold at least `least` pixels above `high`."""
    return holding(probability > low, probability > high, least)


def holding(mask: np.ndarray, seeds: np.ndarray, least: int = 1) -> np.ndarray:
    """The connected patches of a bool mask that hold at least `least` of the `seeds`."""
    kept = np.zeros(mask.shape, bool)
    if np.count_nonzero(seeds) >= least:
        count, labels = cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))
        marked = np.flatnonzero(mask)
        patches = np.asarray(labels, np.int32).ravel()[marked]
        seeded = np.bincount(patches[seeds.ravel()[marked]], minlength=count) >= least
        kept.ravel()[marked] = seeded[patches]
    return kept
