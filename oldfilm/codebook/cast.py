"""How much density a faded RGB picture seems to have lost, judged from the picture alone.

One pixel cannot tell faded from pink, but a neighbourhood can: shading moves the three dyes
alike, and shadows tend to the stock's own black. A small network, trained on photographs under
simulated fading, reads those signs and says how sure it is. It only chooses among the
codebook's own corrections.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load_file

from oldfilm.codebook.averaging import averaged

WEIGHTS = Path(__file__).with_name("cast.safetensors")
CELL = 8
"""Pixels to the side of a cell, the unit in which evidence is gathered."""
DILATIONS = 1, 2, 4, 8, 1

_LEVELS = np.array([0.003, 0.05, 0.5, 0.9, 0.98, 0.997])
_ROWS, _COLUMNS = np.triu_indices(3)
_TRIANGLE = np.eye(9, dtype=np.float32)[3 * _ROWS + _COLUMNS]


def cell_means(image: np.ndarray) -> np.ndarray:
    return averaged(image, (image.shape[0] // CELL, image.shape[1] // CELL))


def stock(good: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How good film looks, `(10, 3)`, from the `known` pixels of one picture's density.

    The rows are its levels from white to black, and then the colour of its detail.
    """
    levels = np.sort(good[known], axis=0)[(_LEVELS * known.sum()).astype(int)]
    detail = _signs(_balanced(good, levels))[..., 9:]
    whole = cell_means(known) ** 8 + 1e-6
    detail = np.tensordot(whole / whole.sum(), detail, 2)
    return np.vstack([levels, detail.reshape(4, 3)])


def signs(density: np.ndarray, look: np.ndarray) -> np.ndarray:
    """`(y / CELL, x / CELL, 54)`: each cell's density, its signs, and the `stock`'s look."""
    cells = _signs(_balanced(density, look))
    return np.dstack([cell_means(density), cells, np.tile(look.ravel(), (*cells.shape[:2], 1))])


def _balanced(density: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Density with the stock's white at 0 and its black at 4, in each channel."""
    gain = 4 / np.maximum(levels[len(_LEVELS) - 1] - levels[0], 1)
    return cv2.transform(density, np.column_stack([np.diag(gain), -gain * levels[0]]))


def _signs(density: np.ndarray) -> np.ndarray:
    """Each cell's mean, its extremes, and the colour of its detail."""
    square = np.ones((CELL, CELL), np.uint8)
    centres = tuple(slice(CELL // 2, n - n % CELL, CELL) for n in density.shape[:2])
    soft = cv2.blur(density, (3, 3))
    detail = density - soft
    strength = cv2.transform(detail * detail, np.ones((3, 3))) + 1e-4
    direction = detail / np.sqrt(strength)
    spread = cell_means(np.abs(detail))
    return np.dstack(
        [
            cell_means(density),
            cv2.erode(soft, square)[centres],
            cv2.dilate(soft, square)[centres],
            cell_means(direction * direction),
            cell_means(direction * cv2.transform(direction, np.roll(np.eye(3), 1, 0))),
            np.log(spread + 0.003),
            np.sqrt(spread),
        ]
    )


def network(weights: Mapping[str, Any], cells: Any, convolve: Callable) -> tuple[Any, Any]:
    """Lost density `(n, y, x, 3)` and the entries of its precision's root, in NumPy or torch."""
    x = ((cells - weights["centre"]) @ weights["whiten"] @ weights["in"] + weights["in_bias"]).clip(
        0
    )
    x = x @ weights["mix"]
    for n, dilation in enumerate(DILATIONS):
        whole = x.clip(0).mean((1, 2))[:, None, None] @ weights[f"whole{n}"] + weights[f"bias{n}"]
        near = convolve(x, weights[f"near{n}"], dilation)
        x = x + (near + whole).clip(0) @ weights[f"back{n}"]
    out = x @ weights["out"] + weights["out_bias"]
    return out[..., :3] * cells[..., :3] + out[..., 3:6], out[..., 6:]


def precision_root(entries: Any, density: Any, exp: Callable, constant: Callable) -> Any:
    """Upper triangular `(..., 3, 3)`. Errors grow with density, and are mostly in brightness."""
    diagonal = constant((_ROWS == _COLUMNS).astype(np.float32))
    scale = (
        exp(entries[..., [0, 0, 0, 3, 3, 5]].clip(-4, 4)) * 6 / (density.mean(-1)[..., None] + 1)
    )
    root = (scale * (diagonal + (1 - diagonal) * entries)) @ constant(_TRIANGLE)
    return root.reshape(*root.shape[:-1], 3, 3)


def lost_density(density: np.ndarray, look: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of a picture, the density lost `(y, x, 3)` and its precision `(y, x, 3, 3)`."""
    cells = signs(density, look)
    lost, entries = network(_shipped(), cells[None], _convolve)
    root = precision_root(entries[0], cells[..., :3], np.exp, np.asarray)
    return lost[0], root.swapaxes(-1, -2) @ root


@cache
def _shipped() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)


def _convolve(x: np.ndarray, kernel: np.ndarray, step: int) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (step, step), (step, step), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * step + 1,) * 2, axis=(1, 2))
    return np.tensordot(windows[..., ::step, ::step], kernel, ((3, 4, 5), (1, 2, 3)))
