"""What can be trained: each task's examples, and how an attempt at them is measured."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oldfilm.errors import OldfilmError
from oldfilm.rtn.colour.dinov2 import load_extractor
from oldfilm.rtn.hub import DINOV2, model_folder
from oldfilm.training import losses
from oldfilm.training.colour_examples import LENGTH, SIDE, ColourExamples, make_pool
from oldfilm.training.defects import make_templates
from oldfilm.training.detector_examples import Samples, blotched_scene, scratched_scene
from oldfilm.training.examples import Examples
from oldfilm.training.footage import Footage
from oldfilm.training.plan import Plan
from oldfilm.training.presets import ENHANCE_SHARES

_TEMPLATES = 3000


class Task(NamedTuple):
    examples: Callable[[Plan, torch.device], tuple[Any, Any]]
    """Endless lists of those to learn from, and of those that are held out."""
    attempt: Callable[[Any, list[Tensor]], losses.Evaluation]
    kinds: tuple[str, ...]
    """What an example's last field counts, under which its score is reported."""


def _damaged(plan: Plan, device: torch.device) -> tuple[Examples, Examples]:
    footage, held_out = Footage.read(plan.footage)
    rng, fine = np.random.default_rng(plan.seed), plan.task == "refine"
    templates = make_templates(rng, _TEMPLATES, plan.outlines, plan.templates)
    kind = fine, ENHANCE_SHARES[plan.mode]
    return (
        Examples(footage, templates, plan.frames, plan.side, plan.seed + 1, *kind),
        Examples(held_out, templates, plan.frames, plan.side, 0, *kind),
    )


def _uncoloured(plan: Plan, device: torch.device) -> tuple[ColourExamples, ColourExamples]:
    if plan.side > SIDE or plan.frames > LENGTH:
        raise OldfilmError(
            f"Colourising takes up to --side {SIDE} and --frames {LENGTH}: give less."
        )
    extractor, folder = (
        load_extractor(model_folder(plan.matcher or DINOV2), device.type),
        plan.out / "matched",
    )

    def examples(footage: Footage, count: int, seed: int) -> ColourExamples:
        pool = make_pool(footage, extractor, count, seed, folder)
        return ColourExamples(pool, plan.frames, plan.side, seed)

    footage, held_out = Footage.read(plan.footage)
    count = plan.pool or 400
    return examples(footage, count, plan.seed + 1), examples(held_out, -(-count // 12), 0)


def _marked(plan: Plan, device: torch.device) -> tuple[Samples, Samples]:
    parts, rng = Footage.read(plan.footage), np.random.default_rng(plan.seed)
    templates = make_templates(rng, _TEMPLATES // 3, plan.outlines, plan.templates)
    scene = scratched_scene
    if plan.task == "blotches":
        scene, parts = blotched_scene, (parts[0].halved(), parts[1].halved())
    learned, held_out = (partial(scene, footage, templates) for footage in parts)
    # A replay mixes and repeats the samples itself, and each worker then makes scenes of its own.
    mixing = {"reuse": 6, "held": 1} if plan.replay else {"reuse": 20}
    return Samples(learned, plan.seed + 1, **mixing), Samples(held_out, 0, reuse=2)


TASKS = {
    "restore": Task(_damaged, losses.restoring, ("repair", "enhance")),
    "refine": Task(_damaged, losses.refining, ("repair", "enhance")),
    "blotches": Task(_marked, losses.finding_blotches, ("blotches",)),
    "scratches": Task(_marked, losses.finding_scratches, ("scratches",)),
    "colourise": Task(_uncoloured, losses.colouring, ("colourise",)),
}
