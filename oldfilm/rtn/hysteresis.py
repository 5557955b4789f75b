"""Hysteresis thresholding, which turns a network's probabilities into a mask."""

import cv2
import numpy as np


def hysteresis(probability: np.ndarray, low: float, high: float, least: int = 1) -> np.ndarray:
    """The connected patches above `low` that hold at least `least` pixels above `high`."""
    sure = probability > high
    if np.count_nonzero(sure) < least:
        return np.zeros(probability.shape, bool)
    count, labels = cv2.connectedComponents((probability > low).view(np.uint8))
    patches = np.asarray(labels, np.int32)
    return (np.bincount(patches[sure], minlength=count) >= least)[patches] & (patches > 0)
