"""A reel's frames and records as the app reads them: from its store, or else from its package."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import move
from oldfilm.imaging.overscan import Rectangle
from oldfilm.imaging.picture import Picture
from oldfilm.reel.area import Area
from oldfilm.reel.corrections import Corrector
from oldfilm.reel.packaged import recorded_inputs
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.queue import COLUMNS, read_table
from oldfilm.reel.state import state_of
from oldfilm.reel.timeline import Timeline
from oldfilm.review.seeking import Reader, VideoReader, sequence_reader
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Verdict
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.regions import Region
from oldfilm.stages import Correct, Restore, Stabilise
from oldfilm.stages.correct import repairs_in_force
from oldfilm.stages.protocol import TERM_COLUMNS
from oldfilm.stages.restore import REPEATS
from oldfilm.store.files import names_in
from oldfilm.store.layer import FrameLost, Layer
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions

_COLUMNS = {*COLUMNS, *TERM_COLUMNS, *REPEATS, "difference", "moved"}
_MASKED = Restore, Correct


@dataclass(frozen=True)
class Footage:
    timeline: Timeline
    area: Area
    recipe: Recipe
    verdicts: Sequence[Verdict]
    layers: dict[str, Picture]
    """Those that can be shown, in their order. A package has only its result, and maybe a scan."""
    read: Callable[[str, int], np.ndarray]
    """Gives a frame of a layer or of a trace. Raises FrameLost."""
    tables: Callable[[str], Location]
    notes: Callable[[Shot], list[str]]
    """What the stages found in a shot."""
    package: Location | None = None
    """Given if the frames come from there."""

    @property
    def result(self) -> str:
        return list(self.layers)[-1]

    @cached_property
    def made(self) -> list[str]:
        return [verdict.layer for verdict in self.verdicts[1:]]

    @cached_property
    def table(self) -> Callable[[str], pd.DataFrame]:
        """The measurements of a layer, which are empty if it was not made."""

        def read(layer: str) -> pd.DataFrame:
            made = layer in self.made
            return read_table(self.tables(layer), _COLUMNS.__contains__) if made else pd.DataFrame()

        return cache(read)

    def terms(self, number: int) -> tuple[float, ...]:
        """How stabilising moved a frame, if it did."""
        table = self.table(Stabilise.layer)
        if "moved" not in table or number not in table.index or not table.moved[number] > 0:
            return ()
        return tuple(table.loc[number, list(TERM_COLUMNS)].tolist())

    def repairs(self, number: int, corrections: np.ndarray | None = None) -> np.ndarray:
        """The mask of a frame's replaced pixels, under its own corrections or under others."""
        blank = np.zeros(self.area.picture.shape[:2], np.uint8)
        defects, own = (
            self.read(k.trace, number) if k.layer in self.made else blank for k in _MASKED
        )
        if corrections is not None:
            own = np.where(corrections > 0, corrections, own) if self.package else corrections
        return repairs_in_force(defects, own)

    def corrector(self, number: int, added: Sequence[Region], withdrawn: set[int]) -> Corrector:
        """What would correct a frame, with these regions added and those withdrawn.

        A package's frames have its corrections in them, and lack the layers before.
        """
        shot, read = self.timeline.shot_at(number).frames, self.read
        layers = {name: picture for name, picture in self.layers.items() if name != Correct.layer}
        standing = [r for n, r in enumerate(self.recipe.regions) if n not in withdrawn]
        if self.package:
            standing, layers = [], dict(self.layers)
            if SCAN in layers and Restore.layer in self.made:
                layers = {SCAN: layers[SCAN], Restore.layer: layers[self.result]}
                read = self._as_restoration
        near = range(max(number - 12, shot.start), min(number + 13, shot.stop))
        stage = Correct((*standing, *added)).during(near) or Correct()
        repeats = self.table(Restore.layer).reindex(index=near, columns=REPEATS).fillna(0)
        figures: Any = repeats.to_dict("index")
        moves = {frame: self.terms(frame) for frame in near}
        return Corrector(stage, shot, read, layers, self.area, moves, figures)

    def _as_restoration(self, layer: str, number: int) -> np.ndarray:
        frame = self.read(self.result if layer == Restore.layer else layer, number)
        if layer != SCAN:
            return frame
        return move(frame, self.terms(number), self.layers[SCAN], self.area.shown(number).slices)


def footage_of(reel: Reel, archive: Location | None) -> Footage | None:
    """None for a reel that has no frames yet."""
    manifest, state = reel.get(Manifest), state_of(reel)
    if manifest and reel.length:
        return _stored(ReelPlan.of(reel, manifest))
    known = manifest or state
    destination = known.destination if known else archive
    versions = ArchiveVersions(destination / reel.name) if destination else None
    if not versions or not (record := versions.last_record()):
        return None
    footage = _packaged(versions.package(record.version), record, known.scan if known else None)
    return replace(footage, recipe=manifest.recipe) if manifest else footage


def _stored(plan: ReelPlan) -> Footage:
    reel = plan.reel
    judged = takewhile(bool, (reel.get(Verdict, layer) for layer in plan.layers))
    verdicts = list(filter(None, judged))
    steps = plan.steps[: max(len(verdicts) - 1, 0)]
    vouching = {step.kind.trace: step.layer for step in steps}
    opened = cache(lambda name: Layer(reel.store, name, read_only=True))
    pieces = cache(reel.receipted)

    @cache
    def finished(layer: str) -> np.ndarray:
        frames = np.zeros(plan.length, bool)
        for piece in pieces(layer):
            frames[piece.start : piece.stop] = True
        return frames

    def read(name: str, number: int) -> np.ndarray:
        with suppress(FileNotFoundError):
            if finished(layer := vouching.get(name, name))[number]:
                return opened(name).read(number)
        raise FrameLost(f"Frame {number} of the {layer} layer has not been made.")

    def notes(shot: Shot) -> list[str]:
        own = ((s.layer, p) for s in steps for p in pieces(s.layer) if p.start in shot.frames)
        receipts = filter(None, (reel.get(Receipt, *each) for each in own))
        return list(dict.fromkeys(note for receipt in receipts for note in receipt.notes))

    layers = {SCAN: plan.info.picture} | {step.layer: step.made for step in steps}
    return Footage(plan.timeline, plan.area, plan.recipe, verdicts, layers, read, reel.table, notes)


def _packaged(package: Location, record: Provenance, scan: Location | None) -> Footage:
    data, info, result = package / "data", record.info, record.verdicts[-1].layer
    picture, mask = info.picture, info.picture.as_mask()
    name = package.parent.name
    readers: dict[str, Reader] = {}
    if info.cubes:
        stems = (Path(cube).name for cube in info.cubes.names)
        readers[result] = sequence_reader([data / "cubes" / f"{stem}.png" for stem in stems])
    elif picture.floating:
        files = _in_order(names_in(data / "exr"))
        readers[result] = sequence_reader([data / "exr" / file for file in files])
    elif info.fps:
        readers[result] = VideoReader(data / f"{name}.mkv", picture, info.fps)
    for trace in (kind.trace for kind in _MASKED if info.fps):
        video = VideoReader(data / f"{name}.{trace}.mkv", mask, info.fps or Fraction(1))
        readers[trace] = lambda number, video=video: video(number)[..., 0]  # type: ignore[misc]
    layers = {result: picture}
    if result != SCAN and (found := _scan_reader(scan, record)):
        readers[SCAN], layers = found[0], {SCAN: found[1]} | layers

    def notes(shot: Shot) -> list[str]:
        events = (event for event in record.events if event.shot.start in shot.frames)
        return list(dict.fromkeys(note for event in events for note in event.notes))

    return Footage(
        Timeline(record.shots, info),
        Area(picture, Rectangle(*(record.picture or (0, 0, picture.width, picture.height)))),
        recorded_inputs(package, record, scan or package).recipe,
        record.verdicts,
        layers,
        lambda layer, number: readers[layer](number),
        lambda layer: data / "measurements" / f"{layer}.csv",
        notes,
        package,
    )


def _in_order(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (len(name), name))


def _scan_reader(scan: Location | None, record: Provenance) -> tuple[Reader, Picture] | None:
    """The scan's own frames, if it still lies on a disk, with the files' sizes as they were."""
    if not isinstance(scan, Path) or record.info.cubes:
        return None
    with suppress(OldfilmError, OSError):
        opened = media.open_scan(scan, allow_gaps=True)
        info = Recipe(transfer=record.recipe.get("transfer")).reading(opened.info)
        if [f.stat().st_size for f in opened.files] == [f.size for f in record.source.files]:
            if info.kind == "sequence":
                return sequence_reader(opened.files), info.picture
            if rate := info.fps or record.info.fps:
                return VideoReader(scan, info.picture, rate), info.picture
    return None
