"""The few frames that the review page shows, read from the store and made ready for a screen."""

from contextlib import suppress

import cv2
import numpy as np

from oldfilm.imaging.colour import shrink
from oldfilm.imaging.display import preview
from oldfilm.imaging.metrics import colour_map, delta_e
from oldfilm.pipeline.jobs import Step
from oldfilm.reel.tiles import SCAN_CUBE, UNFADED_CUBE, unfaded_bands
from oldfilm.report.content import Spectrum, View
from oldfilm.report.page import COLOUR_MAP_TOP
from oldfilm.report.pictures import eight_bit, jpegs, marks
from oldfilm.schemas.manifest import SCAN, Manifest
from oldfilm.stages.restore import Restore
from oldfilm.stages.unfade import Unfade
from oldfilm.store.layer import FrameLost, Layer
from oldfilm.store.reel import Reel

_LARGEST, _CLOSEUP, _THUMBNAIL = 1280, 240, 160
_AMPLE = 100_000
"""Bytes for a view from which it has every layer, a close-up and spectra."""
_MOST_BANDS = 120


class Frames:
    """Views of the scan and of the layers that `steps` made."""

    def __init__(self, reel: Reel, manifest: Manifest, steps: list[Step]) -> None:
        self.manifest, picture = manifest, manifest.info.picture
        self.pictures = {SCAN: picture} | {step.layer: step.picture(picture) for step in steps}
        self.faded = next((step.source for step in steps if step.kind is Unfade), None)
        names = [*self.pictures, *([Restore.trace] if Restore.layer in self.pictures else [])]
        self.bands: dict[str, np.ndarray] = {}
        if manifest.info.cubes and self.faded:
            given = np.array(manifest.info.cubes.wavelengths)
            self.bands = {SCAN_CUBE: given, UNFADED_CUBE: unfaded_bands(manifest)}
        self.layers: dict[str, Layer] = {}
        for name in (*names, *self.bands):
            with suppress(OSError, ValueError):  # A held reel may lack a whole layer.
                self.layers[name] = Layer(reel.store, name)

    def _read(self, layer: str, number: int, rows: slice = slice(None)) -> np.ndarray | None:
        with suppress(FrameLost):
            return self.layers[layer].read(number, rows) if layer in self.layers else None
        return None

    def _shown(self, frame: np.ndarray, layer: str, side: int) -> np.ndarray:
        return preview(frame, self.pictures[layer], side)

    def fill(self, view: View, room: int) -> None:
        """Give a view its pictures, in about `room` bytes."""
        number, ample, names = view["frame"], room >= _AMPLE, list(self.pictures)
        side = int(np.clip(2.4 * np.sqrt(max(room, 0)), 64, _LARGEST))
        compared = names if ample else list(dict.fromkeys([names[0], names[-1]]))
        mapped = [self.faded, Unfade.layer] if self.faded else []
        read = {name: self._read(name, number) for name in {*compared, *mapped}}
        frames = {name: frame for name, frame in read.items() if frame is not None}
        shown = {name: self._shown(frame, name, side) for name, frame in frames.items()}
        view["layers"] = [name for name in compared if name in frames]
        view["lost"] = [name for name in compared if name not in frames]

        if (mask := self._read(Restore.trace, number)) is not None:
            view["repaired"] = cv2.countNonZero(mask)
            if view["repaired"]:
                view["marks"] = marks(mask, side)
                if side > 2 * _THUMBNAIL:
                    view["bold_marks"] = marks(mask, _THUMBNAIL)
                room -= len(view["marks"]) + len(view.get("bold_marks", ""))
                if ample and {SCAN, Restore.layer} <= set(frames):
                    room -= self._add_closeup(view, frames, mask, room // 5)
        if mapped and set(mapped) <= set(shown):
            distance = delta_e(*(shrink(shown[name], side // 2) for name in mapped))
            [view["colour_map"]] = jpegs([colour_map(distance, COLOUR_MAP_TOP)], room // 5)
            view["colour_change"] = round(float(distance.mean()), 1)
            room -= len(view["colour_map"])
            if ample and self.bands:
                view["spectra"] = self._spectra(number, distance)
                room -= len(str(view["spectra"]))
        view["pictures"] = jpegs([eight_bit(shown[name]) for name in view["layers"]], room)

    def _add_closeup(
        self, view: View, frames: dict[str, np.ndarray], mask: np.ndarray, room: int
    ) -> int:
        """Where repairs are densest, at the scan's own size. Returns the bytes that it took."""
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
            for name in (SCAN, Restore.layer)
        ]
        view["closeup"] = jpegs([eight_bit(crop) for crop in crops], room)
        view["closeup_box"] = [left / width, top / height, across / width, down / height]
        return sum(map(len, view["closeup"]))

    def _spectra(self, number: int, distance: np.ndarray) -> list[Spectrum]:
        """At places of great, middling and small change. Only the rows around them are read."""
        picture, order, spectra = self.pictures[SCAN], distance.argsort(axis=None), []
        for share in (0.98, 0.5, 0.05):
            row, column = divmod(int(order[int(share * order.size)]), distance.shape[1])
            y, x = (row + 0.5) / distance.shape[0], (column + 0.5) / distance.shape[1]
            top, left = int(y * picture.height), int(x * picture.width)
            curves = []
            for layer, bands in self.bands.items():
                rows = self._read(layer, number, slice(max(top - 1, 0), top + 2))
                if rows is None:
                    return []
                values = np.median(rows[:, max(left - 1, 0) : left + 2], axis=(0, 1))
                kept = [n for n in bands.argsort() if np.isfinite(values[n])]
                kept = kept[:: len(kept) // _MOST_BANDS + 1]
                curves.append(np.array([bands[kept], values[kept]], float).round(4).tolist())
            spectra.append(Spectrum(x=x, y=y, before=curves[0], after=curves[1]))
        return spectra
