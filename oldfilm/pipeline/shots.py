"""Divide a reel into shots."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging import cuts, overscan
from oldfilm.imaging.colour import luma, thumbnail
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.likeness import thumbnail_of
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.pipeline.passes import Pass, pieces_of, undone
from oldfilm.progress import bar, log
from oldfilm.reel.listed_cuts import listed_cuts
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.durable import write_whole
from oldfilm.store.files import remove
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local
from oldfilm.store.reel import Reel

_SAMPLES = 9
_THUMBNAILS = "receipts/thumbnails"


def _thumbnails(frames: Iterable[np.ndarray], picture: Picture) -> Iterator[np.ndarray]:
    return in_parallel(lambda frame: thumbnail_of(luma(thumbnail(frame, picture, 320))), frames)


def find_shots(scan: Place) -> list[Shot]:
    """The shots of a video or a frame sequence."""
    opened = media.open_scan(local(scan))
    frames = bar("shots", opened.expected_frames, opened.frames())
    found = cuts.shots_in(_thumbnails(frames, opened.info.picture))
    return [Shot(start=frames.start, stop=frames.stop) for frames in found]


def check_starts(scan: Location, recipe: Recipe, length: int) -> None:
    ranges = {name: [each.start for each in getattr(recipe, name)] for name in ("shots", "regions")}
    for name, starts in (ranges | {"add_cuts": recipe.add_cuts}).items():
        what = "region" if name == "regions" else "shot"
        if late := [start for start in starts if start >= length]:
            raise OldfilmError(
                f"The recipe has a {what} at frame {late[0]}, but {scan} has "
                f"{length} frames, counted from 0: correct it, or clear it with `{name}: []`."
            )


def check_cuts(scan: Location, recipe: Recipe, info: ScanInfo, length: int) -> list[int]:
    """Refuse cuts that do not fit a reel, and return those of its edit list."""
    check_starts(scan, recipe, length)
    return (
        listed_cuts(recipe.edl, recipe.timed(info), length) if isinstance(recipe.edl, Path) else []
    )


@dataclass(frozen=True)
class ThumbnailJob(Pass):
    """Keeps the thumbnails of a piece, until the reel's cuts have been found in them."""

    fingerprint: str

    @property
    def file(self) -> Location:
        return self.reel.folder / _THUMBNAILS / f"{self.fingerprint}.{self.piece.key}.npy"

    def is_done(self) -> bool:
        return self.file.exists()

    def run(self, device: str, tick: Callable[[], object]) -> None:
        frames = in_parallel(Layer(self.reel.store, SCAN).read, self.piece.frames)
        thumbnails, content = [], BytesIO()
        for each in _thumbnails(frames, self.picture):
            thumbnails.append(each)
            tick()
        np.save(content, thumbnails)
        self.reel.check_lease()
        write_whole(self.file, content.getvalue())


@dataclass(frozen=True)
class ShotsJob(Pass):
    """Finds the cuts of an ingested reel, and with `seeks_picture` its overscan, once."""

    fingerprint: str
    seeks_picture: bool

    @property
    def thumbnail_jobs(self) -> list[ThumbnailJob]:
        """The jobs that must come before it."""
        pieces = [] if self._known() else pieces_of([self.piece], self.picture)
        return [
            ThumbnailJob(self.reel, "thumbnails", p, self.picture, self.fingerprint) for p in pieces
        ]

    def _known(self) -> Cuts | None:
        known = self.reel.get(Cuts)
        return known if known and known.fingerprint == self.fingerprint else None

    def is_done(self) -> bool:
        known = self._known()
        return known is not None and not (self.seeks_picture and known.surround is None)

    def run(self, device: str, tick: Callable[[], object]) -> None:
        reel, layer, picture = self.reel, Layer(self.reel.store, SCAN), self.picture

        def thumbnails() -> Iterator[np.ndarray]:
            for job in self.thumbnail_jobs:
                for each in np.load(BytesIO(job.file.read_bytes())):
                    yield each
                    tick()

        if (known := self._known()) is None:
            found = cuts.shots_in(thumbnails())
            known = Cuts(fingerprint=self.fingerprint, starts=tuple(shot.start for shot in found))
            reel.put(known)
            remove(reel.folder / _THUMBNAILS, old_versions=True)
        if self.seeks_picture and known.surround is None:
            frames = _small(layer, picture, self.piece.frames)
            rectangle, surround, film = overscan.find_picture(frames, picture.width, picture.height)
            rows = [] if film is None else film.round(6).tolist()
            located = tuple(row if np.isfinite(row).all() else None for row in rows)
            area = {"picture": rectangle, "surround": surround, "film": located}
            reel.put(Cuts.model_validate(dict(known) | area))


def _small(layer: Layer, picture: Picture, numbers: Sequence[int]) -> LazyFrames:
    return LazyFrames(lambda n: thumbnail(layer.read(n), picture, overscan.SIDE), numbers)


def begin_shots(reel: Reel) -> tuple[list[int], list[Sequence[Pass]]]:
    """Check that a reel's recipe fits it. Returns its edit list's cuts, and the passes to run."""
    manifest, length = reel.need(Manifest), reel.length
    listed = check_cuts(manifest.scan, manifest.recipe, manifest.info, length)
    if manifest.info.cubes:
        return listed, []
    picture, whole = manifest.info.picture, Shot(start=0, stop=length)
    sample = np.unique(np.linspace(0, length - 1, _SAMPLES + 2)[1:-1].round().astype(int)).tolist()
    for stage in manifest.recipe.stages:
        stage.check_samples(str(manifest.scan), _small(Layer(reel.store, SCAN), picture, sample))
    is_auto = manifest.recipe.picture == "auto"
    job = ShotsJob(reel, "shots", whole, picture, reel.pixels(SCAN), is_auto)
    return listed, [undone(job.thumbnail_jobs), undone([job])]


def mark_cuts(reel: Reel, listed: Sequence[int]) -> ReelPlan:
    """Add the cuts of a reel's edit list to those that were found, which completes its plan."""
    manifest = reel.need(Manifest)
    if manifest.info.cubes:
        return ReelPlan.of(reel, manifest)
    if (known := reel.need(Cuts)).listed != tuple(listed):
        reel.put(known.model_copy(update={"listed": tuple(listed)}))
    log.info("%s: found %d shot%s", reel.name, len(known.starts), "s" * (len(known.starts) > 1))
    if listed:
        shots = len(listed) - 1, listed[0], listed[-1] - 1
        log.info("%s: its edit list gives %d shots, in frames %d-%d", reel.name, *shots)
    plan = ReelPlan.of(reel, manifest)
    for note in plan.delivered.notes:
        log.warning("note: %s: %s", reel.name, note)
    if not plan.rectangle.fills(manifest.info.picture):
        area = "{2}x{3} at {0}, {1}".format(*plan.rectangle)
        log.info("%s: treating %s, and leaving what is around it", reel.name, area)
    Layer(reel.store, SCAN).set_rectangle(plan.rectangle)
    return plan
