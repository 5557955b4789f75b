"""Colourising of a shot, from choosing its key frames to painting each frame."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from oldfilm.imaging.chroma import along_edges, is_full_colour, painted
from oldfilm.imaging.colour import luma
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.rtn import COLOUR_WEIGHTS, weights
from oldfilm.rtn.colour import colouring
from oldfilm.rtn.colour.dinov2 import fitted, load_extractor, patches_for
from oldfilm.rtn.colour.key_frames import KeyFrame, fitting, nearest
from oldfilm.rtn.colour.matching import Coloured, carried, fused
from oldfilm.rtn.pyramid import Scale

_KEYS_AT_ONCE = 3


def colourise_shot(
    frames: Sequence[np.ndarray],
    key_frames: Mapping[Path, str],
    matcher: Path,
    device: str,
    *,
    must_fit: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray, list[Path]]]:
    """Each frame's change in RGB, its 8-bit certainty, and the keys that have been used so far.

    `key_frames` has each file's hash.
    """
    length, (height, width) = len(frames), frames[0].shape[:2]
    extractor, patches = load_extractor(matcher, device), patches_for(height, width)
    greys = LazyFrames(lambda number: fitted(luma(frames[number]), patches), range(length))
    keys = [KeyFrame(extractor, key, digest, patches) for key, digest in key_frames.items()]
    views = {number: extractor.view(greys[number]) for number in colouring.sample_anchors(length)}
    if must_fit:
        keys = [] if is_full_colour(frames[length // 2]) else fitting(keys, [*views.values()])
    if not keys:
        yield from ((np.zeros_like(f), np.zeros(f.shape[:2], np.uint8), []) for f in frames)
        return

    used: dict[Path, None] = {}

    def match(number: int) -> Coloured:
        view = views.pop(number, None) or extractor.view(greys[number])
        near = nearest(keys, view, _KEYS_AT_ONCE)
        used.update(dict.fromkeys(each.path for each in near))
        opinions = (carried(key, view) for key in (*(n.key for n in near), near[0].mirrored))
        return Coloured(view, fused(*opinions))

    network = weights.ready(COLOUR_WEIGHTS, "", device, lab=True)
    scale = Scale(*(side // 2 for side in views[0].grey.shape))
    colours = colouring.refined(network, colouring.coarse_frames(greys, match), length, scale)
    for frame, (chroma, certainty) in zip(frames, colours, strict=True):
        grey = luma(frame)
        trace = cv2.convertScaleAbs(cv2.resize(certainty, (width, height)), alpha=254, beta=1)
        yield painted(grey, along_edges(chroma, grey)) - frame, trace, [*used]
