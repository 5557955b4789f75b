"""Coarse colour from a coloured picture, by semantic similarity (section 3.3).

A patch is 14 pixels across, and holds several things. So each quarter takes its best matches,
and its pixels choose among theirs by tone and texture. Where the picture can be warped onto the
frame exactly, its own chroma is taken instead. One warp would drag colour over the edge of whatever
moves, so each thing that moves gets a warp of its own, and each pixel takes the one that fits it.

A colour is `(y / 2, x / 2, 4)`: three channels of chroma, and their uncertainty, a variance in
arbitrary units.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.chroma import along_edges, chroma_of
from oldfilm.imaging.motion import flow, warp
from oldfilm.rtn.colour.dinov2 import PATCH, FrameFeatures, similarity
from oldfilm.rtn.layers import enlarge

_CELLS = 4
"""Across a patch."""
_BAND = 2
"""Rows of patches that choose at a time. More would spill the cache, and fragment the heap."""
_CANDIDATES, _TEMPERATURE = 24, 0.035
_MOTIONS, _FEWEST_PATCHES = 4, 8
_FOR_LIKENESS, _FOR_AGREEMENT = 7, 3.5
"""How far the logarithm of uncertainty falls with a perfect match, and with a perfect warp."""


class Coloured(NamedTuple):
    view: FrameFeatures
    colour: np.ndarray


def halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def known_colour(rgb: np.ndarray) -> np.ndarray:
    return np.pad(halved(chroma_of(rgb)), ((0, 0), (0, 0), (0, 1)))


def certainty(colour: np.ndarray) -> np.ndarray:
    """The certainty of a colour `(y / 2, x / 2)`, from 0 to 1."""
    return (np.log(colour[..., 3].clip(1e-9)) / -(_FOR_LIKENESS + _FOR_AGREEMENT)).clip(0, 1)


def fused(*colours: np.ndarray) -> np.ndarray:
    """Several estimates of a colour as one. The surest counts for most."""
    weights = [1 / np.square(colour[..., 3:].clip(1e-6)) for colour in colours]
    total = np.sum(weights, 0)
    result = (
        np.sum([weight * colour for weight, colour in zip(weights, colours, strict=True)], 0)
        / total
    )
    result[..., 3:] = total**-0.5
    return result


def fit(view: FrameFeatures, key: FrameFeatures) -> float:
    """The likeness of a frame and a key, from 0 to 1, patch by patch and as a whole."""
    return float(similarity(view, key).amax(1).mean() + view.embedding @ key.embedding) / 2


def agreement(grey: np.ndarray, warped: np.ndarray, radius: float) -> np.ndarray:
    """The agreement of two lumas, from 0 to 1, judged against their local contrast."""

    def blur(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(image, (0, 0), radius)

    return np.exp(-blur(np.square(warped - grey)) / (blur(np.square(grey - blur(grey))) + 3e-4))


def carried(source: Coloured, view: FrameFeatures, risk: float = 1) -> np.ndarray:
    """`source`'s colour on another view, with `risk` times the match's uncertainty added."""
    scores = similarity(view, source.view)
    grey = _exposed_like(view, source.view, scores)
    cells, likeness = _attend(view, scores, grey, source.colour)
    colour = along_edges(cells, halved(view.grey), smooth=True)
    warped, exact = _best_warp(_leaps(view, source.view, scores), view.grey, grey, source.colour)
    colour += exact[..., None] * (warped - colour)
    likeness = cv2.resize(likeness, exact.shape[::-1])
    uncertainty = np.exp(-_FOR_LIKENESS * likeness - _FOR_AGREEMENT * exact)
    colour[..., 3] = colour[..., 3].clip(0) + risk * uncertainty
    return colour


def _exposed_like(view: FrameFeatures, key: FrameFeatures, scores: Tensor) -> np.ndarray:
    """The key's luma, as bright and as contrasty as the frame's where the two match."""
    best, place = (x.cpu().numpy() for x in scores.max(1))
    ours, theirs = (_cells(v.grey, 1).ravel() for v in (view, key))
    sure = best >= np.median(best)
    ours, theirs = ours[sure], theirs[place[sure]]
    gain = np.clip((ours.std() + 0.02) / (theirs.std() + 0.02), 0.4, 2.5)
    return gain * key.grey + np.median(ours - gain * theirs)


def _cells(image: np.ndarray, across: int = _CELLS) -> np.ndarray:
    size = [side // PATCH * across for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _describe(grey: np.ndarray) -> np.ndarray:
    """Each cell's tone, surroundings, texture and slopes, in units of what tells two apart."""
    tone = _cells(grey)
    around = cv2.GaussianBlur(tone, (0, 0), 1.5)
    detail = np.sqrt(_cells(np.square(grey - cv2.GaussianBlur(grey, (0, 0), 1.2))))
    texture = np.sqrt(cv2.GaussianBlur(detail, (0, 0), 0.8) + 1e-3)
    return np.dstack([24 * tone, 10 * around, 30 * texture, *(24 * s for s in np.gradient(around))])


def _grouped(cells: np.ndarray, across: int, device: torch.device) -> Tensor:
    """`(y, x, value)` as `(square, cell, value)`."""
    grid = torch.from_numpy(cells).to(device).unflatten(1, (-1, across)).unflatten(0, (-1, across))
    return grid.transpose(1, 2).reshape(-1, across * across, cells.shape[2])


def _attend(
    view: FrameFeatures, scores: Tensor, grey: np.ndarray, colour: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's colour, and the similarity of each quarter patch's best match."""
    (rows, columns), device, half = view.grid, scores.device, _CELLS // 2
    cells = _describe(grey)
    colour = cv2.resize(colour, cells.shape[1::-1], interpolation=cv2.INTER_AREA)
    looks, colours = (_grouped(values, _CELLS, device) for values in (cells, colour))
    lengths, grid = looks.square().sum(2), scores.view(1, rows, columns, -1).permute(0, 3, 1, 2)

    def band(top: int, asked: Tensor) -> tuple[Tensor, Tensor]:
        first = max(top - 1, 0)  # One more row on each side, for the interpolation to lean on.
        quarters = enlarge(grid[:, :, first : top + _BAND + 1], 2)[0, :, 2 * (top - first) :]
        quarters = quarters[:, : 2 * _BAND].permute(1, 2, 0).flatten(0, 1)
        best, places = quarters.topk(min(_CANDIDATES, scores.shape[1]))
        # Less the squared distance between descriptions, without the term that all share.
        bias = (best[..., None] / _TEMPERATURE - lengths[places]).flatten(1)[:, None]
        logits = torch.baddbmm(bias, asked, looks[places].flatten(1, 2).mT, alpha=2)
        return logits.softmax(2) @ colours[places].flatten(1, 2), best[:, 0]

    asked = _grouped(_describe(view.grey), half, device).split(4 * _BAND * columns)
    chosen, best = map(torch.cat, zip(*map(band, range(0, rows, _BAND), asked), strict=True))
    chosen = chosen.view(2 * rows, -1, half, half, 4).transpose(1, 2).reshape(rows * _CELLS, -1, 4)
    return chosen.cpu().numpy(), best.view(2 * rows, -1).cpu().numpy()


def _leaps(view: FrameFeatures, key: FrameFeatures, scores: Tensor) -> Iterator[np.ndarray]:
    """Rough flows from the frame to the key: patch by patch, and then of each rigid thing."""
    best = scores.argmax(1)
    left = (scores.argmax(0)[best].cpu().numpy() == np.arange(len(best))).nonzero()[0]
    start, end = (
        PATCH * np.column_stack(np.divmod(places, grid[1])[::-1]).astype("f4") + (PATCH - 1) / 2
        for places, grid in ((np.arange(len(best)), view.grid), (best.cpu().numpy(), key.grid))
    )
    steps = cv2.merge([cv2.medianBlur(step.reshape(view.grid), 3) for step in (end - start).T])
    yield cv2.resize(cv2.GaussianBlur(steps, (0, 0), 0.7), view.grey.shape[::-1])
    places = np.dstack([*np.indices(view.grey.shape, np.float32)[::-1]])
    for _ in range(_MOTIONS):
        if len(left) < 1.5 * _FEWEST_PATCHES:
            return
        motion, follow = cv2.estimateAffine2D(start[left], end[left], None, cv2.RANSAC, 12)
        if motion is None or follow.sum() < _FEWEST_PATCHES:
            return
        yield cv2.transform(places, motion) - places
        left = left[follow.ravel() == 0]


def _best_warp(
    leaps: Iterator[np.ndarray], grey: np.ndarray, other: np.ndarray, colour: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`other`'s colour along whichever flow fits each pixel of `grey`, and how well that fits."""

    def refined(leap: np.ndarray, finest: int = 1) -> tuple[np.ndarray, np.ndarray]:
        rest = flow(grey, warp(other, leap, extend=True).clip(0, 1), fine=True, finest=finest)
        field = rest + warp(leap, rest, extend=True)
        return field, halved(agreement(grey, warp(other, field), 3)) ** 1.3

    found = [*map(refined, leaps)]
    # The best of each, joined, is near enough for a search at full size.
    best = np.argmax([cv2.GaussianBlur(fit, (0, 0), 2) for _, fit in found], 0)
    joined = np.choose(best.repeat(2, 0).repeat(2, 1)[..., None], [field for field, _ in found])
    fields, fits = zip(*found, refined(joined, 0), strict=True)
    # At half size, each warp would blur the colour, and a shot's anchors pass it on many times.
    whole = cv2.resize(colour, other.shape[::-1], interpolation=cv2.INTER_CUBIC)
    weights = np.array(fits) ** 3 + 1e-9
    weights /= weights.sum(0)
    warps = (halved(warp(whole, field, extend=True)) for field in fields)
    mixed = np.sum([w[..., None] * each for w, each in zip(weights, warps, strict=True)], 0)
    return mixed, (weights * fits).sum(0)
