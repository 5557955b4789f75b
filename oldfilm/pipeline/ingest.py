"""Stream a scan into the store, in its own code values."""

from collections.abc import Iterable, Iterator

import numpy as np

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.source import (
    checksum,
    ingest_fingerprint,
    list_in,
    open_in,
    scan_tree,
    stamp,
)
from oldfilm.progress import bar, log
from oldfilm.reel.tiles import CUBE_BANDS, SCAN_CUBE, tiles
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Source, TileReceipt
from oldfilm.store.cube_layer import cube_layer
from oldfilm.store.durable import sync
from oldfilm.store.files import copy, names_in, written_locally
from oldfilm.store.layer import Layer, opens
from oldfilm.store.reel import Reel


def ingest(reel: Reel, *, alone: bool = False) -> None:
    """Write the `scan` layer, and copy the sound and sidecars, unless that is already done.

    With `alone`, a file is read without its sequence or sidecars.
    """
    manifest = reel.need(Manifest)
    if _is_damaged(reel, manifest):
        log.warning("%s: its store cannot be opened, so the scan is ingested again", reel.name)
        reel.clear()
    if reel.length:
        return
    source = reel.need(Source)
    with scan_tree(manifest.scan) as tree:
        scan = open_in(tree, manifest.recipe, source, alone=alone)
        hashes = store_scan(reel, scan.frames(), scan.expected_frames)
        if isinstance(scan, CubeScan):
            _ingest_cubes(reel, scan)
        with written_locally(reel.sound) as file:
            has_sound = not isinstance(scan, CubeScan) and media.extract_sound(scan, file)
            sound = checksum(file).sha256 if has_sound else None
        carried = [reel.sidecars / sidecar.name for sidecar in scan.sidecars]
        for sidecar, target in zip(scan.sidecars, carried, strict=True):
            copy(sidecar, target)
    with scan_tree(manifest.scan) as tree:
        if stamp(list_in(tree, manifest.recipe, source, alone=alone), tree) != source.stamp:
            raise ScanError(
                f"{manifest.scan} changed while it was read: let its copy finish, then rerun."
            )

    sync([*carried, *[reel.sidecars] * bool(carried), *[reel.sound] * has_sound, reel.sound.parent])
    write_scan_receipt(reel, hashes, ingest_fingerprint(source, manifest), sound)


def _is_damaged(reel: Reel, manifest: Manifest) -> bool:
    """Whether the store or a layer does not open. A lost frame is for the checks to find."""
    scan = [SCAN, *([SCAN_CUBE, CUBE_BANDS[SCAN_CUBE]] if manifest.info.cubes else [])]
    needed = [reel.store, *(reel.store / name for name in scan)] if reel.length else []
    there = [reel.store, *(reel.store / name for name in names_in(reel.store))]
    return not all(map(opens, {*needed, *(p for p in there if (p / "zarr.json").exists())}))


def _ingest_cubes(reel: Reel, scan: CubeScan) -> None:
    info = scan.info
    shape = len(scan.cubes), *info.picture.shape[:2]
    layer = cube_layer(reel.store, SCAN_CUBE, shape, CUBE_BANDS[SCAN_CUBE], scan.wavelengths)
    for frame, cube in enumerate(scan.cubes):
        for tile in tiles(info, frame):
            hashes = (layer.write(frame, np.ascontiguousarray(cube[r]), r) for r in tile.strips)
            receipt = TileReceipt(fingerprint="", hashes=tuple(hashes))
            layer.sync([frame], slice(tile.top, tile.bottom))
            reel.put(receipt, SCAN_CUBE, tile)


def store_scan(reel: Reel, frames: Iterable[np.ndarray], expected: int | None) -> list[str]:
    """Write the `scan` layer through to the disk, and return its frames' hashes."""

    def while_leased() -> Iterator[np.ndarray]:
        for number, frame in enumerate(bar("ingest", expected, frames)):
            if number % 50 == 0:
                reel.check_lease()
            yield frame

    layer = Layer.for_pictures(reel.store, SCAN, expected or 1, reel.need(Manifest).info.picture)
    hashes = layer.fill(while_leased())
    layer.sync(range(len(hashes)))
    return hashes


def write_scan_receipt(
    reel: Reel, hashes: list[str], fingerprint: str = "", sound: str | None = None
) -> None:
    whole = Shot(start=0, stop=len(hashes))
    receipt = Receipt(shot=whole, fingerprint=fingerprint, hashes=tuple(hashes), sound_sha256=sound)
    reel.put(receipt, SCAN, whole)
    tracks = (f", and sound {t.name} ({t.seconds:.1f} s)" for t in reel.need(Manifest).info.sound)
    log.info("%s: ingested %s%s", reel.name, whole, "".join(tracks))
