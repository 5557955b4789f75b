"""Following the film through the gate by the edges of its perforations and frame lines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

_HALF, _LAG, _ALONG = 4, 4, 16
"""A profile's half length and how far it is searched, in pixels, and the samples along an edge."""
_PIECES = 4
_WEAVE = 0.05, 0.2
"""How far the film is looked for, as shares of the frame's width and height."""
_AGREEMENT = 0.7
"""How far, in pixels, a piece of an edge may be from where the others put it."""


class Edge(NamedTuple):
    axis: int
    """0 for an edge that gives x, and 1 for one that gives y."""
    place: float
    start: float
    stop: float
    angle_only: bool = False
    """The picture's edges move a little against the perforations, so they give only the angle."""


def box_edges(
    sides: Sequence[float] | np.ndarray, seen: Iterable[bool], angle_only: bool = False
) -> list[Edge]:
    """Those of a box's left, top, right and bottom sides that are seen, short of its corners."""
    edges = []
    for side, wanted in enumerate(seen):
        start, stop = sides[1 - side % 2 :: 2]
        corner = 0.18 * (stop - start)
        if wanted:
            edges.append(Edge(side % 2, sides[side], start + corner, stop - corner, angle_only))
    return edges


def motion_matrix(position: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The 2x3 matrix that takes a point of the film at position zero to its place at `position`."""
    cos, sin = np.cos(position[2]), np.sin(position[2])
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.c_[turn, centre + position[:2] - turn @ centre]


class Landmarks(NamedTuple):
    """The edges to follow, in a reference frame."""

    reference: np.ndarray
    edges: list[Edge]
    pitch: float = np.inf
    """Rows from one perforation to the next."""


class Follower:
    """Locates landmarks in other frames, with the angle taken about `centre`."""

    def __init__(self, landmarks: Landmarks, centre: np.ndarray) -> None:
        reference, edges, self._pitch = landmarks
        size, self._centre = reference.shape[::-1], centre
        self._edges = [e for e in edges if _HALF < e.place < size[e.axis] - _HALF]
        x, y = np.minimum(np.multiply(_WEAVE, size), 0.52 * self._pitch)
        self._reach = int(x / 2) + 1, int(y / 2) + 1
        self._axis = np.repeat([edge.axis for edge in self._edges], _PIECES).astype(int)
        self._fixes = np.repeat([not edge.angle_only for edge in self._edges], _PIECES).astype(bool)
        self.usable = len(set(self._axis[self._fixes])) == 2
        if not self.usable:
            return
        self._points = np.concatenate([_sample_points(edge) for edge in self._edges])
        self._ends = self._points[:, _HALF + _LAG + 1, [0, -1]].copy()
        x, y = (self._ends.mean(1) - centre).T
        self._design = np.c_[self._axis == 0, self._axis == 1, np.where(self._axis, x, -y)]
        smooth = _smooth(reference)
        profiles = self._profiles(smooth, np.zeros(3))
        self._template = _normalised(profiles[:, _LAG:-_LAG])
        self._contrast = profiles[:, _LAG:-_LAG].max(1)
        self._zero = self._offsets(profiles)[0]
        self._steps = [float(steps.max()) for steps in self._search(smooth, (1, 1))]

    def locate(self, grey: np.ndarray) -> np.ndarray:
        """The film's x, y and angle against the reference, or NaN."""
        smooth = _smooth(grey)
        votes = sum(
            np.minimum(steps / (0.7 * full + 1e-4), 1)
            for steps, full in zip(self._search(smooth, self._reach), self._steps, strict=True)
        )
        best = cv2.minMaxLoc(cv2.blur(np.asarray(votes), (3, 3)))[3]
        position = np.r_[2.0 * np.subtract(best, self._reach), 0]
        position[1] += self._slip(smooth, position)
        for tolerance in 3, 0.7, 0.2:
            offsets, weights = self._offsets(self._profiles(smooth, position))
            places = cv2.transform(self._ends, motion_matrix(position, self._centre))
            inside = ((places > 2) & (places < np.subtract(grey.shape[::-1], 3))).all((1, 2))
            offsets -= self._zero
            change, agree = self._solve(offsets, weights * inside, position[2], tolerance)
            position += change
        for axis in 0, 1:
            pieces = self._fixes & (self._axis == axis)
            if (agree & pieces).sum() < max(0.5 * (pieces & inside).sum(), 3):
                return np.full(3, np.nan)
        return position

    def _slip(self, smooth: np.ndarray, position: np.ndarray) -> float:
        """How far the frame lines are from `position`, if it took one perforation for another."""
        lines = ~self._fixes & (self._axis == 1)
        if lines.any() and self._pitch < len(smooth) / 2:
            for slip in self._pitch * np.array([0, -1, 1, -2, 2]):
                weights = self._offsets(self._profiles(smooth, position + np.r_[0, slip, 0]))[1]
                if (weights[lines] > 0.3).reshape(-1, _PIECES).all(1).any():
                    return slip
        return 0

    def _search(self, smooth: np.ndarray, reach: tuple[int, int]) -> Iterator[np.ndarray]:
        """For each edge, its mean step at every displacement `(y, x)`, at half size."""
        padding = [(side + 2, side + 2) for side in reach[::-1]]
        sums = cv2.integral(np.pad(smooth[::2, ::2], padding, "edge"))
        for edge in self._edges:
            if not edge.angle_only:
                table = sums.T if edge.axis else sums
                wide, high = 2 * np.array(reach[::-1] if edge.axis else reach) + 1
                place, start = round(edge.place / 2), max(round(edge.start / 2), 0) + 2
                stop = min(max(round(edge.stop / 2) + 2, start + 1), len(table) - high)
                columns = slice(place, place + wide + 4)
                runs = table[stop : stop + high, columns] - table[start : start + high, columns]
                tones = np.diff(runs) / (stop - start)
                steps = abs(np.diff(tones))
                steps = np.maximum(steps[:, 1:-1], np.maximum(steps[:, 2:], steps[:, :-2]) / 2)
                yield steps.T if edge.axis else steps

    def _profiles(self, smooth: np.ndarray, position: np.ndarray) -> np.ndarray:
        """The slope across each piece of an edge, which does not depend on which side is darker."""
        points = self._points.reshape(-1, _ALONG, 2)
        moved = cv2.transform(points, motion_matrix(position, self._centre))
        tones = cv2.remap(smooth, moved, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        tones = tones.reshape(self._points.shape[:3])
        return abs((tones[:, 2:] - tones[:, :-2]).mean(2))

    def _offsets(self, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each piece has moved across itself, and its weight, which is 0 if it is lost."""
        windows = np.lib.stride_tricks.sliding_window_view(profiles, 2 * _HALF + 1, 1)
        match = np.einsum("plk,pk->pl", windows, self._template)
        lag, pieces = match.argmax(1).clip(1, 2 * _LAG - 1), np.arange(len(match))
        before, peak, after = (match[pieces, lag + step] for step in (-1, 0, 1))
        window = windows[pieces, lag]
        likeness = (_normalised(window) * self._template).sum(1)
        found = (
            (likeness > 0.6)
            & (window.max(1) > np.maximum(0.1 * self._contrast, 0.004))
            & (peak >= np.maximum(before, after))
        )
        fraction = (after - before) / (2 * np.maximum(2 * peak - before - after, 1e-9))
        # Dirt or edge print on a piece shifts it, and also changes its shape.
        return found * (lag - _LAG + fraction), found / (1 + 30 * (1 - likeness))

    def _solve(
        self, offsets: np.ndarray, weights: np.ndarray, angle: float, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The change of position that the pieces ask for, and which of them agree with it."""
        change, weights = np.zeros(3), weights * np.where(self._fixes, 1, 0.25)
        robust = weights
        for _ in range(4):
            rows = np.c_[self._design, offsets].reshape(-1, _PIECES, 4)
            shares = robust.reshape(-1, _PIECES, 1)
            means = (rows * shares).sum(1, keepdims=True) / (shares.sum(1, keepdims=True) + 1e-9)
            rows = (rows - means * ~self._fixes.reshape(-1, _PIECES, 1)).reshape(-1, 4)
            design, weighted = rows[:, :3], rows[:, :3].T * robust
            # One small hole says little about the angle, which is then taken to be near zero.
            prior = np.diag([1e-6, 1e-6, 400])
            change = np.linalg.solve(
                weighted @ design + prior, weighted @ rows[:, 3] - prior[2] * angle
            )
            errors = rows[:, 3] - design @ change
            robust = weights / (1 + (errors / tolerance) ** 2) ** 2
        return change, (weights > 0) & (abs(errors) < _AGREEMENT)


def _smooth(grey: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(grey, (5, 5), 1)


def _normalised(profiles: np.ndarray) -> np.ndarray:
    centred = profiles - profiles.mean(1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)


def _sample_points(edge: Edge) -> np.ndarray:
    """Points `(piece, across, along, xy)` around an edge."""
    across = edge.place - 0.5 + np.arange(-_HALF - _LAG - 1, _HALF + _LAG + 2)
    along = np.linspace(edge.start, edge.stop, _PIECES * _ALONG).reshape(_PIECES, 1, _ALONG)
    points = np.stack(np.broadcast_arrays(across[:, None], along), -1)
    return np.ascontiguousarray(points[..., :: -1 if edge.axis else 1], np.float32)
