"""The `fit` method for RGB.

The codebook knows how to undo each state of fading, but three numbers cannot tell a pixel's
state. That is judged for whole regions, and over several frames: by `cast` in any scene, and by
direct comparison where the scene is one that the codebook holds a good frame of.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from oldfilm.codebook import cast, states, stock
from oldfilm.codebook.averaging import averaged, blurred, filled, finite, runs
from oldfilm.codebook.density import (
    colourless,
    density_rgb,
    lightness,
    log_rgb,
    rgb_density,
    rgb_log,
    share_restored,
)
from oldfilm.codebook.distance import FARTHEST
from oldfilm.codebook.pair import RGB_SIDE, Pair
from oldfilm.codebook.registration import Landmarks, landmarks, lay_over, register, unmoved

LEVELS = 32
_ANCHOR_WIDTH = 0.1
_MATTE, _BARE_LIGHT = 5.4, 0.08
"""Densities beyond which a scan shows no film."""
_REGION, _WITNESSES = 0.06, 6.0
"""A region's radius, as a share of the frame, and how many independent cells it is worth."""
_DOUBTFUL, _CONVINCING = 0.25, 0.45
"""How much better than none a fading must explain the film in a frame, in cost for each cell."""
_WIDE = 0.2
"""The radius over which it must do so, since one coloured object can pass for fading."""
_NEAR_BLACK = 0.2
_FINEST = 0.025
_FAR_COLOUR, _FAR_CAST = 0.25, 0.05
_UNFADED = -1
"""The log odds, with no reference, below which only a good frame of the scene can show fading."""
_STILL_FADED = 27
"""The dE of fading that a result may seem to have, beyond that of the good frames."""


def terms(density: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """A quadratic, which carries over to unseen colours, and a bump at each colour in `anchors`."""
    planes = np.ascontiguousarray(density.reshape(-1, 3).T)  # Each operation runs along a plane.
    rgb, found = lightness(planes), np.empty((10 + len(anchors), planes.shape[1]), np.float32)
    found[:10] = states.quadratic(planes.T / 2 - 0.75).T
    # The squared distance from each anchor, expanded so that it is one product.
    colours = np.vstack([rgb, np.square(rgb).sum(0), np.ones_like(rgb[0])])
    ends = np.column_stack([-2 * anchors, np.ones_like(anchors[:, 0]), np.square(anchors).sum(1)])
    bumps = np.matmul(ends / (-2 * _ANCHOR_WIDTH**2), colours, out=found[10:])
    np.exp(bumps, out=bumps)
    # A scan's matte is blacker than any faded film, and must stay black.
    found *= ((_MATTE - planes.min(0)) * 2).clip(0, 1)
    return found.T.reshape(*density.shape[:-1], -1)


def colour_cells(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's number in a table of `LEVELS` cubed colours. NaN counts as 0."""
    levels = np.fmax(rgb * LEVELS, 0).clip(None, LEVELS - 1).astype(np.int32)
    return (levels[..., 0] * LEVELS + levels[..., 1]) * LEVELS + levels[..., 2]


@dataclass(frozen=True)
class RgbFit:
    """A survey is `(y, x, k + 1)` in cells: the state, and the cast that no state explains."""

    weights: Mapping[str, np.ndarray]
    pairs: Sequence[Pair]

    def survey(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        """One survey for frames that have faded alike."""
        pictures = [_thumbnail(self._shown(frame)) for frame in frames if not colourless(frame)]
        if not pictures:
            return np.zeros((1, 1, len(self.weights["modes"]) + 1), np.float32)
        cost = np.mean([self._cost(picture) for picture in pictures], axis=0)
        conviction = self._conviction(cost, pictures)
        disputed = conviction > 0 and self._seems_unfaded(pictures)
        state = conviction * (not disputed) * self._likeliest(cost)
        agreement = 0.0
        compared = [c for picture in pictures if (c := self._compare(picture)) is not None]
        if compared:
            state, agreement = self._agreeing(state, compared)
        typical = self._responses(pictures[0]).mean((0, 1))
        strength = np.sqrt(np.mean(np.square(state @ typical)))
        state = state * share_restored(strength)
        restored = [self._restored(picture, state) for picture in pictures]
        left = np.mean([*map(self._cast_left, pictures, restored)], axis=0)
        # A strong correction leaves a greater error, even where the codebook fits.
        unexplained = _foreign(left, self._own_cast(pictures[0]))
        unexplained *= self.weights["sight"][0] * (1 - agreement) / (1 + 5 * strength)
        # Where every channel nearly reaches black, the cast is more likely the scene's own.
        unexplained *= np.interp(self._shortfall(pictures).max(), [0.5, 1.5], [0.5, 1])
        # Another film's codebook can know the colours, and yet leave them plainly faded.
        faded = (stock.fading_in(map(density_rgb, restored)) - self._good_fading) * (1 - agreement)
        faded *= stock.has_faded(map(density_rgb, pictures))
        # Either judge may be right, so a strong dispute calls for review.
        dispute = 2 * conviction * disputed * (1 - agreement)
        far = np.full(state.shape[:2], max(unexplained / _FAR_CAST, faded / _STILL_FADED, dispute))
        return np.dstack([state, far]).astype(np.float32)

    def change(self, frame: np.ndarray, survey: np.ndarray) -> np.ndarray:
        """What to add to the frame: zero where it is unfaded, and at pixels that are not finite."""
        change = np.zeros(frame.shape, np.float32)
        if not survey[..., :-1].any() or colourless(frame):
            return change
        state = _enlarged(survey[..., :-1], frame)
        for rows in runs(frame.shape):
            density = rgb_density(self._shown(_planar(frame[rows])))
            lost = states.change(self._terms(density), self.weights["modes"], _planar(state[rows]))
            gain = self._coded(density + lost) - self._coded(density)
            cv2.merge(list(np.moveaxis(gain, -1, 0)), change[rows])
        change[~finite(frame)] = 0
        return change

    def distance(self, frame: np.ndarray, survey: np.ndarray) -> np.ndarray:
        distance = _enlarged(survey[..., -1] * (not colourless(frame)), frame)[..., 0]
        for rows in runs(frame.shape):
            colour = self._apart.take(colour_cells(self._shown(frame[rows])))
            distance[rows] = np.maximum(colour, distance[rows]).clip(0, FARTHEST)
        distance[~finite(frame)] = FARTHEST
        return distance

    def _shown(self, frame: np.ndarray) -> np.ndarray:
        """Display RGB, in which everything is judged."""
        levels = self.weights.get("log_levels")
        return frame if levels is None else log_rgb(frame, levels)

    def _coded(self, density: np.ndarray) -> np.ndarray:
        """The values that a frame of this density has."""
        rgb, levels = density_rgb(density), self.weights.get("log_levels")
        return (rgb if levels is None else rgb_log(rgb, levels)).clip(0, 1)

    def _terms(self, density: np.ndarray) -> np.ndarray:
        return terms(density, self.weights["anchors"])

    def _responses(self, picture: np.ndarray) -> np.ndarray:
        return states.responses(cast.cell_means(self._terms(picture)), self.weights["modes"])

    def _own_cast(self, picture: np.ndarray) -> np.ndarray:
        """The density `(3,)` that the codebook's usual fading would have taken from the picture."""
        return self.weights["candidates"].mean(0) @ self._responses(picture).mean((0, 1))

    def _cost(self, picture: np.ndarray) -> np.ndarray:
        """For each cell and candidate state, how badly it explains the picture."""
        seen = 2 * np.sqrt(self._misfits(picture) + 1)
        return self.weights["sight"] * seen + self._strangeness(picture)

    def _conviction(self, cost: np.ndarray, pictures: Sequence[np.ndarray]) -> float:
        """From 0 to 1, how sure it is that the pictures have faded at all."""
        share = float(np.mean([_is_film(picture).mean() for picture in pictures]))
        evidence = _gain(cost) / max(share, 0.5) - self._false_gain / 2
        shortfall = self._shortfall(pictures)[self._own_cast(pictures[0]).argmax()]
        evidence /= np.interp(shortfall, [0, _NEAR_BLACK], [1.5, 1])
        # Where `cast` missed the fading of the codebook's own pairs, their palettes decide.
        evidence /= self.weights["sight"][0] + 1e-3
        return float(np.interp(evidence, [_DOUBTFUL, _CONVINCING], [0, 1]))

    def _seems_unfaded(self, pictures: Sequence[np.ndarray]) -> bool:
        """With no reference. That has no say if it misses the fading of the codebook's pairs."""
        return stock.odds_of_fading(map(density_rgb, pictures)) < _UNFADED < self._faded_odds

    @cached_property
    def _faded_odds(self) -> float:
        faded = (self._shown(density_rgb(filled(pair.faded))) for pair in self.pairs[:6])
        return stock.odds_of_fading(faded)

    def _shortfall(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """Density `(3,)` short of the good stock's black, which a faded channel cannot reach."""
        film = np.concatenate([picture * _is_film(picture)[..., None] for picture in pictures])
        return self.weights["look"][5] - np.quantile(film, 0.997, axis=(0, 1))

    @cached_property
    def _false_gain(self) -> float:
        """How faded the codebook's own good frames seem. Some stocks look a little faded new."""
        good = map(self._good_frame, self.pairs[:4])
        return float(np.mean([_gain(self._cost(_thumbnail(frame))) for frame in good]))

    def _good_frame(self, pair: Pair) -> np.ndarray:
        return self._shown(density_rgb(filled(pair.good)))

    def _misfits(self, picture: np.ndarray) -> np.ndarray:
        """For each cell and candidate state, the squared distance from the cast that is seen."""
        lost, precision = cast.lost_density(picture, self.weights["look"])
        precision[cast.cell_means(picture).max(-1) < _BARE_LIGHT] = 0
        responses = self._responses(picture) @ self.weights["seeming"]
        errors = self.weights["candidates"] @ responses - lost[:, :, None]
        return (errors @ precision * errors).sum(-1)

    def _restored(self, picture: np.ndarray, state: np.ndarray) -> np.ndarray:
        field = _enlarged(state.astype(np.float32), picture)
        lost = states.change(self._terms(picture), self.weights["modes"], field)
        return rgb_density(density_rgb(picture + lost))

    @cached_property
    def _good_fading(self) -> float:
        return stock.fading_in(map(self._good_frame, self.pairs[:6]))

    def _cast_left(self, picture: np.ndarray, restored: np.ndarray) -> np.ndarray:
        """The share of each channel's density that still seems lost in the restored picture."""
        left = cast.lost_density(restored, self.weights["look"])[0]
        film = cast.cell_means(_is_film(picture))[..., None]
        return (left * film).mean((0, 1)) / (picture.mean() + 0.5)

    def _strangeness(self, picture: np.ndarray) -> np.ndarray:
        """For each cell and candidate, how unlike the codebook's colours at that strength it is."""
        sample = picture[::2, ::2]
        apart = self.weights["apart"][colour_cells(density_rgb(sample))]
        apart[~_is_film(sample)] = 0
        cells = np.divide(picture.shape[:2], cast.CELL).astype(int)
        by_strength = averaged(2 * np.tanh(apart / _FAR_COLOUR * 2), tuple(cells))
        each = (len(self.weights["odds"]) - 1) // (apart.shape[-1] - 1)
        return by_strength.repeat(each, -1)[..., each - 1 :]

    @cached_property
    def _apart(self) -> np.ndarray:
        """Each colour's distance. Greys need no codebook, so mattes and titles are never far."""
        from_grey = np.indices((LEVELS,) * 3).reshape(3, -1).std(0) * np.sqrt(3) / LEVELS
        return np.minimum(self.weights["apart"].min(1), from_grey, dtype=np.float32) / _FAR_COLOUR

    def _likeliest(self, cost: np.ndarray) -> np.ndarray:
        """Each region's expected state. States that suit the other regions gain in odds."""
        stiffness = float(self.weights["stiffness"][0])
        cost = blurred(cost, _REGION * stiffness) * _WITNESSES * stiffness
        likelihood = np.exp(cost.min(-1, keepdims=True) - cost)
        odds = prior = self.weights["odds"]
        for _ in range(4):
            belief = likelihood * odds
            belief /= belief.sum(-1, keepdims=True)
            odds = 0.8 * belief.mean((0, 1)) + 0.2 * prior
        return blurred(belief @ self.weights["candidates"], _REGION / 2)

    @cached_property
    def _scenes(self) -> list[Landmarks]:
        return [landmarks(self._good_frame(pair)) for pair in self.pairs]

    def _compare(self, picture: np.ndarray) -> tuple[np.ndarray, ...] | None:
        """In cells: responses, the density lost against a good frame, and the share compared."""
        rgb = density_rgb(picture)
        own = landmarks(rgb)
        found = [
            (registration, pair)
            for scene, pair in zip(self._scenes, self.pairs, strict=True)
            if (registration := register(scene, own))
        ]
        if not found:
            return None
        registration, pair = max(found, key=lambda each: each[0].matches)
        good = lay_over(pair.good, registration.matrix, rgb.shape, rgb.shape)
        good = rgb_density(self._shown(density_rgb(good)))
        same = unmoved(density_rgb(good), rgb)[..., None]
        share = cast.cell_means(same[..., 0])
        sums = cast.cell_means(np.where(same, np.dstack([good - picture, self._terms(picture)]), 0))
        means = sums / share.clip(1e-3)[..., None]
        return states.responses(means[..., 3:], self.weights["modes"]), means[..., :3], share

    def _agreeing(
        self, state: np.ndarray, compared: list[tuple[np.ndarray, ...]]
    ) -> tuple[np.ndarray, float]:
        """The state that brings the frames nearest their good frames, and how much then agrees."""
        response, lost, share = (np.stack(part) for part in zip(*compared, strict=True))
        typical = np.einsum("nyxkc,nyxlc,nyx->kl", response, response, share) / (share.sum() + 1e-6)
        damping = 0.02 * typical + (1e-4 * typical.trace() + 1e-9) * np.eye(len(typical))
        weight, finest = share, _FINEST * float(self.weights["stiffness"][0])
        for tolerance in 0.4, 0.25, 0.12:
            weighted = response * weight[..., None, None]
            normal, pull = (weighted @ response.mT).mean(0), (weighted @ lost[..., None]).mean(0)
            found = states.smooth_state(state, normal, pull[..., 0], damping, finest)
            errors = np.square(lost - (found[..., None, :] @ response)[..., 0, :]).sum(-1)
            weight = share / (1 + errors / tolerance**2)
        return found, float(weight.sum() / (share.sum() + 1e-6))


def _gain(cost: np.ndarray) -> float:
    """How much the best state of each region saves against none."""
    wide = blurred(cost, _WIDE)
    return float(np.mean(wide[..., 0] - wide.min(-1)))


def _is_film(density: np.ndarray) -> np.ndarray:
    return (density.min(-1) < _MATTE) & (density.max(-1) > _BARE_LIGHT)


def _foreign(left: np.ndarray, own: np.ndarray) -> float:
    """How much of a cast is neither a change of exposure nor more of the codebook's `own`."""
    left, own = left - left.mean(), own - own.mean()
    return float(np.linalg.norm(left - own * max(left @ own, 0) / (own @ own + 1e-12)))


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    """The frame's density at about `RGB_SIDE`, in whole cells."""
    scale = RGB_SIDE / max(frame.shape[:2]) / cast.CELL
    size = [cast.CELL * max(round(extent * scale), 2) for extent in frame.shape[1::-1]]
    density = np.empty(frame.shape, np.float32)
    for rows in runs(frame.shape):
        density[rows] = rgb_density(frame[rows])
    return cv2.resize(filled(density), size, interpolation=cv2.INTER_AREA)


def _planar(image: np.ndarray) -> np.ndarray:
    """The same `(y, x, channel)`, with each channel together in memory."""
    return np.moveaxis(np.moveaxis(image, -1, 0).copy(), 0, -1)


def _enlarged(cells: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.resize(cells, frame.shape[1::-1], interpolation=cv2.INTER_LINEAR))
