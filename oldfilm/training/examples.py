"""Pairs of damaged and clean sequences, made on the fly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.motion import coarse_flow, neighbours
from oldfilm.training.contaminants import Contaminants
from oldfilm.training.defects import Template, log_uniform
from oldfilm.training.degradation import Duplication, Flicker, Grain, grey, jpeg
from oldfilm.training.footage import Footage
from oldfilm.training.presets import ENHANCE_SHARES

_ALONE_SHARE = 0.08

UNSEEN = 2
"""Marks dust that is kept from the RTN, as two or three halvings would keep it."""

Soil = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A damaged frame, its truth, and the opacity of its dirt."""


class Example(NamedTuple):
    damaged: np.ndarray  # time, y, x, 3: 8 bits
    truth: np.ndarray
    defects: np.ndarray  # time, y, x: 1 where there is dirt, and `UNSEEN` for some of the finest
    flows: np.ndarray  # time, 2, y / 4, x / 4, 2: to each neighbour, measured on the damaged frames
    alone: np.ndarray  # a scalar: 1 if each frame is to be taken as a shot of its own
    enhance: np.ndarray  # a scalar, 0 or 1


@dataclass(frozen=True)
class Examples:
    """An endless list: example `n` depends only on `seed` and `n`, so training resumes exactly."""

    footage: Footage
    templates: list[Template]
    length: int
    side: int
    seed: int
    fine: bool = False
    """For the refiner: often magnified, and with flows measured at half size."""
    enhance_share: float = ENHANCE_SHARES["both"]

    def __getitem__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        enhance = rng.random() < self.enhance_share
        zoom = log_uniform(rng, 1, 3) if self.fine and rng.random() < 0.6 else 1
        # Compressed footage is soft, and as a target it would teach the network to leave blur in.
        crisp = rng.uniform(0.55, 0.85) if enhance else 1
        clean = self.footage.sequence(rng, self.length, self.side, zoom * crisp)
        coloured = rng.random() < (0.3 if enhance else 0.55)
        dirt = Contaminants(rng, self.templates, self.side, self.side, zoom ** rng.uniform(0, 1.3))
        spotless = rng.random() < 0.08
        soil = (lambda frame: (frame, np.zeros_like(frame[..., 0]))) if spotless else dirt.soil
        triples = (_enhance_pairs if enhance else _repair_pairs)(rng, clean, soil, coloured)
        scan = scanner(rng, coloured)
        damaged, truth = (np.stack([scan(triple[k]) for triple in triples]) for k in (0, 1))
        opacity = np.stack([triple[2] for triple in triples])
        if enhance:
            defects = opacity > 0.15
        else:
            errors = cv2.absdiff(damaged.reshape(-1, self.side, 3), truth.reshape(-1, self.side, 3))
            errors = cv2.cvtColor(errors, cv2.COLOR_RGB2GRAY).reshape(opacity.shape)
            defects = (errors > 3) & (opacity > 0.02)
        defects = defects.astype(np.uint8)
        if self.fine and not spotless and rng.random() < 0.7:
            _add_fine_dust(rng, damaged, defects)
        lumas = [luma(frame) / np.float32(255) for frame in damaged]
        flows = neighbour_flows([shrink(x, self.side // 2) for x in lumas] if self.fine else lumas)
        flags = np.array([rng.random() < _ALONE_SHARE and not self.fine, enhance], np.float32)
        return Example(damaged, truth, defects, flows, *flags)


def _add_fine_dust(rng: Generator, damaged: np.ndarray, defects: np.ndarray) -> None:
    """Specks and fibres of a few pixels, which only the refiner can find."""
    side, count, bright = damaged.shape[1], log_uniform(rng, 2, 25), rng.choice([0.05, 0.5, 0.95])
    softness = log_uniform(rng, 0.3, 1)
    for frame, marks in zip(damaged, defects, strict=True):
        for tone, share in (255, bright), (0, 1 - bright):
            canvas = np.zeros((2 * side, 2 * side), np.uint8)
            for start in rng.integers(2 * side, size=(rng.poisson(count * share), 2)):
                path = start + rng.normal(0, log_uniform(rng, 0.5, 8), (3, 2)).cumsum(0)
                opacity, thickness = int(rng.integers(110, 256)), int(log_uniform(rng, 1, 7))
                cv2.polylines(canvas, [path.astype(np.int32)], False, opacity, thickness)
            alpha = cv2.GaussianBlur(shrink(canvas, side) / np.float32(255), (0, 0), softness)
            soiled = np.rint(frame + alpha[..., None] * (np.float32(tone) - frame))
            marks[np.abs(soiled - frame).max(2) > 3] = UNSEEN
            frame[:] = soiled


def neighbour_flows(lumas: list[np.ndarray]) -> np.ndarray:
    pairs = (neighbours(index, len(lumas)) for index in range(len(lumas)))
    return np.array(
        [
            [coarse_flow(own, lumas[other]) for other in pair]
            for own, pair in zip(lumas, pairs, strict=True)
        ]
    )


def scanner(rng: Generator, coloured: bool) -> Callable[[np.ndarray], np.ndarray]:
    """To 8 bits, as the film was scanned: grey or tinted, often dark or flat, and at times log."""
    mix = np.eye(3) if coloured else np.tile([0.299, 0.587, 0.114], (3, 1))
    if rng.random() < 0.06:
        mix = mix * rng.uniform(0.55, 1, (3, 1))
    contrast = rng.uniform(0.35, 1) if rng.random() < 0.3 else 1
    grade = np.column_stack([mix * contrast, np.full(3, rng.uniform(0, 0.5) * (1 - contrast))])
    tones = np.arange(256.0)
    if contrast == 1 and rng.random() < 0.15:
        density = np.log10((tones / 255) ** 2.2 + log_uniform(rng, 0.003, 0.03))
        tones = np.interp(density, density[[0, -1]], (rng.uniform(10, 40), rng.uniform(150, 220)))
    table = np.rint(tones).astype(np.uint8)
    return lambda frame: cv2.LUT(cv2.convertScaleAbs(cv2.transform(frame, grade), alpha=255), table)


def _repair_pairs(rng: Generator, clean: list, soil: Soil, coloured: bool) -> list[Triple]:
    """Only the dirt differs: softness, grain, leftover flicker and compression are all truth."""
    grain = Grain(rng, coloured)
    softness = rng.uniform(0.4, 1.8) if rng.random() < 0.3 else 0
    quality = rng.uniform(45, 95) if rng.random() < 0.3 else 0
    flicker = log_uniform(rng, 0.003, 0.05) * (rng.random() < 0.5)
    triples = []
    for frame in clean:
        if softness:
            frame = cv2.GaussianBlur(frame, (0, 0), softness)
        if flicker:
            gains = rng.normal(1, flicker, (3, 3)).astype(np.float32)
            frame = (
                frame * cv2.resize(gains, frame.shape[:2], interpolation=cv2.INTER_CUBIC)[..., None]
            )
        truth = grain.expose(frame)
        damaged, opacity = soil(truth)
        if quality:
            damaged = jpeg(damaged, quality)
            near = cv2.dilate(opacity, np.ones((3, 3))) > 0.01
            truth = np.where(near[..., None], jpeg(truth, quality), damaged)
        triples.append((damaged, truth, opacity))
    return triples


def _enhance_pairs(rng: Generator, clean: list, soil: Soil, coloured: bool) -> list[Triple]:
    """The paper's whole model, less the gain that deflickering takes out before the network."""
    grain = Grain(rng, coloured) if rng.random() < 0.3 else None
    duplication, flicker, triples = Duplication(rng, coloured), Flicker(rng), []
    for truth in clean:
        truth = truth if coloured else grey(truth)
        damaged, opacity = soil(grain.expose(truth) if grain else truth)
        damaged, gain = flicker.expose(duplication.copy(damaged))
        triples.append((damaged * float(rng.normal(1, 0.008) / gain), truth, opacity))
    return triples
