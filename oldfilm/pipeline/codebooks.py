"""Build a codebook from files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from oldfilm import codebook, media
from oldfilm.codebook import Capture, Codebook
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import luma, to_rgb
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.media.cube_scan import CubeScan
from oldfilm.pipeline.drafts import drafting
from oldfilm.pipeline.opening import AnyScan, encoding, open_any
from oldfilm.pipeline.places import Place, local
from oldfilm.pipeline.progress import bar, log
from oldfilm.schemas.recipe import CubeSettings, Recipe
from oldfilm.store.layer import Layer


def build_codebook(
    book: Place,
    pairs: Sequence[tuple[Place, Place]],
    *,
    masks: Sequence[Place] = (),
    extend: Place | None = None,
    compact: int | None = None,
    stride: int | None = None,
    cubes: CubeSettings | None = None,
) -> Path:
    """Write `book`, which must not exist, and a picture of its overlays as `book`.png.

    Each pair is a good and a faded frame, cube or reel. `masks` has a picture for each pair, white
    where its faded frame is to be left out. `extend` names a codebook to start from, and `compact`
    the count of centroids to end with.
    """
    if masks and len(masks) != len(pairs):
        raise OldfilmError(f"There are {len(pairs)} pairs and {len(masks)} masks: give one each.")
    target, settings = local(book), cubes or CubeSettings()
    earlier = Codebook.load(local(extend)) if extend else None
    scans = [
        [open_any(local(place), Recipe(cubes=settings), alone=True) for place in pair]
        for pair in pairs
    ]
    with drafting(target, *(scan.path for pair in scans for scan in pair)) as draft:
        frames = (
            (*captures, _mask(local(masks[number])) if masks else None)
            for number, (good, faded) in enumerate(scans)
            for captures in _matched(good, faded, draft.with_name(f".pair{number}"))
        )
        if earlier is None:
            built = codebook.build(frames, stride)
        else:
            built = codebook.extend(earlier, frames, stride) if scans else earlier
        built = built if compact is None else codebook.compact(built, compact)
        built.save(draft)
        overlay = cv2.imencode(".png", built.picture()[..., ::-1])[1]
        draft.with_name(f"{draft.name}.png").write_bytes(overlay.data)
    for source in built.sources:
        log.info("%s on %s: registered to %.2f pixels", source.good, source.faded, source.error)
    return target


def _mask(path: Path) -> np.ndarray:
    scan = media.open_scan(path, alone=True)
    return luma(to_rgb(next(scan.frames()), scan.info.picture)) > 0.5


def _matched(good: AnyScan, faded: AnyScan, scratch: Path) -> Iterator[tuple[Capture, Capture]]:
    reels = _spooled(good, scratch / "good"), _spooled(faded, scratch / "faded")
    single = len(reels[0]) == len(reels[1]) == 1
    for a, b in [(0, 0)] if single else codebook.match_frames(*reels):
        yield _capture(good, reels[0], a), _capture(faded, reels[1], b)


def _spooled(scan: AnyScan, store: Path) -> LazyFrames:
    """A scan's RGB frames in any order, which video does not allow by itself."""
    picture = scan.info.picture
    layer = Layer.for_pictures(store, "frames", 1, picture)
    layer.fill(bar(f"read {scan.name}", scan.expected_frames, scan.frames()))
    return LazyFrames(lambda number: to_rgb(layer.read(number), picture), range(len(layer)))


def _capture(scan: AnyScan, frames: LazyFrames, number: int) -> Capture:
    name = scan.path.name + (f" frame {number}" if len(frames) > 1 else "")
    if isinstance(scan, CubeScan):
        return Capture(name, scan.cubes[number], scan.wavelengths)
    return Capture(name, frames[number].clip(0, 1), encoding=encoding(scan.info.picture))
