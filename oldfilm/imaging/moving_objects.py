"""Small things in flight, such as balls and birds.

Like dirt, they are in one place for one frame only. Unlike dirt, they are also in the frames
around it, further along a line. That lies too far off for a network to see.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from oldfilm.imaging.filling import grown

BLOB = np.dtype(
    [
        ("place", "c8"),  # x + iy
        ("length", "f4"),
        ("width", "f4"),
        ("angle", "f4"),
        ("colour", "f4", 3),
        ("bright", "?"),
        ("defect_probability", "f4"),  # The mean probability that it is dirt.
    ]
)
REACH = 3
"""Frames on each side in which a flight is looked for."""

_CONTRAST, _NARROWEST, _LONGEST, _FASTEST = 0.09, 3.5, 5, 9
"""Of luma; then pixels across; then the most widths that a blob is long, and moves in a frame."""
_TURN = 2.2
"""In widths: the most that its step changes in a frame, other than along its line."""
_SMALL, _FEW = 4.5, 3
"""A lone blob is wider than so many pixels, and has at most so many others like it nearby."""
_BROAD = 18
"""Dirt this many pixels across is seldom oval, so three such in a line are no chance."""
_SUSPECTED = 0.3


def find_blobs(
    frame: np.ndarray, residuals: np.ndarray, defect_probability: np.ndarray
) -> np.ndarray:
    """The oval things in an RGB frame that both luma `residuals` `(2, y, x)` show."""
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
                shape = complex(*place), length + 1, width + 1, angle
                found.append((*shape, colour[:3], bright, suspicion[0]))
    blobs = np.array(found, BLOB)
    return blobs[_stands_out(blobs, frame)]


def _stands_out(blobs: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Whether each differs from most of a ring around it. A piece of a larger thing does not."""
    blobs, turns = blobs[:, None], np.linspace(0, 2 * np.pi, 18, endpoint=False)
    ring = (blobs["width"] + 5) / 2 * np.cos(turns) + (blobs["length"] + 5) / 2 * 1j * np.sin(turns)
    ring = np.round(blobs["place"] + ring * np.exp(1j * np.radians(blobs["angle"])))
    y, x = ring.imag.clip(0, len(frame) - 1), ring.real.clip(0, frame.shape[1] - 1)
    brighter = (blobs["colour"] - frame[y.astype(int), x.astype(int)]).mean(2)
    return (np.where(blobs["bright"], brighter, -brighter) > 0.8 * _CONTRAST).mean(1) > 0.7


def _alike(blobs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each of `blobs` could have become each of `others` a frame later."""
    blobs = blobs[:, None]
    alike = (
        (others["bright"] == blobs["bright"])
        & (np.abs(np.log(others["width"] / blobs["width"])) < 0.55)
        & (np.abs(others["place"] - blobs["place"]) < _FASTEST * blobs["width"])
    )
    own, other = np.nonzero(alike)
    alike[own, other] = np.abs(others["colour"][other] - blobs["colour"][own, 0]).max(1) < 0.22
    return alike


def _tracks(frames: Sequence[np.ndarray], own: int) -> np.ndarray:
    """The runs of like blobs `(track, frame)` that move as a thing does, in consecutive frames.

    They are followed outwards from the frame `own`, which has the fewest.
    """
    tracks = frames[own][:, None]
    for following in frames[own + 1 :], frames[:own][::-1]:
        for blobs in following:
            track, blob = np.nonzero(_alike(tracks[:, -1], blobs))
            tracks = np.column_stack([tracks[track], blobs[blob]])
            tracks = tracks[_is_smooth(tracks)]
        tracks = tracks[:, ::-1]
    return tracks[np.abs(np.diff(tracks["place"])).sum(1) > 2 * tracks["width"][:, own]]


def _is_smooth(tracks: np.ndarray) -> np.ndarray:
    """Whether each goes on in line, or else turns within about its own size, as in a bounce."""
    steps = np.diff(tracks["place"])
    before, after = steps[:, :-1], steps[:, 1:]
    speeds = np.sort(np.abs([before, after]), 0)
    in_line = (np.abs(np.angle(after * before.conj())) < 0.5) & (speeds[1] < 3.5 * speeds[0])
    return (in_line | (np.abs(after - before) < _TURN * tracks["width"][:, 1:-1])).all(1)


def _flying(around: Mapping[int, np.ndarray], length: int) -> np.ndarray:
    """The blobs of frame 0 that are part of a track through `length` frames."""
    spans = (range(-own, length - own) for own in range(length))
    found = [
        _tracks([around[n] for n in span], -span.start)[:, -span.start]
        for span in spans
        if around.keys() >= {*span}
    ]
    return np.concatenate([np.empty(0, BLOB), *found])


def _lone(blobs: np.ndarray) -> np.ndarray:
    """Those that are no part of a spatter of dirt, or of a moving texture."""
    apart = np.abs(blobs["place"] - blobs["place"][:, None]) > blobs["length"]
    others = (_alike(blobs, blobs) & apart).sum(1)
    return blobs[(others <= _FEW) & (blobs["width"] > _SMALL)]


def in_flight(
    around: Mapping[int, np.ndarray], probability: np.ndarray, certain: float
) -> np.ndarray | None:
    """A soft mask over those of a frame's suspect blobs that are flying, if there are any.

    `around` has the blobs of each frame within `REACH`, by its distance from this one. Among much
    dirt, marks line up by chance. So a track of three counts only if they are broad, or if the
    other two are not suspected. What is `certain` to be dirt needs a longer track, of lone blobs.
    """

    def below(blobs: np.ndarray, suspicion: float) -> np.ndarray:
        return blobs[(blobs["defect_probability"] < suspicion) | (blobs["width"] > _BROAD)]

    def suspects(blobs: np.ndarray) -> np.ndarray:
        return blobs[blobs["defect_probability"] > 0.02]

    unsuspected = {n: below(blobs, _SUSPECTED) for n, blobs in around.items()}
    likely = _flying(unsuspected | {0: suspects(below(around[0], certain))}, 3)
    sure = suspects(_flying({n: _lone(blobs) for n, blobs in around.items()}, REACH + 1))
    if not len(likely) + len(sure):
        return None
    mask = np.zeros(probability.shape, np.float32)
    _draw(mask, np.concatenate([likely, sure]))
    mask[grown(probability > certain, 3)] = 0
    sure = np.concatenate([sure, likely[likely["width"] > _BROAD]])
    _draw(mask, sure[sure["defect_probability"] > _SUSPECTED])
    return cv2.blur(mask, (3, 3))


def _draw(mask: np.ndarray, blobs: np.ndarray) -> None:
    for blob in blobs:
        place = float(blob["place"].real), float(blob["place"].imag)
        size = tuple(float(blob[side] + min(blob["width"], 10) + 4) for side in ("width", "length"))
        cv2.ellipse(mask, (place, size, float(blob["angle"])), 1, -1)
