"""Small things in flight, such as balls and birds.

Like dirt, they are in one place for one frame only. Unlike dirt, they are also in the frames
around it, further along a line. That lies too far off for a network to see.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from oldfilm.imaging.filling import grown

BLOB = np.dtype(
    [
        ("place", "f4", 2),
        ("length", "f4"),
        ("width", "f4"),
        ("angle", "f4"),
        ("colour", "f4", 3),
        ("bright", "?"),
        ("defect_probability", "f4"),  # The mean probability that it is dirt.
    ]
)
REACH = 2
"""Frames on each side in which a flight is looked for."""

_CONTRAST, _NARROWEST, _LONGEST, _FASTEST = 0.09, 3.5, 5, 9
"""Of luma; then pixels across; then the most widths that a blob is long, and moves in a frame."""
_BROAD = 9
"""Dirt this many pixels across is seldom oval, so three such in a line are no chance."""


def find_blobs(
    frame: np.ndarray, residuals: np.ndarray, defect_probability: np.ndarray
) -> np.ndarray:
    """The solid, oval patches of an RGB frame that both luma `residuals` `(2, y, x)` show."""
    found = []
    for bright in (True, False):
        apart = residuals < -_CONTRAST if bright else residuals > _CONTRAST
        marks = cv2.morphologyEx((apart[0] & apart[1]).view("u1"), cv2.MORPH_OPEN, np.ones((3, 3)))
        for outline in cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            if len(outline) < 10:
                continue
            if (area := cv2.contourArea(outline)) <= 0.88 * cv2.contourArea(
                cv2.convexHull(outline)
            ):
                continue
            place, (width, length), angle = cv2.fitEllipse(outline)
            if area > length * width / 2 and width > _NARROWEST - 1 and length < _LONGEST * width:
                left, top, across, down = cv2.boundingRect(outline)
                box = np.s_[top : top + down, left : left + across]
                colour, suspicion = (
                    cv2.mean(image[box], marks[box]) for image in (frame, defect_probability)
                )
                found.append(
                    (place, length + 1, width + 1, angle, colour[:3], bright, suspicion[0])
                )
    return np.array(found, BLOB)


def _alike(blobs: np.ndarray, others: np.ndarray, frames_apart: int) -> np.ndarray:
    """Complex offsets `(blob, other)`. NaN unless one could be the other, and need not be dirt."""
    blobs = blobs[:, None]
    offsets = (others["place"] - blobs["place"]) @ (1, 1j)
    alike = (
        (
            (others["defect_probability"] < 0.3)
            | (np.minimum(others["width"], blobs["width"]) > _BROAD)
        )
        & (others["bright"] == blobs["bright"])
        & (np.abs(np.log(others["width"] / blobs["width"])) < 0.35 + 0.2 * frames_apart)
        & (np.abs(offsets) < _FASTEST * frames_apart * blobs["width"])
    )
    own, other = np.nonzero(alike)
    alike[own, other] = np.abs(others["colour"][other] - blobs["colour"][own, 0]).max(1) < 0.22
    return np.where(alike, offsets, np.nan)


def _flying(blobs: np.ndarray, around: Mapping[int, np.ndarray]) -> np.ndarray:
    """Those of a frame's blobs that lie on a line with their like in two other frames."""
    offsets = {n: _alike(blobs, others, abs(n)) for n, others in around.items() if n}
    flying = np.zeros(len(blobs), bool)
    for first, second in (-1, 1), (1, 2), (-1, -2):
        if first in around and second in around:
            own, near = np.nonzero(np.abs(offsets[first]) > blobs["width"][:, None])
            step, far = offsets[first][own, near, None], offsets[second][own]
            # As complex numbers, so that a ratio of two steps holds both the turn and the speed-up.
            ratio = (-far if second == -first else far - step) / step
            in_line = (np.abs(np.angle(ratio)) < 0.5) & (np.abs(np.abs(ratio) - 1.5) < 1.25)
            flying[own[in_line.any(1)]] = True
    return blobs[flying]


def in_flight(
    around: Mapping[int, np.ndarray], probability: np.ndarray, certain: float
) -> np.ndarray | None:
    """A soft mask over those of a frame's suspect blobs that are flying, if there are any.

    `around` has the blobs of each frame within `REACH`, by its distance from this one. Small ones
    that are `certain` to be dirt are passed over: among so much, some lines up by chance.
    """
    suspicion, broad = around[0]["defect_probability"], around[0]["width"] > _BROAD
    suspects = around[0][(suspicion > 0.02) & ((suspicion < certain) | broad)]
    if not len(flying := _flying(suspects, around)):
        return None
    masks = np.zeros((2, *probability.shape), np.float32)
    for blob in flying:
        size = tuple(float(blob[side] + blob["width"] + 6) for side in ("width", "length"))
        ellipse = blob["place"].tolist(), size, float(blob["angle"])
        cv2.ellipse(masks[int(blob["width"] > _BROAD)], ellipse, 1, -1)
    masks[0, grown(probability > certain, 3)] = 0
    return cv2.blur(masks.max(0), (3, 3))
