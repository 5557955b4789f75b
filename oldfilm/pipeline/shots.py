"""Divide a reel into shots."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging import cuts
from oldfilm.imaging.colour import luma, thumbnail
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.places import Place, local
from oldfilm.pipeline.progress import bar, log
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Shot
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def _detect(frames: Iterable[np.ndarray], picture: Picture, count: int | None) -> list[range]:
    return cuts.find_shots(luma(thumbnail(f, picture, 320)) for f in bar("shots", count, frames))


def find_shots(scan: Place) -> list[Shot]:
    """The shots of a video or a frame sequence."""
    opened = media.open_scan(local(scan))
    found = _detect(opened.frames(), opened.info.picture, opened.expected_frames)
    return [Shot(start=frames.start, stop=frames.stop) for frames in found]


def mark_cuts(reel: Reel) -> None:
    """Find the cuts of an ingested reel, once."""
    manifest, known = reel.need(Manifest), reel.get(Cuts)
    if late := [shot.start for shot in manifest.recipe.shots if shot.start >= reel.length]:
        raise OldfilmError(
            f"The recipe has a shot at frame {late[0]}, but {manifest.scan} has {reel.length} "
            "frames, counted from 0: correct it, or clear it with `shots: []`."
        )
    fingerprint = reel.pixels(SCAN)
    if (known is None or known.fingerprint != fingerprint) and not manifest.info.cubes:
        frames = map(Layer(reel.store, SCAN).read, range(reel.length))
        found = _detect(frames, manifest.info.picture, reel.length)
        reel.put(Cuts(fingerprint=fingerprint, starts=tuple(shot.start for shot in found)))
        log.info("%s: found %d shot%s", reel.name, len(found), "s" * (len(found) > 1))


def shots_of(reel: Reel) -> list[Shot]:
    """The reel's shots: its cuts, and the ends of each range that its recipe names."""
    known, length = reel.get(Cuts), reel.length
    if reel.need(Manifest).info.cubes:  # Each stands alone.
        return [Shot(start=frame, stop=frame + 1) for frame in range(length)]
    chosen = [edge for shot in reel.need(Manifest).recipe.shots for edge in (shot.start, shot.stop)]
    edges = sorted(
        {min(edge, length) for edge in (0, *(known.starts if known else ()), *chosen, length)}
    )
    return [Shot(start=start, stop=stop) for start, stop in pairwise(edges)]
