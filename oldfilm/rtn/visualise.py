"""The learned guided mask, drawn as in the paper's figure 7."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from oldfilm.errors import OldfilmError
from oldfilm.imaging.flicker import TERMS
from oldfilm.rtn import weights
from oldfilm.rtn.guided_mask import GuidedMask
from oldfilm.rtn.inference import predict
from oldfilm.rtn.pyramid import Scale
from oldfilm.rtn.restorer import Restorer


def draw_guided_mask(frames: Sequence[np.ndarray], path: Path) -> np.ndarray:
    """The middle one of a few RGB frames, beside its mask, stretched from black to white.

    The mask is light where the network takes the frame's word, and dark where it takes the past's.
    """
    network = weights.load(path).eval().requires_grad_(False)
    if not isinstance(network.onward.aggregate, GuidedMask):
        raise OldfilmError(f"{path} was trained without a guided mask: give other weights.")
    masks: list[Tensor] = []
    network.onward.aggregate.regress.register_forward_hook(lambda *call: masks.append(call[-1]))
    restorer = Restorer(network, Scale(*frames[0].shape[:2]), enhance=False)
    given = [restorer.given(frame, np.zeros(TERMS)) for frame in frames]
    list(predict(network, given, len(given)))
    frame, mask = given[len(given) // 2][..., :3], masks[len(given) // 2][0, 0].numpy()
    mask = cv2.resize((mask - mask.min()) / (np.ptp(mask) + 1e-6), frame.shape[1::-1])
    return np.rint(np.hstack([frame.clip(0, 1), np.dstack([mask] * 3)]) * 255).astype(np.uint8)
