"""Divide a reel into shots."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging import cuts, overscan
from oldfilm.imaging.colour import luma, thumbnail
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.progress import bar, log
from oldfilm.reel.listed_cuts import listed_cuts
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local
from oldfilm.store.reel import Reel

_SAMPLES = 9


def _detect(frames: Iterable[np.ndarray], picture: Picture, count: int | None) -> list[range]:
    greys = in_parallel(lambda frame: luma(thumbnail(frame, picture, 320)), frames)
    return cuts.find_shots(bar("shots", count, greys))


def find_shots(scan: Place) -> list[Shot]:
    """The shots of a video or a frame sequence."""
    opened = media.open_scan(local(scan))
    found = _detect(opened.frames(), opened.info.picture, opened.expected_frames)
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


def mark_cuts(reel: Reel) -> ReelPlan:
    """Find the cuts and the overscan of an ingested reel, once, which completes its plan."""
    manifest, known, length = reel.need(Manifest), reel.get(Cuts), reel.length
    listed = check_cuts(manifest.scan, manifest.recipe, manifest.info, length)
    if manifest.info.cubes:
        return ReelPlan.of(reel, manifest)
    layer, picture, fingerprint = Layer(reel.store, SCAN), manifest.info.picture, reel.pixels(SCAN)

    def small(number: int) -> np.ndarray:
        return thumbnail(layer.read(number), picture, overscan.SIDE)

    sample = np.unique(np.linspace(0, length - 1, _SAMPLES + 2)[1:-1].round().astype(int))
    for stage in manifest.recipe.stages:
        stage.check_samples(str(manifest.scan), LazyFrames(small, sample.tolist()))
    if known is None or known.fingerprint != fingerprint:
        found = _detect(in_parallel(layer.read, range(length)), picture, length)
        known = Cuts(fingerprint=fingerprint, starts=tuple(shot.start for shot in found))
        log.info("%s: found %d shot%s", reel.name, len(found), "s" * (len(found) > 1))
        reel.put(known)
    if known.listed != tuple(listed):
        reel.put(known := known.model_copy(update={"listed": tuple(listed)}))
    if listed:
        shots = len(listed) - 1, listed[0], listed[-1] - 1
        log.info("%s: its edit list gives %d shots, in frames %d-%d", reel.name, *shots)
    if known.surround is None and manifest.recipe.picture == "auto":
        frames = LazyFrames(small, range(length))
        rectangle, surround, film = overscan.find_picture(frames, picture.width, picture.height)
        rows = [] if film is None else film.round(6).tolist()
        located = tuple(row if np.isfinite(row).all() else None for row in rows)
        reel.put(
            Cuts.model_validate(
                dict(known) | {"picture": rectangle, "surround": surround, "film": located}
            )
        )
    plan = ReelPlan.of(reel, manifest)
    if not plan.rectangle.fills(picture):
        area = "{2}x{3} at {0}, {1}".format(*plan.rectangle)
        log.info("%s: treating %s, and leaving what is around it", reel.name, area)
    layer.set_rectangle(plan.rectangle)
    return plan
