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
    stamp,
    viewing_scan,
)
from oldfilm.progress import bar, log
from oldfilm.reel.tiles import ingest_cubes
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Source
from oldfilm.store.durable import sync
from oldfilm.store.files import copy, written_locally
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def ingest(reel: Reel, *, alone: bool = False) -> None:
    """Write the `scan` layer, and copy the sound and sidecars, unless that is already done.

    With `alone`, a file is read without its sequence or sidecars.
    """
    if reel.length:
        return
    manifest, source = reel.need(Manifest), reel.need(Source)
    with viewing_scan(manifest.scan) as view:
        scan = open_in(view, manifest.recipe, alone=alone)
        hashes = store_scan(reel, scan.frames(), scan.expected_frames)
        if isinstance(scan, CubeScan):
            ingest_cubes(reel, scan)
        with written_locally(reel.sound) as file:
            has_sound = not isinstance(scan, CubeScan) and media.extract_sound(scan, file)
            sound = checksum(file).sha256 if has_sound else None
        carried = [reel.sidecars / sidecar.name for sidecar in scan.sidecars]
        for sidecar, target in zip(scan.sidecars, carried, strict=True):
            copy(sidecar, target)
    with viewing_scan(manifest.scan) as view:
        if stamp(list_in(view, manifest.recipe, alone=alone), view) != source.stamp:
            raise ScanError(
                f"{manifest.scan} changed while it was read: let its copy finish, then rerun."
            )

    sync([*carried, *[reel.sidecars] * bool(carried), *[reel.sound] * has_sound, reel.sound.parent])
    vouch_for_scan(reel, hashes, ingest_fingerprint(source, manifest), sound)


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


def vouch_for_scan(
    reel: Reel, hashes: list[str], fingerprint: str = "", sound: str | None = None
) -> None:
    whole = Shot(start=0, stop=len(hashes))
    receipt = Receipt(shot=whole, fingerprint=fingerprint, hashes=tuple(hashes), sound_sha256=sound)
    reel.put(receipt, SCAN, whole)
    tracks = (f", and sound {t.name} ({t.seconds:.1f} s)" for t in reel.need(Manifest).info.sound)
    log.info("%s: ingested %s%s", reel.name, whole, "".join(tracks))
