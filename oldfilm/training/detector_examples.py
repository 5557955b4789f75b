"""Examples for the blotch and scratch detectors: single frames' cues, with their answers."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.imaging.colour import luma
from oldfilm.imaging.filling import grown
from oldfilm.imaging.motion import neighbours
from oldfilm.rtn import scratch_cues
from oldfilm.rtn.blotch_cues import blotch_cues
from oldfilm.training.contaminants import Contaminants
from oldfilm.training.decoys import add_ball, add_joinery
from oldfilm.training.defects import Template, log_uniform
from oldfilm.training.degradation import Grain, jpeg
from oldfilm.training.examples import neighbour_flows, scanner
from oldfilm.training.fine_scratches import fine_scratches
from oldfilm.training.footage import Footage, add_weave
from oldfilm.training.large_marks import add_large_marks

Sample = tuple[np.ndarray, ...]
"""Images `(channel, y, x)` of one size: the cues, then what the loss needs."""

_THUMBNAIL_SIDE, _SCRATCHED_SIDE = 88, 288
_CROP_WIDTH = 144


class Samples:
    """An endless list, in which sample `n` depends only on `seed` and `n`.

    A scene costs more to make than to learn from. So each gives about `reuse` samples, mirrored and
    cropped at random, among those of the `held` scenes that were made just before it.
    """

    def __init__(
        self, scene: Callable[[Generator], list[Sample]], seed: int, reuse: int, held: int = 250
    ) -> None:
        self.seed, self.reuse, self.held = seed, reuse, held
        self.scene = lru_cache(2 * held)(
            lambda number: [
                tuple(image.astype(np.float16) for image in sample)
                for sample in scene(np.random.default_rng([seed, number]))
            ]
        )

    def __getitem__(self, number: int) -> Sample:
        rng = np.random.default_rng([self.seed, number, 1])
        scene = self.scene(number // self.reuse + int(rng.integers(self.held)))
        sample = scene[rng.integers(len(scene))]
        left = rng.integers(max(sample[0].shape[2] - _CROP_WIDTH, 0) + 1)
        rows = slice(None, None, rng.choice([-1, 1]))
        crops = (image[:, rows, left : left + _CROP_WIDTH] for image in sample)
        return *map(np.ascontiguousarray, crops), np.array(0)


def _flickering(rng: Generator, frames: list[np.ndarray]) -> list[np.ndarray]:
    """With what deflickering leaves, which on real film is mottled."""
    depth, cells = log_uniform(rng, 0.002, 0.05), int(rng.integers(2, 8))
    gains = rng.normal(1, depth, (len(frames), cells, cells)).astype(np.float32)
    return [
        frame * cv2.resize(gain, frame.shape[:2], interpolation=cv2.INTER_CUBIC)[..., None]
        for frame, gain in zip(frames, gains, strict=True)
    ]


def _busy_shot(footage: Footage, rng: Generator, length: int) -> list[np.ndarray]:
    """Thumbnails with more than their share of what is brief and is no damage."""

    def shot() -> list[np.ndarray]:
        return footage.sequence(rng, length, _THUMBNAIL_SIDE, log_uniform(rng, 0.48, 0.8))

    frames = shot()
    if length > 8 and rng.random() < 0.06:  # A cut that was not found.
        cut = rng.integers(4, length - 3)
        frames[cut:] = shot()[cut:]
    frames = [cv2.convertScaleAbs(frame.clip(0), alpha=255) for frame in frames]
    for _ in range(rng.poisson(0.6)):
        add_ball(rng, frames, largest=8)
    return [frame / np.float32(255) for frame in frames]


def blotched_scene(footage: Footage, templates: list[Template], rng: Generator) -> list[Sample]:
    """Thumbnails of `halved` footage: cues, the mask, each pixel's weight, and its error."""
    length, side = int(rng.choice([4, 7, 10, 10, 10, 10, 10])), _THUMBNAIL_SIDE
    clean = _flickering(rng, _busy_shot(footage, rng, length))
    noise = log_uniform(rng, 0.001, 0.015)
    clean = [frame + noise * rng.standard_normal((side, side, 1), np.float32) for frame in clean]
    dirt = Contaminants(rng, templates, side, side, 0.25)
    dirt.per_pixel, dirt.pinholes = 8 * dirt.per_pixel * (rng.random() < 0.4), 0
    frames, small = map(list, zip(*map(dirt.soil, clean), strict=True))
    opacity = add_large_marks(rng, frames, rng.poisson(rng.uniform(0, 1.6) * length))
    scan = scanner(rng, coloured=rng.random() < 0.5)
    frames, clean = (
        [scan(frame.clip(0, 1)) / np.float32(255) for frame in each] for each in (frames, clean)
    )
    samples: list[Sample] = []
    # Frames near the ends of so short a shot would otherwise be most of those that are learned.
    odds = np.minimum(np.minimum(np.arange(length), np.arange(length)[::-1]) + 1.5, 4) ** 2
    for index in rng.choice(length, min(length, 6), replace=False, p=odds / odds.sum()).tolist():
        mask = opacity[index] > 0.08
        error = np.abs(frames[index] - clean[index]).mean(2) * mask
        # A mark that cannot be seen need not be found, and a fill may overlap its edge a little.
        edge = grown(mask, 1)
        weight = np.where(mask, (8 * error).clip(0.1, 2), np.where(edge, 0.2, 1))
        # Small dirt is the RTN's, but to call it a blotch is hardly an error.
        weight[~mask & (small[index] > 0.1)] = 0.1
        cues = blotch_cues(dict(enumerate(frames)), index, length)
        samples.append((cues, mask[None], weight[None], error[None]))
    return samples


def _panelled_room(footage: Footage, rng: Generator, length: int) -> list[np.ndarray]:
    """A locked-off view full of upright lines, which shake and soften with the rest of the film."""
    still = [
        cv2.convertScaleAbs(footage.sequence(rng, 1, _SCRATCHED_SIDE, 1)[0].clip(0), alpha=255)
    ]
    for _ in range(rng.integers(1, 5)):
        before = still[0]
        add_joinery(rng, still)
        share = rng.uniform(0.2, 1)
        still = [cv2.addWeighted(still[0], share, before, 1 - share, 0)]
    frames = add_weave(rng, still * length) if rng.random() < 0.8 else still * length
    focus = rng.uniform(0.3, 1) * rng.lognormal(0, rng.uniform(0, 0.3), length)
    return [
        cv2.GaussianBlur(f, (0, 0), blur) / np.float32(255)
        for f, blur in zip(frames, focus, strict=True)
    ]


def _matte(rng: Generator, side: int) -> np.ndarray:
    """A matte that is 0 in a transfer's black borders, if it has any. They have no scratches."""
    inside = np.ones((side, side), np.float32)
    if rng.random() < 0.15:
        for turns in np.flatnonzero(rng.random(4) < 0.6).tolist():
            np.rot90(inside, turns)[: rng.integers(2, 40)] = 0
    return cv2.blur(inside, (3, 3))


def scratched_scene(footage: Footage, templates: list[Template], rng: Generator) -> list[Sample]:
    """Bands of frames: cues, the opacities of dark and bright scratches, and the true luma."""
    length, side = 6, _SCRATCHED_SIDE
    if rng.random() < 0.3:
        frames = _panelled_room(footage, rng, length)
    else:
        frames = footage.sequence(rng, length, side, 1, joinery=0)
    matte = _matte(rng, side)
    clean = [(luma(frame) * matte)[..., None] for frame in _flickering(rng, frames)]
    opacities = fine_scratches(rng, length, side) * (matte * (rng.random() < 0.75))
    grain, dirt = Grain(rng, coloured=False), Contaminants(rng, templates, side, side)
    dirt.scratches, dirty = [], rng.random() < 0.3
    softness = rng.uniform(0.4, 1.3) * (rng.random() < 0.3)
    quality = rng.uniform(50, 95) * (rng.random() < 0.3)
    contrast = rng.uniform(0.5, 1) if rng.random() < 0.3 else 1
    black = rng.uniform(0, 0.5) * (1 - contrast)
    lumas, levels = [], []
    for frame, (dark, bright) in zip(clean, opacities, strict=True):
        grey = cv2.GaussianBlur(frame, (0, 0), softness) if softness else frame[..., 0]
        grey = grain.expose((black + contrast * grey)[..., None])
        grey = np.ascontiguousarray((dirt.soil(grey.repeat(3, 2))[0] if dirty else grey)[..., 0])
        levels.append(scratch_cues.banded(grey))
        grey = grey * (1 - dark)
        grey += bright * (1 - grey)
        lumas.append(luma(jpeg(grey, quality)) if quality else np.rint(grey.clip(0, 1) * 255) / 255)
    flows, profiles = neighbour_flows(lumas), [*map(scratch_cues.profiles, lumas)]
    samples: list[Sample] = []
    for index, own in enumerate(lumas):
        near = sorted(range(length), key=lambda number: abs(number - index))
        around = [profiles[n] for n in near if abs(n - index) <= scratch_cues.REACH]
        others = [lumas[number] for number in neighbours(index, length)]
        cues = scratch_cues.scratch_cues(own, others, flows[index], around)
        truth = np.stack([scratch_cues.banded(opacity) for opacity in opacities[index]])
        samples.append((cues, truth, levels[index][None]))
    return samples
