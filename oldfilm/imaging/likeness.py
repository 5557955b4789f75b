"""How alike two frames of damaged film are, whatever their flicker and motion.

Each frame is reduced to its fine detail, which flicker and fading leave alone. Likeness runs from
CHANCE for unrelated pictures to 1 for identical ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

# Width and height. Smaller raises chance likeness; larger lets grain and motion lower a true one.
THUMBNAIL = (96, 72)
# Left out on each side: perforations, gate edges and title borders look the same across a cut.
MARGIN = 0.1
# The band kept, in thumbnail pixels: coarser than grain, finer than uneven flicker and stains.
DETAIL_SIGMAS = (0.7, 1.5)
# Contrast is evened out over about a speck's size, so dirt counts by its area, not its darkness.
CONTRAST_SIGMA = 2.0
# A tenth of a 10-bit code value: anything fainter is rounding, and is not amplified.
FAINTEST = 1e-4

# The likeness of unrelated pictures. Sparse ones, such as dirt on black, reach more and are
# discounted, but only by so much, or a symmetrical picture would be unlike itself.
CHANCE = 0.12
MOST_LUCK = 0.25
# Above this likeness a plain shift has explained the motion, and flow is not worth its time.
WELL_ALIGNED = 0.45
# Foreground and background each have their own shift, and the best may be a post going by. Flow
# is started from this many, until one gives a likeness that chance never does.
LAYERS = 4
RELATED = 0.28
# Flow finds its own way over this many pixels, so shifts closer together are one layer.
FLOW_RANGE = 4
# Flow is averaged over a third of the picture: left free, it bends any picture into any other.
FLOW_SMOOTHING = 25
# What even that smooth flow adds to the likeness of unrelated pictures.
FLOW_LUCK = 0.05


class Detail(NamedTuple):
    values: np.ndarray
    spectrum: np.ndarray
    upside_down: np.ndarray
    """The spectrum of the picture turned half round."""


def new_flow() -> cv2.DISOpticalFlow:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    return flow


def thumbnail_of(frame: np.ndarray) -> np.ndarray:
    top, left = (int(MARGIN * side) for side in frame.shape)
    centre = frame[top : frame.shape[0] - top, left : frame.shape[1] - left]
    small = cv2.resize(np.asarray(centre, np.float32), THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.nan_to_num(small, posinf=1, neginf=0)


def detail_of(thumbnail: np.ndarray) -> Detail:
    """The picture's fine structure at an even contrast, with norm 1, or near 0 if it has none."""
    fine, coarse = (cv2.GaussianBlur(thumbnail, (0, 0), sigma) for sigma in DETAIL_SIGMAS)
    detail = fine - coarse
    energy = cv2.GaussianBlur(detail**2, (0, 0), CONTRAST_SIGMA)
    # The mean keeps the grain of empty areas from counting as much as a title's letters.
    detail /= np.sqrt(energy + energy.mean() + FAINTEST**2)
    # Scratches and letterbox edges cross the whole frame, and run on through cuts.
    detail -= detail.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)
    detail /= max(float(np.linalg.norm(detail)), 1)
    return Detail(detail, cv2.dft(detail), cv2.dft(np.flip(detail)))


def likeness_of(first: Detail, second: Detail, flow: cv2.DISOpticalFlow) -> tuple[float, float]:
    """Correlation at the best shift or, for zooms and parallax, along smooth optical flow.

    With it comes the size of that shift, as a share of the picture.
    """
    by_shift = correlate(first.spectrum, second.spectrum)
    best, found = float(by_shift.max()), divmod(int(by_shift.argmax()), by_shift.shape[1])
    if best < WELL_ALIGNED:
        for shift in _peaks(by_shift):
            aligned = np.roll(second.values, shift, axis=(0, 1))
            along = (
                float(np.vdot(first.values, _along_flow(first.values, aligned, flow))) - FLOW_LUCK
            )
            best, found = max((best, found), (along, shift))
            if best > RELATED:
                break
    # Upside down, a picture is unrelated but has the same kind of structure.
    turned = correlate(first.spectrum, second.upside_down)
    luck = min(max(float(turned.max()) - CHANCE, 0), MOST_LUCK)
    shares = np.divide(found, by_shift.shape)
    return (best - luck) / (1 - luck), float(np.hypot(*np.minimum(shares, 1 - shares)))


def aligned_with(first: Detail, second: Detail, flow: cv2.DISOpticalFlow) -> np.ndarray:
    """The second's detail, moved to where the first has it."""
    shifted = np.roll(
        second.values, next(_peaks(correlate(first.spectrum, second.spectrum))), (0, 1)
    )
    warped = _along_flow(first.values, shifted, flow)
    return max(shifted, warped, key=lambda moved: float(np.vdot(first.values, moved)))


def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation `(y, x)` at every circular shift of the second of two spectra."""
    product = cv2.mulSpectrums(first, second, 0, conjB=True)
    return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)


def _peaks(by_shift: np.ndarray) -> Iterator[tuple[int, int]]:
    """The best few shifts, best first, none within flow's reach of a better one."""
    left = by_shift.copy()
    for _ in range(LAYERS):
        y, x = divmod(int(left.argmax()), left.shape[1])
        yield y, x
        near = np.arange(-FLOW_RANGE, FLOW_RANGE + 1)
        left[np.ix_((y + near) % left.shape[0], (x + near) % left.shape[1])] = -1


def _along_flow(first: np.ndarray, second: np.ndarray, flow: cv2.DISOpticalFlow) -> np.ndarray:
    first_bytes, second_bytes = (
        cv2.normalize(detail, detail.copy(), 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
        for detail in (first, second)
    )
    motion = flow.calc(first_bytes, second_bytes, None)
    motion = cv2.blur(motion, (FLOW_SMOOTHING, FLOW_SMOOTHING))
    y, x = np.indices(first.shape, np.float32)
    warped = cv2.remap(second, x + motion[..., 0], y + motion[..., 1], cv2.INTER_LINEAR)
    return warped / (np.linalg.norm(warped) + FAINTEST)
