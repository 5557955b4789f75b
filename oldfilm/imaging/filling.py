"""Filling large holes in a frame from the nearest frames in which they are whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import camera_flow, flow, in_view, warp

_MOST_TONE_SHIFT = 0.03
"""How far a fill is brightened or darkened to meet its surroundings."""


class Holed(NamedTuple):
    frame: np.ndarray
    """RGB, at full size."""
    holes: np.ndarray
    """A mask of its holes, as bool, at the smaller size at which motion is measured."""


class Fill(NamedTuple):
    """What lies under a frame's holes, over the `box` that holds them all."""

    box: tuple[slice, slice]
    picture: np.ndarray  # y, x, 3
    known: np.ndarray  # y, x: whether any reference frame shows it
    disagreement: np.ndarray  # y, x: of the earlier frames with the later, in luma


class _Source(NamedTuple):
    frame: np.ndarray
    field: np.ndarray
    weight: np.ndarray
    """At each pixel, one over its distance in frames, or 0 where another frame serves."""
    aligned: np.ndarray


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """A bool mask, dilated by a square."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2)).view(bool)


def spread_into(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`(y, x, channel)` with what is not `known` interpolated smoothly, by a push-pull pyramid."""
    weight = cv2.merge([known.astype(np.float32)] * image.shape[2]).reshape(image.shape)

    def pulled(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if max(total.shape[:2]) <= 2:
            return np.ones_like(total) * total.sum((0, 1)) / (weight.sum((0, 1)) + 1e-9)
        coarse = pulled(*(np.atleast_3d(cv2.pyrDown(x)) for x in (total, weight)))
        return total + (1 - weight) * np.atleast_3d(cv2.resize(coarse, total.shape[1::-1]))

    return pulled(image * weight, weight)


def _small_luma(frame: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(luma(frame), like.shape[::-1], interpolation=cv2.INTER_AREA)


def _bridged(field: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    camera = camera_flow(field, ~unknown)
    return camera + spread_into(field - camera, ~unknown)


def _flow_across(
    own: np.ndarray, other: np.ndarray, holes: np.ndarray, other_holes: np.ndarray
) -> np.ndarray:
    """Flow that ignores the holes of both lumas. A rough one patches them for a second."""
    rough = camera_flow(flow(own, other), ~grown(holes | other_holes, 4))
    other = np.where(other_holes, warp(own, -rough, extend=True), other)
    own = np.where(holes, warp(other, rough, extend=True), own)
    hidden = holes | (warp(other_holes.view(np.uint8), rough) > 0)
    return _bridged(flow(own, other), grown(hidden, 3))


def _sources(own: np.ndarray, holes: np.ndarray, references: Iterable[Holed]) -> Iterator[_Source]:
    """For each pixel in and around the holes, the nearest of the `references` that shows it."""
    wanted = grown(holes, 4)
    for distance, (frame, other_holes) in enumerate(references, 1):
        other = _small_luma(frame, own)
        field = _flow_across(own, other, holes, other_holes)
        whole = warp(other_holes.view(np.uint8), field, extend=True) == 0
        # What has left the picture is guessed from its edge, unless the other side shows it.
        weight = (wanted & whole) * (in_view(field) + 1e-3) / np.float32(distance)
        yield _Source(frame, field, weight, warp(other, field, extend=True))
        wanted = wanted & ~whole
        if not (wanted & holes).any():
            return


def _meeting(own: np.ndarray, sides: Sequence[list[_Source]]) -> list[list[_Source]]:
    """The two sides' sources, moved so that what travels within a hole meets part way."""
    totals = [np.sum([source.weight for source in side], 0) for side in sides]
    before, after = (
        np.where(total > 0, sum(s.weight * s.aligned for s in side) / (total + 1e-9), own)
        for side, total in zip(sides, totals, strict=True)
    )
    apart = flow(before, after) * (np.minimum(*totals) > 0.1)[..., None]
    share = (totals[1] / (totals[0] + totals[1] + 1e-9))[..., None]
    return [
        [source._replace(field=source.field + shift) for source in side]
        for side, shift in zip(sides, (-share * apart, (1 - share) * apart), strict=True)
    ]


def _enlarger(
    holes: np.ndarray, size: tuple[int, ...]
) -> tuple[tuple[slice, slice], Callable[[np.ndarray], np.ndarray]]:
    """The box around the holes at full size, and a function that enlarges that part of an image."""
    scale = np.divide(size[1::-1], holes.shape[::-1])
    corner, extent = np.reshape(cv2.boundingRect(grown(holes, 4).view(np.uint8)), (2, 2))
    (left, top), (right, bottom) = np.rint([corner * scale, (corner + extent) * scale]).astype(int)
    pose = np.column_stack([np.diag(1 / scale), np.add((left, top), 0.5) / scale - 0.5])
    flags, across = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (right - left, bottom - top)
    return np.s_[top:bottom, left:right], lambda image: cv2.warpAffine(
        image, pose, across, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def fill_holes(own: Holed, before: Iterable[Holed], after: Iterable[Holed]) -> Fill:
    """The fill of a frame's holes from those `before` and `after` it, which come nearest first."""
    frame, holes = own
    grey = _small_luma(frame, holes)
    sides = [side for each in (before, after) if (side := list(_sources(grey, holes, each)))]
    if len(sides) == 2:
        sides = _meeting(grey, sides)
    box, enlarge = _enlarger(holes, frame.shape)
    scale, corner = np.divide(frame.shape[1::-1], holes.shape[::-1]), (box[1].start, box[0].start)
    pose = np.column_stack([np.diag(scale), corner])
    sums, totals = (
        np.zeros((2, *frame[box].shape), "f4"),
        np.zeros((2, *frame[box].shape[:2]), "f4"),
    )
    for side, picture, total in zip(sides, sums, totals, strict=False):
        for source in side:
            weight, field = enlarge(source.weight), cv2.transform(enlarge(source.field), pose)
            picture += weight[..., None] * warp(source.frame, field, extend=True, cubic=True)
            total += weight
    earlier, later = (
        luma(picture) / (total + 1e-9) for picture, total in zip(sums, totals, strict=True)
    )
    known = totals.sum(0) > 0
    picture = sums.sum(0) / (totals.sum(0) + 1e-9)[..., None]
    around = known & (enlarge(holes.astype(np.float32)) == 0)
    picture += _tone_shift(frame[box] - picture, around, 2 * round(scale[0]))
    return Fill(box, picture, known, np.abs(earlier - later) * (totals.min(0) > 0.1))


def _tone_shift(difference: np.ndarray, around: np.ndarray, step: int) -> np.ndarray:
    """The smooth part of a frame's difference from its fill, carried in from `around` the holes."""
    samples = difference[::step, ::step].clip(-_MOST_TONE_SHIFT, _MOST_TONE_SHIFT)
    smooth = cv2.blur(spread_into(samples, around[::step, ::step]), (7, 7))
    return cv2.resize(smooth, difference.shape[1::-1])
