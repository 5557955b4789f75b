"""The picture's movement from frame to frame, from features that are tracked both ways.

Weave jolts everything in a frame alike, while figures and parallax move smoothly. So each feature's
acceleration measures weave, whatever it lies on. The velocity is the background's.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter

from oldfilm.imaging.lazy import windows

SIDE = 720
"""Frames are tracked at no more than this size, and distances here are in their pixels."""

_CELLS = 300
_WINDOW = 21
_AGREEMENT = 0.4
"""How near a feature must move to a model to count for it."""
_FEWEST = 10
_FINER = 4
_MEMORY = 5
"""Frames on each side in which a place must have moved with the background to count as that."""
_REPEAT = 0.05, 0.25
"""A frame is a repeat if half its features move less than the first, and 90% than the second."""


class Movement(NamedTuple):
    """Where the picture is in each film frame of a shot."""

    starts: list[int]
    """Where each film frame first shows in the shot. The frames up to the next are its repeats."""
    path: np.ndarray  # frame, 3: the picture's x and y at its centre, and its angle in radians
    lost: int
    """The count of steps that could not be measured, and are taken to be like those around."""


def local_contrast(grey: np.ndarray) -> np.ndarray:
    """A float frame as 8-bit detail, which flicker and the tone curve barely change."""
    fine = cv2.GaussianBlur(np.nan_to_num(grey), (0, 0), 0.8)
    detail = fine - cv2.blur(fine, (15, 15))
    spread = cv2.blur(np.abs(detail), (31, 31))
    return cv2.convertScaleAbs(
        np.clip(detail / (spread + spread.mean() + 1e-5), -2, 2), None, 63, 128
    )


def features(detail: np.ndarray) -> np.ndarray:
    """The best corner `(row, column, 2)` in each cell, so that area outvotes texture."""
    height, width = detail.shape
    cell = max(round(np.sqrt(height * width / _CELLS) / 2), 3)
    # A wide window prefers lasting structure to grain and specks.
    strength = cv2.cornerMinEigenVal(cv2.pyrDown(detail), 7)
    margin = min(_WINDOW // 3, min(strength.shape) // 4)
    rows, columns = (max((side - 2 * margin) // cell, 0) for side in strength.shape)
    inner = strength[margin : margin + rows * cell, margin : margin + columns * cell]
    cells = inner.reshape(rows, cell, columns, cell).swapaxes(1, 2).reshape(-1, cell * cell)
    within, places = np.divmod(cells.argmax(1), cell), np.indices((rows, columns)).reshape(2, -1)
    y, x = 2 * (margin + cell * places + within)
    points = np.where(cells.max(1) > 1e-4, [x, y], np.nan).T
    return points.astype(np.float32).reshape(rows, columns, 2)


def follow(detail: np.ndarray, other: np.ndarray, points: np.ndarray, guess: complex) -> np.ndarray:
    """How far each point moves into another frame, as x + iy. NaN where it is lost."""
    moves, real = np.full(points.shape[:-1], np.nan, complex), np.isfinite(points[..., 0])
    if real.any():
        given, until = points[real], (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01)
        start = given + np.array([guess.real, guess.imag], np.float32)
        search = (_WINDOW, _WINDOW), 2, until, cv2.OPTFLOW_USE_INITIAL_FLOW
        moved, found, _ = cv2.calcOpticalFlowPyrLK(detail, other, given, start, None, None, *search)
        moves[real] = np.where(found[:, 0], (moved - given) @ [1, 1j], np.nan)
    return moves


def _rough_steps(detail: np.ndarray, other: np.ndarray) -> list[complex]:
    """The likeliest two moves by phase correlation, since a splice jumps too far for `follow`."""
    one, two = (np.fft.rfft2(cv2.pyrDown(cv2.pyrDown(each)) - 128.0) for each in (detail, other))
    cross, shape = two * one.conj(), [-(-side // 4) for side in detail.shape]
    surface, steps = np.fft.irfft2(cross / np.sqrt(np.abs(cross) + 1), shape), []
    ys, xs = np.meshgrid(*(np.fft.fftfreq(side, 1 / side) for side in shape), indexing="ij")
    shifts = 4 * (xs + 1j * ys)
    for _ in range(2):
        steps.append(complex(shifts.flat[surface.argmax()]))
        surface[np.abs(shifts - steps[-1]) < _WINDOW / 2] = -np.inf
    return steps


def _support(misses: np.ndarray) -> np.ndarray:
    """Tukey's biweight of each distance from a model."""
    return np.square((1 - np.square(np.abs(misses) / _AGREEMENT)).clip(0))


def _consensus(
    places: np.ndarray, moves: np.ndarray, weights: ArrayLike
) -> tuple[np.ndarray, float]:
    """The similarity `move = a + b * place` that most features agree on, and how many do."""
    used = np.isfinite(moves) & np.greater(weights, 0.01)
    places, moves, weights = places[used], moves[used], (used * weights)[used]
    if len(places) < _FEWEST:
        return np.zeros(2, complex), 0
    one, other = np.random.default_rng(0).choice(len(places), (2, 64), p=weights / weights.sum())
    apart = places[one] - places[other]
    turn = (moves[one] - moves[other]) / np.where(np.abs(apart) > 4 * _WINDOW, apart, np.inf)
    tries = np.column_stack([moves[one] - turn * places[one], turn])
    basis = np.column_stack([np.ones_like(places), places])
    model = tries[(_support(tries @ basis.T - moves) @ weights).argmax()]
    for _ in range(6):
        weighted = basis.conj().T * weights * _support(basis @ model - moves)
        model = np.linalg.solve(weighted @ basis + np.diag([1e-9, 1e-3]), weighted @ moves)
    return model, float(_support(basis @ model - moves) @ weights)


class _Tracks(NamedTuple):
    """The features of one film frame, on their grid, followed into the frames on either side."""

    into: int
    """The number of the next film frame."""
    places: np.ndarray
    ahead: np.ndarray
    behind: np.ndarray
    velocity: np.ndarray | None
    """A first estimate of the background's, or None if too few features agree on one."""
    straying: np.ndarray
    """How far each neighbourhood moves from that."""


def _tracks(greys: Iterable[np.ndarray], origins: np.ndarray | None) -> Iterator[_Tracks]:
    details = enumerate(map(local_contrast, greys))
    (start, current), last = next(details), None
    points = features(current)
    behind = np.full(points.shape[:2], np.nan, complex)
    for number, detail in details:
        slid = 0 if origins is None else (origins[number] - origins[start]) @ [1, 1j]
        places, tries = (points - (np.array(detail.shape[::-1]) - 1) / 2) @ [1, 1j], []
        for guess in _rough_steps(current, detail):  # The first may be a figure's.
            ahead = follow(current, detail, points, guess) + slid
            tries.append((*_consensus(places, ahead, 1), ahead, guess))
            if tries[0][1] > 0.3 * places.size:
                break
        velocity, support, ahead, guess = max(tries, key=lambda each: each[1])
        moved = np.abs(ahead[np.isfinite(ahead)])
        if len(moved) >= _FEWEST and (np.quantile(moved, (0.5, 0.9)) < _REPEAT).all():
            continue
        if last is not None:  # Stay with the last background, unless far more has left it.
            same = np.abs(behind + last[0] + last[1] * places) < _AGREEMENT
            continued, kept = _consensus(places, ahead, same)
            velocity = continued if kept > support / 2 else velocity
        if support < 0.08 * len(moved):  # Blur from a fast move leaves only rough agreement.
            velocity, support = _consensus(places, ahead / _FINER, 1)
            velocity, support = _FINER * velocity, support / 2
        last = velocity if support >= max(_FEWEST, 0.08 * len(moved)) else None
        misses = np.nan_to_num(ahead - velocity[0] - velocity[1] * places, nan=1)
        x, y = (
            median_filter(part, 3, mode="mirror").clip(-1, 1) for part in (misses.real, misses.imag)
        )
        yield _Tracks(number, places, ahead, behind, last, x + 1j * y)
        points = features(detail)
        start, current, behind = number, detail, follow(detail, current, points, -guess) - slid


def _step(own: _Tracks, around: Iterable[_Tracks]) -> np.ndarray:
    """The background's velocity and acceleration `(2, 3)`, each NaN if it cannot be measured."""
    if own.velocity is None:
        return np.full((2, 3), np.nan)
    straying = np.array([each.straying for each in around if each.velocity is not None])
    # Over these frames noise averages out, and a slow figure parts from the background.
    near = np.isfinite(own.places) & (np.abs(straying).mean(0) < 1.5 * _AGREEMENT)
    lasting = _consensus(own.places, _FINER * straying.mean(0), near)[0] / _FINER
    straying -= lasting[0] + lasting[1] * np.nan_to_num(own.places)
    strayed = np.sqrt(np.mean(np.abs(straying) ** 2, 0))
    weights = 1 / (1 + (strayed / max(np.quantile(strayed, 0.3), 0.1)) ** 4)
    velocity, support = _consensus(own.places, own.ahead, weights)
    acceleration, agreed = _consensus(own.places, own.ahead + own.behind, weights)
    models = np.array([velocity if support > _FEWEST / 2 else own.velocity, acceleration])
    terms = np.column_stack([models[:, 0].real, models[:, 0].imag, models[:, 1].imag])
    terms[1] += 0 if agreed > _FEWEST else np.nan
    return terms


def track(greys: Iterable[np.ndarray], origins: np.ndarray | None = None) -> Movement:
    """Follow the picture through a shot's float luma frames.

    `origins` `(frame, 2)` are the frames' own places, if they are windows that move over a scan.
    """
    starts, steps = [0], []
    for window in windows(_tracks(greys, origins), _MEMORY):
        starts.append(window[0].into)
        steps.append(_step(window[0], window.values()))
    velocities, accelerations = np.reshape(steps, (-1, 2, 3)).swapaxes(0, 1)
    lost = np.isnan(velocities[:, 0])
    if lost.all():
        return Movement(starts, np.zeros((len(starts), 3)), len(steps))
    for axis, usual in zip(velocities.T, median_filter(velocities[~lost], (7, 1)).T, strict=True):
        axis[lost] = np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), usual)
    if len(steps) > 1:  # The least-squares velocities that fit the accelerations as well.
        trust = 2.0 * np.isfinite(accelerations[1:, 0])
        pulls = np.diff(trust[:, None] * np.nan_to_num(accelerations[1:]), 1, 0, 0, 0)
        bands = [np.r_[0, -trust], 1 + np.r_[trust, 0] + np.r_[0, trust]]
        velocities = solveh_banded(bands, velocities - pulls)
    return Movement(starts, np.vstack([np.zeros(3), velocities.cumsum(0)]), int(lost.sum()))


def weave(greys: Iterable[np.ndarray]) -> np.ndarray:
    """How far each frame lies off the line between its neighbours, as a share of its width.

    It takes the median of plain tracks, and so checks `track` without sharing its choices.
    """
    steps = []
    for detail, other in pairwise(map(local_contrast, greys)):
        moves = follow(detail, other, features(detail)[::2, ::2], _rough_steps(detail, other)[0])
        moves = moves[np.isfinite(moves)] / detail.shape[1]
        enough = len(moves) >= _FEWEST
        steps.append(complex(np.median(moves.real), np.median(moves.imag)) if enough else np.nan)
    jolts = np.nan_to_num(np.abs(np.diff(steps))) / 2
    return np.pad(jolts, 1, "edge") if len(jolts) else np.zeros(len(steps) + 1)
