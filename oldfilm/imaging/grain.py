"""Grain: what fills lack, as blends of two frames, and what denoising takes too much of."""

import cv2
import numpy as np

_BLOCK = 16
_STRENGTH = 0.8
"""Of the energy around a fill, some of which is picture."""
_FLAT = 0.05, 0.25
"""The blocks between these quantiles of detail hold grain and little else."""

_TEXTURE, _TEXTURE_SIGMA = 0.012, 1.5
"""The greatest contrast of texture, and its scale in pixels."""
_NOISY = 0.005, 0.008
"""Between these medians of what denoising removes, texture counts ever more as noise."""


def missing_grain(grey: np.ndarray, y: np.ndarray, x: np.ndarray, size: int) -> np.ndarray:
    """What to add at the filled pixels `y`, `x` of a luma, to make them as grainy as the rest.

    `size` is an odd span in pixels that grain does not exceed. The grain is the frame's own,
    borrowed from its flattest parts.
    """
    rows, columns = (side // _BLOCK for side in grey.shape)
    if rows * columns < 16 or not len(y):
        return np.zeros(len(y), np.float32)

    def by_block(image: np.ndarray) -> np.ndarray:
        whole = image[: rows * _BLOCK, : columns * _BLOCK]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)

    detail, share = grey - cv2.blur(grey, (size, size)), np.zeros_like(grey)
    share[y, x] = 1
    squares = np.square(detail)
    energy, level, whole = by_block(squares), by_block(grey), by_block(share) == 0
    usable = whole & (energy > 0) & (level > 0.04) & (level < 0.96)
    if not usable.any():
        return np.zeros(len(y), np.float32)
    least, most = np.quantile(energy[usable], _FLAT, method="nearest")
    donors = np.argwhere(usable & (energy >= least) & (energy <= most))
    # Grain varies with tone, and a burnt-out sky has none: the quietest block nearby sets the aim.
    aim = cv2.erode(np.where(whole, energy, most).clip(max=most), np.ones((3, 3)))
    row, column = np.minimum(y // _BLOCK, rows - 1), np.minimum(x // _BLOCK, columns - 1)
    present, counts = (cv2.blur(image, (7, 7))[y, x] for image in (squares * share, share))
    from_row, from_column = np.random.default_rng(0).choice(donors, energy.shape)[row, column].T
    borrowed = detail[from_row * _BLOCK + y % _BLOCK, from_column * _BLOCK + x % _BLOCK]
    lacking = (_STRENGTH * aim[row, column] - present / counts).clip(0) / energy[
        from_row, from_column
    ]
    return borrowed * np.sqrt(lacking)


def lost_texture(grey: np.ndarray, change: np.ndarray, factor: int) -> np.ndarray:
    """What to add back after a denoising `change` to a luma, so that it does not look like wax.

    That is most of the frame's own faint, fine texture, less half of the result's. So grain comes
    out a little weaker than it went in, and faint detail that the denoiser kept a little stronger.
    Heavy noise is not given back. `factor` is the frame's size in multiples of standard video's.
    """
    before, after = (
        image - cv2.GaussianBlur(image, (0, 0), _TEXTURE_SIGMA * factor)
        for image in (grey, grey + change)
    )
    noise = np.median(np.abs(change - cv2.blur(change, (11 * factor,) * 2))[::3, ::3])
    most = np.float32(np.interp(noise, _NOISY, (_TEXTURE, 0)))
    return 0.85 * before.clip(-most, most) - 0.5 * after.clip(-most, most)
