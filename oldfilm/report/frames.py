"""The few frames that the review page shows, read from the store and made ready for a screen."""

from collections.abc import Sequence

import cv2
import numpy as np

from oldfilm.imaging.colour import move, shrink
from oldfilm.imaging.display import preview
from oldfilm.imaging.metrics import colour_map, delta_e
from oldfilm.reel.dataset import dataset_of
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.tiles import CUBE_BANDS
from oldfilm.report.content import FrameView, Spectrum
from oldfilm.report.page import COLOUR_MAP_TOP
from oldfilm.report.pictures import eight_bit, jpegs, marks, upright
from oldfilm.schemas.manifest import SCAN
from oldfilm.stages import Correct, Restore
from oldfilm.stages.correct import repairs_in_force
from oldfilm.store.layer import FrameLost

_LARGEST, _CLOSEUP, _THUMBNAIL = 1280, 240, 160
_AMPLE = 100_000
"""Bytes for a view from which it has every layer, a close-up and spectra."""
_MOST_BANDS = 120


class Frames:
    """Views of the scan and of the layers that `steps` made, moved to match the last of them."""

    def __init__(self, plan: ReelPlan, steps: Sequence[Step]) -> None:
        self.dataset, self.area = dataset_of(plan), plan.area
        self.info = plan.info
        self.pictures = {SCAN: plan.info.picture} | {step.layer: step.made for step in steps}
        self.transforms = [plan.reel.transforms(step.layer) for step in steps]
        self.corrected = next((step for step in steps if step.kind.corrects_colour), None)

    def read(self, layer: str, number: int, *, trace: str = "") -> np.ndarray | None:
        """A layer's upright frame or else its trace. None if that is lost or was never made."""
        try:
            frame = self.dataset.variables[trace or layer][number].to_numpy()
        except FrameLost, KeyError:
            return None
        picture = self.pictures[layer].as_mask() if trace else self.pictures[layer]
        for later in self.transforms[list(self.pictures).index(layer) :]:
            frame = move(frame, later.get(number), picture, self.area.shown(number).slices)
        return upright(frame, self.info)

    def _shown(self, frame: np.ndarray, layer: str, side: int) -> np.ndarray:
        return preview(frame, self.pictures[layer], side)

    def fill(self, view: FrameView, budget: int) -> None:
        """Give a view its pictures, in about `budget` bytes."""
        number, ample, names = view["frame"], budget >= _AMPLE, list(self.pictures)
        side = int(np.clip(2.4 * np.sqrt(max(budget, 0)), 64, _LARGEST))
        compared = names if ample else list(dict.fromkeys([names[0], names[-1]]))
        mapped = [self.corrected.source, self.corrected.layer] if self.corrected else []
        read = {name: self.read(name, number) for name in {*compared, *mapped}}
        frames = {name: frame for name, frame in read.items() if frame is not None}
        shown = {name: self._shown(frame, name, side) for name, frame in frames.items()}
        view["layers"] = [name for name in compared if name in frames]
        view["lost"] = [name for name in compared if name not in frames]

        defects, own = (
            self.read(kind.layer, number, trace=kind.trace) if kind.layer in names else None
            for kind in (Restore, Correct)
        )
        if defects is not None or own is not None:
            both = (np.zeros((), np.uint8) if trace is None else trace for trace in (defects, own))
            mask = repairs_in_force(*both).view(np.uint8) * np.uint8(255)
            mended = Restore.layer if own is None else Correct.layer
            view["repaired"] = cv2.countNonZero(mask)
            if view["repaired"]:
                view["marks"] = marks(mask, side)
                if side > 2 * _THUMBNAIL:
                    view["bold_marks"] = marks(mask, _THUMBNAIL)
                budget -= len(view["marks"]) + len(view.get("bold_marks", ""))
                if ample and {SCAN, mended} <= set(frames):
                    budget -= self._add_closeup(
                        view, {n: frames[n] for n in (SCAN, mended)}, mask, budget // 5
                    )
        pair = [shown[name] for name in mapped if name in shown]
        if len(pair) == 2 and not np.array_equal(*pair):
            distance = delta_e(*(shrink(each, side // 2) for each in pair))
            [view["colour_map"]] = jpegs([colour_map(distance, COLOUR_MAP_TOP)], budget // 5)
            view["colour_change"] = round(float(distance.mean()), 1)
            budget -= len(view["colour_map"])
            if ample and CUBE_BANDS.keys() <= self.dataset.keys():
                view["spectra"] = self._spectra(number, distance)
                budget -= len(str(view["spectra"]))
        view["pictures"] = jpegs([eight_bit(shown[name]) for name in view["layers"]], budget)

    def _add_closeup(
        self, view: FrameView, frames: dict[str, np.ndarray], mask: np.ndarray, budget: int
    ) -> int:
        """Add the place where repairs are densest, at full size. Returns the bytes that it took."""
        height, width = mask.shape
        across = min(_CLOSEUP, max(width // 4, 1))
        down = min(across, height)
        density = cv2.boxFilter(
            mask, cv2.CV_32F, (across // 4 + 1,) * 2, borderType=cv2.BORDER_CONSTANT
        )
        x, y = cv2.minMaxLoc(density)[3]
        left = min(max(x - across // 2, 0), width - across)
        top = min(max(y - down // 2, 0), height - down)
        crops = [
            self._shown(frames[name][top : top + down, left : left + across], name, _CLOSEUP)
            for name in frames
        ]
        view["closeup"] = jpegs([eight_bit(crop) for crop in crops], budget)
        view["closeup_box"] = [left / width, top / height, across / width, down / height]
        return sum(map(len, view["closeup"]))

    def _spectra(self, number: int, distance: np.ndarray) -> list[Spectrum]:
        """Spectra at places of great, middling and small change. Only their rows are read."""
        picture, order, spectra = self.pictures[SCAN], distance.argsort(axis=None), []
        for share in (0.98, 0.5, 0.05):
            row, column = divmod(int(order[int(share * order.size)]), distance.shape[1])
            y, x = (row + 0.5) / distance.shape[0], (column + 0.5) / distance.shape[1]
            top, left = int(y * picture.height), int(x * picture.width)
            curves = []
            for layer, band in CUBE_BANDS.items():
                bands = self.dataset[band].to_numpy()
                try:
                    rows = self.dataset[layer][number, max(top - 1, 0) : top + 2].to_numpy()
                except FrameLost:
                    return []
                values = np.median(rows[:, max(left - 1, 0) : left + 2], axis=(0, 1))
                kept = [n for n in bands.argsort() if np.isfinite(values[n])]
                kept = kept[:: len(kept) // _MOST_BANDS + 1]
                curves.append(np.array([bands[kept], values[kept]], float).round(4).tolist())
            spectra.append(Spectrum(x=x, y=y, before=curves[0], after=curves[1]))
        return spectra
