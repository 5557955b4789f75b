"""Stream a scan into the store, in its own code values."""

import shutil

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.pipeline.progress import bar, log
from oldfilm.pipeline.source import checksum, stamp
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Source
from oldfilm.store.durable import sync
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def ingest(reel: Reel) -> None:
    """Write the `scan` layer, and copy the sound and sidecars, unless that is already done."""
    if reel.length:
        return
    manifest, source = reel.need(Manifest), reel.need(Source)
    scan = media.open_scan(manifest.scan)
    layer = Layer.for_pictures(reel.store, SCAN, scan.expected_frames or 1, scan.info.picture)
    hashes = []
    for number, frame in enumerate(bar("ingest", scan.expected_frames, scan.frames())):
        if number == len(layer):  # A video's length is known only at its end.
            layer.resize(2 * number)
        hashes.append(layer.write(number, frame))
    layer.resize(len(hashes))

    reel.sidecars.mkdir(parents=True, exist_ok=True)
    sound = checksum(reel.sound).sha256 if media.extract_sound(scan, reel.sound) else None
    for sidecar in scan.sidecars:
        shutil.copyfile(sidecar, reel.sidecars / sidecar.name)
    if stamp(media.open_scan(manifest.scan)) != source.stamp:
        raise ScanError(f"{scan.path} changed while it was read: let its copy finish, then rerun.")

    whole = Shot(start=0, stop=len(hashes))
    layer.sync(whole.frames)
    sync(reel.sound.parent.rglob("*"))
    receipt = Receipt(
        shot=whole, fingerprint=source.identity, hashes=tuple(hashes), sound_sha256=sound
    )
    reel.put(receipt, SCAN, whole)
    picture = scan.info.picture
    log.info(
        "%s: ingested %d frames of %dx%d", reel.name, whole.stop, picture.width, picture.height
    )
