"""The LAB frames that a colourising RTN works on: L / 100, then A and B / 100 + 0.5."""

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.chroma import painted

_RGB_FROM_XYZ = (3.0799, -1.5372, -0.5428), (-0.9212, 1.8760, 0.0452), (0.0529, -0.2040, 1.1511)
"""sRGB's matrix (IEC 61966-2-1), for X, Y and Z as shares of those of D65."""


def to_lab(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """LAB `(y, x, 3)`. Its lightness is the grey frame's, which is all that the film can tell."""
    grey = grey.clip(0, 1)
    lab = cv2.cvtColor(painted(grey, chroma), cv2.COLOR_RGB2Lab)
    lab[..., 0] = cv2.cvtColor(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), cv2.COLOR_RGB2Lab)[..., 0]
    return lab / 100 + np.array([0, 0.5, 0.5], np.float32)


def to_chroma(lab: Tensor) -> Tensor:
    """sRGB less its luma `(..., 3, y, x)`, by the differentiable conversion of section 3.4."""
    lightness, a, b = lab.unbind(-3)
    middle = (100 * lightness + 16) / 116
    roots = torch.stack([middle + (a - 0.5) / 5, middle, middle - (b - 0.5) / 2])
    x, y, z = torch.where(roots > 6 / 29, roots**3, 3 * (6 / 29) ** 2 * (roots - 4 / 29))
    linear = torch.stack([row[0] * x + row[1] * y + row[2] * z for row in _RGB_FROM_XYZ])
    curved = 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055
    rgb = torch.where(linear > 0.0031308, curved, 12.92 * linear).clamp(-0.1, 1.1)
    return (rgb - (0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2])).movedim(0, -3)
