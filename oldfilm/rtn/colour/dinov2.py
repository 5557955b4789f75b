"""DINOv2 features (Oquab et al., 2023), which say what each patch of a grey picture shows."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oldfilm.errors import OldfilmError
from oldfilm.rtn.layers import imagenet_scaled
from oldfilm.rtn.weights import fastest_type

PATCH = 14
_MOST_PATCHES = 1200

_DEPTHS = (1 / 6, 1), (1 / 2, 1), (1, 6)
"""Layers, as shares of the model's depth, and their weights: texture, parts, and things."""


class FrameFeatures(NamedTuple):
    grey: np.ndarray
    """Luma `(y, x)`, a whole number of patches across and down."""
    features: Tensor  # layer, patch, depth
    embedding: Tensor  # depth: of the whole picture, of unit length

    @property
    def grid(self) -> tuple[int, int]:
        return self.grey.shape[0] // PATCH, self.grey.shape[1] // PATCH


def patches_for(height: int, width: int) -> int:
    """How many patches a frame of this size is seen in."""
    return int(np.clip(1.5 * height * width / PATCH**2, 64, _MOST_PATCHES))


def fitted(image: np.ndarray, patches: int) -> np.ndarray:
    """`image` resized to about that many whole patches."""
    height, width = image.shape[:2]
    scale = np.sqrt(patches / (height * width))
    size = [PATCH * int(np.clip(round(side * scale), 4, patches // 4)) for side in (width, height)]
    filter_ = cv2.INTER_AREA if size[0] < 0.8 * width else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=filter_).clip(0, 1)


def _head_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attention on a CPU, where one head's scores fit the cache. It beats the fused kind."""
    heads = zip(query[0] * scaling, key[0], value[0], strict=True)
    return torch.stack([(q @ k.mT).softmax(-1) @ v for q, k, v in heads], 1)[None], None


class FeatureExtractor:
    def __init__(self, folder: Path, device: str) -> None:
        from transformers import AttentionInterface, Dinov2Model, logging

        AttentionInterface.register("head_by_head", _head_by_head)
        logging.disable_progress_bar()
        self.device = torch.device(device)
        try:
            loaded: Any = Dinov2Model.from_pretrained(
                folder,
                dtype=fastest_type(self.device),
                use_safetensors=True,
                output_loading_info=True,
                attn_implementation="head_by_head" if device == "cpu" else "sdpa",
            )
            model, report = loaded
            if report["missing_keys"] or model.config.patch_size != PATCH:
                raise ValueError(folder)
        except Exception as error:  # Its faults of configuration and file share no narrower class.
            raise OldfilmError(f"{folder} is not a whole DINOv2 model: give one.") from error
        self.model = model.to(self.device).eval().requires_grad_(False)

    def view(self, grey: np.ndarray) -> FrameFeatures:
        """The features of a luma that has been `fitted`."""
        pixels = torch.from_numpy(grey).to(self.device).expand(1, 3, -1, -1)
        layers = self.model(imagenet_scaled(pixels), output_hidden_states=True).hidden_states
        chosen = torch.cat([layers[round(depth * (len(layers) - 1))] for depth, _ in _DEPTHS])
        tokens = self.model.layernorm(chosen).float()
        return FrameFeatures(grey, tokens[:, 1:], F.normalize(tokens[-1, 0], dim=0))


load_extractor = lru_cache(2)(FeatureExtractor)


def similarity(view: FrameFeatures, key: FrameFeatures) -> Tensor:
    """The cosine `(view's patch, key's patch)` of what sets each apart from the key's average."""
    centre = key.features.mean(1, keepdim=True)
    weights = centre.new_tensor([weight for _, weight in _DEPTHS])[:, None, None]
    ours, theirs = (
        (F.normalize(v.features - centre, dim=2) * weights.sqrt()).transpose(0, 1).flatten(1)
        for v in (view, key)
    )
    return ours @ theirs.T / weights.sum()
