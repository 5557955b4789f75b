"""Where a recipe's regions lie in each frame, and the frames with them applied.

A run and the review app's preview both come through here, so they give the same pixels.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import add_change, luma, move, to_rgb
from oldfilm.imaging.corrections import REACH, Mark, MarkedFrames, Restoration
from oldfilm.imaging.picture import Picture
from oldfilm.reel.area import Area
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.regions import Region
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import Correct, Restore
from oldfilm.stages.restore import REPEATS

_ALIKE = 0.02
"""The most by which a transfer's repeats differ, as a mean share of white."""


@dataclass(frozen=True)
class Corrector:
    """Corrects the frames of one shot."""

    stage: Correct
    shot: range
    read: Callable[[str, int], np.ndarray]
    """Gives a frame of a layer or of a trace."""
    layers: Mapping[str, Picture]
    """From the scan to the layer that is corrected."""
    area: Area
    transforms: Mapping[int, tuple[float, ...]]
    """Of the frames that were stabilised."""
    figures: Mapping[int, Mapping[str, float | None]]
    """Restoration's, which tell a transfer's repeats."""

    def regions_at(self, number: int) -> list[Region]:
        """The regions of a frame, and of any other that shows the same film frame."""
        before, after = (int(self.figures.get(number, {}).get(name) or 0) for name in REPEATS)
        first, last = number - before, number + after
        return [r for r in self.stage.regions if r.start <= last and first < r.frames.stop]

    def __call__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A native frame with its corrections, and their trace."""
        *_, (layer, picture) = self.layers.items()
        native = lru_cache(4)(lambda n: self.read(layer, n))
        near = range(max(number - REACH, self.shot.start), min(number + REACH + 1, self.shot.stop))
        named = (file for region in self.stage.regions for file in region.files)
        files = dict(zip(named, self.stage.pictures, strict=True))

        def mark(region: Region, frame: int) -> Mark:
            mask = region_mask(region, picture, files)
            if terms := self.transforms.get(frame):
                inside = self.area.shown(frame).slices
                mask = move(mask[..., None], terms, picture.as_mask(), inside)[..., 0]
            if not region.retouched:
                return Mark(region.action, mask > 63)
            rgb, painted = _retouching(files[region.retouched], native(region.start), picture)
            painted &= mask > 63
            # Paint suits a frame's repeat, but not a blend of it with the next.
            own, this = (native(n)[None, painted] for n in (region.start, frame))
            if (
                painted.any()
                and np.abs(to_rgb(own, picture) - to_rgb(this, picture)).mean() > _ALIKE
            ):
                painted[:] = False
            return Mark(region.action, painted, rgb)

        frames = MarkedFrames(
            native,
            near,
            picture,
            marks=lambda frame: [mark(region, frame) for region in self.regions_at(frame)],
            restoration=self._restoration,
        )
        [change] = self.stage(frames, "cpu", slice(number - near.start, number - near.start + 1))
        return add_change(native(number), change.rgb, picture), change.trace

    def _restoration(self, number: int) -> Restoration | None:
        names = list(self.layers)
        if Restore.layer not in names:
            return None
        pair = names[names.index(Restore.layer) - 1], Restore.layer
        given, restored = (to_rgb(self.read(name, number), self.layers[name]) for name in pair)
        return Restoration(given, restored, self.read(Restore.trace, number) > 0)


def region_mask(region: Region, picture: Picture, files: Mapping[Path, Path]) -> np.ndarray:
    """A region in the scan's pixels, as 0 or 255. `files` says where its own are to be found."""
    mask = np.zeros(picture.shape[:2], np.uint8)
    if region.box:
        left, top, width, height = region.box
        mask[top : top + height, left : left + width] = 255
    elif region.polygon:
        cv2.fillPoly(mask, [np.rint(region.polygon).astype(np.int32)], 255)
    elif region.mask:
        rgb, opacity, _ = read_picture(files.get(region.mask, region.mask), picture)
        mask[luma(rgb) * opacity > 0.5] = 255
    else:
        mask[:] = 255
    return mask


def read_picture(file: Path, like: Picture) -> tuple[np.ndarray, np.ndarray, Picture]:
    """A picture's RGB, opacity and coding. It must be of the reel's size."""
    opened = media.open_scan(file, alone=True)
    own = opened.info.picture
    if own.shape[:2] != like.shape[:2]:
        raise OldfilmError(
            f"{file} is {own.width}x{own.height}, and the scan's frames are {like.width}x"
            f"{like.height}: save it at their size, uncropped."
        )
    frame = next(opened.frames())
    opacity = frame[..., -1] / np.float32(own.peak) if own.alpha else np.ones((1, 1), np.float32)
    return to_rgb(frame, own), opacity, own


def _retouching(file: Path, frame: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """A retouched frame's RGB, and where it was painted.

    Only those pixels are taken, so a file of fewer bits costs the rest of the frame nothing.
    """
    rgb, opacity, own = read_picture(file, picture)
    before = to_rgb(frame, picture)
    step = max(1 / (1023 if each.floating else each.peak) for each in (own, picture))
    shown = before if own.floating else before.clip(0, 1)
    rgb = shown + opacity[..., None] * (rgb - shown)
    return rgb, np.abs(rgb - shown).max(-1) > 0.75 * step


def check_regions(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    """Refuse, before any work, a region that could correct nothing."""
    picture = info.picture
    if recipe.regions and info.cubes:
        raise OldfilmError(f"{scan} is cubes, which are not repaired: leave out `regions`.")
    for number, region in enumerate(recipe.regions):
        if region.retouched:
            read_picture(region.retouched, picture)
        if not region_mask(region, picture, {}).any():
            raise OldfilmError(
                f"Region {number}, at frame {region.start}, covers no pixel of the "
                f"{picture.width}x{picture.height} frames of {scan}: give it in the scan's "
                "pixels, or as a mask that is white on it."
            )
