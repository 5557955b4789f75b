"""Divide a reel into shots."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.imaging import cuts, overscan
from oldfilm.imaging.chroma import is_full_colour
from oldfilm.imaging.colour import luma, thumbnail
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.overscan import Rectangle
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.progress import bar, log
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local
from oldfilm.store.reel import Reel


def _detect(frames: Iterable[np.ndarray], picture: Picture, count: int | None) -> list[range]:
    greys = in_parallel(lambda frame: luma(thumbnail(frame, picture, 320)), frames)
    return cuts.find_shots(bar("shots", count, greys))


def find_shots(scan: Place) -> list[Shot]:
    """The shots of a video or a frame sequence."""
    opened = media.open_scan(local(scan))
    found = _detect(opened.frames(), opened.info.picture, opened.expected_frames)
    return [Shot(start=frames.start, stop=frames.stop) for frames in found]


def check_starts(reel: Reel, recipe: Recipe, length: int) -> None:
    for name, starts in ("shots", [s.start for s in recipe.shots]), ("add_cuts", recipe.add_cuts):
        if late := [start for start in starts if start >= length]:
            raise OldfilmError(
                f"The recipe has a shot at frame {late[0]}, but {reel.need(Manifest).scan} has "
                f"{length} frames, counted from 0: correct it, or clear it with `{name}: []`."
            )


def mark_cuts(reel: Reel) -> None:
    """Find the cuts and the overscan of an ingested reel, once."""
    manifest, known = reel.need(Manifest), reel.get(Cuts)
    check_starts(reel, manifest.recipe, reel.length)
    fingerprint = reel.pixels(SCAN)
    if manifest.info.cubes:
        return
    layer, picture = Layer(reel.store, SCAN), manifest.info.picture
    sample = np.unique(np.linspace(0, reel.length - 1, overscan.SAMPLES + 2)[1:-1].round())
    thumbnails = LazyFrames(
        cache(lambda n: thumbnail(layer.read(int(n)), picture, overscan.SIDE)), sample.tolist()
    )
    if manifest.recipe.key_frames and np.mean([is_full_colour(each) for each in thumbnails]) > 0.7:
        raise OldfilmError(
            f"{manifest.scan} is already in full colour: leave out the key frames (--key off)."
        )
    if known is None or known.fingerprint != fingerprint:
        found = _detect(in_parallel(layer.read, range(reel.length)), picture, reel.length)
        known = Cuts(fingerprint=fingerprint, starts=tuple(shot.start for shot in found))
        log.info("%s: found %d shot%s", reel.name, len(found), "s" * (len(found) > 1))
    if known.picture is None:
        inside = overscan.find_picture(thumbnails, picture.width, picture.height)
        reel.put(known.model_copy(update={"picture": tuple(inside)}))
    if not (treated := rectangle_of(reel)).fills(picture):
        area = "{2}x{3} at {0}, {1}".format(*treated)
        log.info("%s: treating %s, and leaving the overscan", reel.name, area)
    layer.set_rectangle(treated)


def rectangle_of(reel: Reel) -> Rectangle:
    """The part of each frame that stages treat, drawn in to whole blocks of chroma."""
    manifest, known = reel.need(Manifest), reel.get(Cuts)
    picture, asked = manifest.info.picture, manifest.recipe.picture
    box = (known and known.picture) if asked == "auto" else asked
    if not isinstance(box, tuple) or manifest.info.cubes:
        return Rectangle(0, 0, picture.width, picture.height)

    def span(start: int, length: int, block: int, side: int) -> tuple[int, int]:
        first, stop = start + -start % block, start + length
        stop = side if stop == side else stop - stop % block
        return (first, stop - first) if stop > first else (start, length)

    left, width = span(box[0], box[2], picture.chroma_block[1], picture.width)
    top, height = span(box[1], box[3], picture.chroma_block[0], picture.height)
    return Rectangle(left, top, width, height)


def shots_of(reel: Reel) -> list[Shot]:
    """The reel's shots: its cuts as corrected, its gaps, and the ranges that its recipe names."""
    manifest, known, length = reel.need(Manifest), reel.get(Cuts), reel.length
    if manifest.info.cubes:  # Each stands alone.
        return [Shot(start=frame, stop=frame + 1) for frame in range(length)]
    recipe, gaps = manifest.recipe, (gap.at for gap in manifest.info.gaps)
    found = set(known.starts if known else ()) - set(recipe.remove_cuts)
    chosen = [edge for shot in recipe.shots for edge in (shot.start, shot.stop)]
    edges = sorted({min(e, length) for e in (0, *found, *recipe.add_cuts, *gaps, *chosen, length)})
    return [Shot(start=start, stop=stop) for start, stop in pairwise(edges)]
