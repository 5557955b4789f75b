"""Stream a scan into the store, in its own code values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.source import (
    checksum,
    ingest_fingerprint,
    list_in,
    open_in,
    scan_tree,
    stamp,
)
from oldfilm.pipeline.passes import Pass, pieces_of, undone
from oldfilm.progress import bar, log
from oldfilm.reel.tiles import CUBE_BANDS, SCAN_CUBE, tiles
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot, Source, TileReceipt, digest
from oldfilm.store.cube_layer import cube_layer
from oldfilm.store.durable import sync
from oldfilm.store.files import copy, names_in, remove, written_locally
from oldfilm.store.layer import Layer, opens
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import FileHandle, FileTree

_PIECES = f"{SCAN}.pieces"
"""Where the receipts of a scan that is partly ingested are kept."""


@dataclass(frozen=True)
class IngestJob(Pass):
    """Some files of a frame sequence, or all of a video, whose `piece` is then an estimate."""

    scan: media.Scan
    files: tuple[FileHandle, ...]
    fingerprint: str

    @property
    def scan_files(self) -> Sequence[FileHandle]:
        return self.files

    def is_done(self) -> bool:
        receipt = self.reel.get(Receipt, _PIECES, self.piece)
        return receipt is not None and receipt.fingerprint == self.fingerprint

    def run(self, device: str, tick: Callable[[], object]) -> None:
        layer, numbers = Layer(self.reel.store, SCAN), self.piece.frames
        with ExitStack() as stack:
            files = [stack.enter_context(file.readable()) for file in self.files]
            scan = replace(self.scan, path=files[0], files=files)
            frames = _while_leased(self.reel, scan.frames(), tick)
            if scan.info.kind == "sequence":
                hashes = list(in_parallel(lambda n: layer.write(*n), enumerate(frames, numbers[0])))
            else:
                hashes = layer.fill(frames)
        layer.sync(range(numbers[0], numbers[0] + len(hashes)))
        receipt = Receipt(shot=self.piece, fingerprint=self.fingerprint, hashes=tuple(hashes))
        self.reel.put(receipt, _PIECES, self.piece)


class Ingest(NamedTuple):
    """An ingest that has carried all but the frames, which its jobs are to write."""

    reel: Reel
    jobs: list[IngestJob]
    sound_sha256: str | None
    alone: bool
    hashes: Sequence[str] = ()
    """Of the frames that needed no job."""

    def jobs_left(self) -> list[IngestJob]:
        return undone(self.jobs)

    def finish(self) -> None:
        reel, manifest, source = self.reel, self.reel.need(Manifest), self.reel.need(Source)
        with scan_tree(manifest.scan) as tree:
            listed = list_in(tree, manifest.recipe, source, alone=self.alone)
            if stamp(listed, tree) != source.stamp:
                raise ScanError(
                    f"{manifest.scan} changed while it was read: let its copy finish, then rerun."
                )
        receipts = [reel.need(Receipt, _PIECES, job.piece) for job in self.jobs]
        hashes = [*self.hashes, *(value for receipt in receipts for value in receipt.hashes)]
        write_scan_receipt(reel, hashes, ingest_fingerprint(source, manifest), self.sound_sha256)
        remove(reel.folder / "receipts" / _PIECES)


def begin_ingest(reel: Reel, *, alone: bool = False) -> Ingest | None:
    """Copy the sound and sidecars, and make the empty `scan` layer. None if that is written.

    With `alone`, a file is read without its sequence or sidecars.
    """
    manifest = reel.need(Manifest)
    if _is_damaged(reel, manifest):
        log.warning("%s: its store cannot be opened, so the scan is ingested again", reel.name)
        reel.clear()
    if reel.length:
        return None
    source, jobs, hashes = reel.need(Source), list[IngestJob](), list[str]()
    with scan_tree(manifest.scan) as tree:
        scan = open_in(tree, manifest.recipe, source, alone=alone)
        if isinstance(scan, CubeScan):
            hashes = store_scan(reel, scan.frames(), scan.expected_frames)
            _ingest_cubes(reel, scan)
        else:
            jobs = _jobs(reel, scan, tree, digest(source.identity, source.stamp))
        with written_locally(reel.sound) as file:
            has_sound = not isinstance(scan, CubeScan) and media.extract_sound(scan, file)
            sound = checksum(file).sha256 if has_sound else None
        carried = [reel.sidecars / sidecar.name for sidecar in scan.sidecars]
        for sidecar, target in zip(scan.sidecars, carried, strict=True):
            copy(sidecar, target)
    sync([*carried, *[reel.sidecars] * bool(carried), *[reel.sound] * has_sound, reel.sound.parent])
    return Ingest(reel, jobs, sound, alone, hashes)


def _jobs(reel: Reel, scan: media.Scan, tree: FileTree, fingerprint: str) -> list[IngestJob]:
    picture, whole = scan.info.picture, Shot(start=0, stop=scan.expected_frames or 1)
    layer, pieces = Layer.for_pictures(reel.store, SCAN, whole.stop, picture), [whole]
    if scan.info.kind == "sequence":
        layer.set_length(whole.stop)
        pieces = pieces_of(pieces, picture)
    bare, handles = replace(scan, files=[]), tuple(map(tree.handle, scan.files))
    return [
        IngestJob(reel, "ingest", p, picture, bare, handles[p.start : p.stop], fingerprint)
        for p in pieces
    ]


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
    layer = Layer.for_pictures(reel.store, SCAN, expected or 1, reel.need(Manifest).info.picture)
    hashes = layer.fill(_while_leased(reel, bar("ingest", expected, frames), lambda: None))
    layer.sync(range(len(hashes)))
    return hashes


def _while_leased(
    reel: Reel, frames: Iterable[np.ndarray], tick: Callable[[], object]
) -> Iterator[np.ndarray]:
    for number, frame in enumerate(frames):
        if number % 50 == 0:
            reel.check_lease()
        yield frame
        tick()


def write_scan_receipt(
    reel: Reel, hashes: list[str], fingerprint: str = "", sound: str | None = None
) -> None:
    whole = Shot(start=0, stop=len(hashes))
    receipt = Receipt(shot=whole, fingerprint=fingerprint, hashes=tuple(hashes), sound_sha256=sound)
    reel.put(receipt, SCAN, whole)
    tracks = (f", and sound {t.name} ({t.seconds:.1f} s)" for t in reel.need(Manifest).info.sound)
    log.info("%s: ingested %s%s", reel.name, whole, "".join(tracks))
