"""Pairs of damaged and clean sequences, made on the fly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import coarse_flow, neighbours
from oldfilm.training.contaminants import Contaminants
from oldfilm.training.defects import Template, log_uniform
from oldfilm.training.degradation import Duplication, Flicker, Grain, grey, jpeg
from oldfilm.training.footage import Footage

_ENHANCE_SHARE = 0.38

Soil = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A damaged frame, its truth, and the opacity of its dirt."""


class Example(NamedTuple):
    damaged: np.ndarray  # time, y, x, 3: 8 bits
    truth: np.ndarray
    defects: np.ndarray  # time, y, x: bool
    flows: np.ndarray  # time, 2, y / 4, x / 4, 2: to each neighbour, measured on the damaged frames
    enhance: np.ndarray  # a scalar, 0 or 1


@dataclass(frozen=True)
class Examples:
    """An endless list: example `n` depends only on `seed` and `n`, so training resumes exactly."""

    footage: Footage
    templates: list[Template]
    length: int
    side: int
    seed: int

    def __getitem__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        enhance = rng.random() < _ENHANCE_SHARE
        clean = self.footage.sequence(rng, self.length, self.side)
        coloured = rng.random() < (0.3 if enhance else 0.55)
        dirt = Contaminants(rng, self.templates, self.side, self.side)
        spotless = rng.random() < 0.08
        soil = (lambda frame: (frame, np.zeros_like(frame[..., 0]))) if spotless else dirt.soil
        triples = (_enhance_pairs if enhance else _repair_pairs)(rng, clean, soil, coloured)
        grade = _grade(rng, coloured)
        damaged, truth = (
            np.stack([cv2.convertScaleAbs(cv2.transform(t[k], grade), alpha=255) for t in triples])
            for k in (0, 1)
        )
        opacity = np.stack([triple[2] for triple in triples])
        if enhance:
            defects = opacity > 0.15
        else:
            errors = cv2.absdiff(damaged.reshape(-1, self.side, 3), truth.reshape(-1, self.side, 3))
            errors = cv2.cvtColor(errors, cv2.COLOR_RGB2GRAY).reshape(opacity.shape)
            defects = (errors > 3) & (opacity > 0.02)
        lumas = [luma(frame) / np.float32(255) for frame in damaged]
        flows = [
            [coarse_flow(frame, lumas[other]) for other in neighbours(index, self.length)]
            for index, frame in enumerate(lumas)
        ]
        return Example(damaged, truth, defects, np.array(flows), np.array(enhance, np.float32))


def _grade(rng: Generator, coloured: bool) -> np.ndarray:
    """How the film was scanned, as an affine map of RGB: grey or tinted, and often dark or flat."""
    mix = np.eye(3) if coloured else np.tile([0.299, 0.587, 0.114], (3, 1))
    if rng.random() < 0.06:
        mix = mix * rng.uniform(0.55, 1, (3, 1))
    contrast = rng.uniform(0.35, 1) if rng.random() < 0.35 else 1
    return np.column_stack([mix * contrast, np.full(3, rng.uniform(0, 0.5) * (1 - contrast))])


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
