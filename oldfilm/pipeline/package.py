"""Write a reel's deliverables, and read them back against the hashes that were validated."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError, ScanError
from oldfilm.media.frame_files import Format
from oldfilm.media.listing import SOUND, suffix_of
from oldfilm.pipeline.opening import open_any
from oldfilm.pipeline.package_cubes import write_cubes
from oldfilm.pipeline.plan import layers, steps
from oldfilm.pipeline.progress import bar
from oldfilm.pipeline.source import checksum, stamp
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Source
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.layer import Layer, frame_hash
from oldfilm.store.reel import Reel


def write_payload(reel: Reel, folder: Path) -> None:
    """The video, cubes, sidecars and measurements. Cubes with no frame rate make no video."""
    info = reel.need(Manifest).delivered
    _copy_sidecars(reel, folder / "sidecars")
    if info.fps:
        _write_video(reel, folder, info)
    _write_sequences(reel, folder, info)
    _copy_keys(reel, folder / "keys")
    if info.cubes:
        write_cubes(reel, folder / "cubes")
    (folder / "measurements").mkdir()
    for layer in layers(reel):
        shutil.copyfile(reel.table(layer), folder / "measurements" / f"{layer}.csv")


def _write_video(reel: Reel, folder: Path, info: ScanInfo) -> None:
    """The master, the lossy copies, and each stage's traces. FFV1 cannot hold floats."""
    final = layers(reel)[-1]
    beside = (reel.sidecars / file.name for file in reel.need(Source).sidecars)
    sounds = _embedded_sound(reel, info) + [path for path in beside if suffix_of(path) in SOUND]
    viewing, first_sound = folder / f"{reel.name}.mp4", sounds[0] if sounds else None
    if info.picture.floating:
        media.write_viewing_copy(viewing, _validated(reel), info, first_sound)
    else:
        master, framemd5 = folder / f"{reel.name}.mkv", folder / f"{reel.name}.framemd5"
        media.write_master(master, _stored(reel, final), info, *sounds)
        # The viewing copy is made from the master as it is read back, so one decode serves both.
        decoded = _checked(master, media.read_back(master, framemd5), reel.hashes(final).values())
        media.write_viewing_copy(viewing, bar("read back", reel.length, decoded), info, first_sound)
        if media.open_scan(master, alone=True).info.fps != info.fps:
            raise _unlike(master, "frame rate")
        if media.sound_digests(master) != [d for s in sounds for d in media.sound_digests(s)]:
            raise _unlike(master, "sound")
    if media.describe(viewing)["frames"] != reel.length:
        raise _unlike(viewing, "frame count")
    if "prores" in reel.need(Manifest).recipe.deliverables:
        media.write_prores(folder / f"{reel.name}.mov", _validated(reel), info, *sounds)
        tracks = sum(len(media.sound_digests(sound)) for sound in sounds)
        media.check_copy(folder / f"{reel.name}.mov", info, reel.length, tracks)

    grey = info.picture.as_mask()
    for step in steps(reel):
        video = folder / f"{reel.name}.{step.kind.trace}.mkv"
        traces = (trace[..., None] for trace in _stored(reel, step.kind.trace))
        media.write_master(video, traces, info.model_copy(update={"picture": grey}), None)
        written = (value for r in reel.receipts(step.layer) for value in r.trace_hashes)
        for _ in _checked(video, media.open_scan(video, alone=True).frames(), written):
            pass


def _write_sequences(reel: Reel, folder: Path, info: ScanInfo) -> None:
    """They take their names and headers from the scan's files, which are read again for that."""
    manifest = reel.need(Manifest)
    formats: list[Format] = [name for name in manifest.recipe.deliverables if name != "prores"]
    for name in [*formats, "exr"] if info.picture.floating else formats:
        scan = open_any(manifest.scan, manifest.recipe)
        if stamp(scan) != reel.need(Source).stamp:
            raise ScanError(f"{scan.path} changed during the run: run the reel again.")
        sources = scan.files if info.kind == "sequence" else ()
        files = media.write_sequence(folder / name, name, _validated(reel), info, sources)
        media.check_sequence(files, _validated(reel), info)


def _copy_keys(reel: Reel, folder: Path) -> None:
    """Each is named by its hash, since two folders may hold keys of one name."""
    manifest = reel.need(Manifest)
    for key in manifest.recipe.all_keys:
        folder.mkdir(exist_ok=True)
        sha256 = manifest.files[str(key)]
        copy = shutil.copyfile(key, folder / f"{sha256[:16]}{suffix_of(key)}")
        if checksum(copy).sha256 != sha256:
            raise _unlike(copy, "checksum")


def _validated(reel: Reel) -> Iterator[np.ndarray]:
    """The frames that are delivered, each checked against its receipt."""
    final = layers(reel)[-1]
    return _checked(reel.store / final, _stored(reel, final), reel.hashes(final).values())


def _stored(reel: Reel, layer: str) -> Iterable[np.ndarray]:
    return bar(
        f"encode {layer}", reel.length, map(Layer(reel.store, layer).read, range(reel.length))
    )


def _checked(
    video: Path, frames: Iterable[np.ndarray], hashes: Iterable[str]
) -> Iterator[np.ndarray]:
    for number, (frame, expected) in enumerate(zip_longest(frames, hashes)):
        if frame is None or frame_hash(frame) != expected:
            raise _unlike(video, f"frame {number}")
        yield frame


def _unlike(file: Path, what: str) -> OldfilmError:
    return OldfilmError(
        f"{file.name} read back with its {what} unlike what was validated, so nothing was "
        "archived: check the disks, then run the reel again."
    )


def _embedded_sound(reel: Reel, info: ScanInfo) -> list[Path]:
    if all(track.sidecar for track in info.sound):
        return []
    _require(reel, reel.sound, reel.receipts(SCAN)[0].sound_sha256)
    return [reel.sound]


def _copy_sidecars(reel: Reel, folder: Path) -> None:
    for sidecar in reel.need(Source).sidecars:
        _require(reel, reel.sidecars / sidecar.name, sidecar.sha256)
        folder.mkdir(exist_ok=True)
        copy = shutil.copyfile(reel.sidecars / sidecar.name, folder / sidecar.name)
        if checksum(copy).sha256 != sidecar.sha256:
            raise _unlike(copy, "checksum")


def _require(reel: Reel, carried: Path, sha256: str | None) -> None:
    """A file that ingest copied must be as it was. If not, the next run ingests again."""
    if not carried.is_file() or checksum(carried).sha256 != sha256:
        reel.drop(Receipt, SCAN, reel.receipted(SCAN)[0])
        raise OldfilmError(
            f"{carried} is missing or damaged: run the reel again to copy it afresh."
        )
