"""Stream a scan into the store, in its own code values."""

import shutil
from collections.abc import Callable
from functools import partial

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.media.cube_scan import CubeScan
from oldfilm.pipeline.opening import AnyScan, open_any
from oldfilm.pipeline.progress import bar, log
from oldfilm.pipeline.source import checksum, ingest_fingerprint, stamp
from oldfilm.pipeline.tiles import ingest_cubes
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Source
from oldfilm.store.durable import sync
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def ingest(reel: Reel, reopen: Callable[[], AnyScan] | None = None) -> None:
    """Write the `scan` layer, and copy the sound and sidecars, unless that is already done."""
    if reel.length:
        return
    manifest, source = reel.need(Manifest), reel.need(Source)
    reopen = reopen or partial(open_any, manifest.scan, manifest.recipe)
    scan = reopen()
    layer = Layer.for_pictures(reel.store, SCAN, scan.expected_frames or 1, scan.info.picture)
    hashes = layer.fill(bar("ingest", scan.expected_frames, scan.frames()))
    if isinstance(scan, CubeScan):
        ingest_cubes(reel, scan)

    reel.sidecars.mkdir(parents=True, exist_ok=True)
    has_sound = not isinstance(scan, CubeScan) and media.extract_sound(scan, reel.sound)
    sound = checksum(reel.sound).sha256 if has_sound else None
    for sidecar in scan.sidecars:
        shutil.copyfile(sidecar, reel.sidecars / sidecar.name)
    if stamp(reopen()) != source.stamp:
        raise ScanError(f"{scan.path} changed while it was read: let its copy finish, then rerun.")

    whole = Shot(start=0, stop=len(hashes))
    layer.sync(whole.frames)
    sync(reel.sound.parent.rglob("*"))
    receipt = Receipt(
        shot=whole,
        fingerprint=ingest_fingerprint(source, manifest),
        hashes=tuple(hashes),
        sound_sha256=sound,
    )
    reel.put(receipt, SCAN, whole)
    log.info("%s: ingested %s", reel.name, whole)
