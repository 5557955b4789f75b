"""Write a reel's deliverables, and read them back against the hashes that were validated."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError, ScanError, StoreDamaged
from oldfilm.hashing import sha256_of
from oldfilm.media.discovery.listing import SOUND, suffix_of
from oldfilm.media.frames.frame_files import Format
from oldfilm.pipeline.intake.source import open_in, scan_tree, stamp
from oldfilm.pipeline.publish.cubes import write_cubes
from oldfilm.pipeline.publish.luts import write_luts
from oldfilm.progress import bar
from oldfilm.reel.packaged import packaged_names
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Receipt, Source
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.files import copy
from oldfilm.store.layer import Layer, frame_hash
from oldfilm.store.reel import Reel


def write_payload(plan: ReelPlan, folder: Path) -> None:
    """The video, cubes, sidecars and measurements. Cubes with no frame rate make no video."""
    reel, info = plan.reel, plan.delivered
    sidecars = [
        _carry(reel, reel.sidecars / file.name, folder / "sidecars" / file.name, file.sha256)
        for file in reel.need(Source).sidecars
    ]
    sounds, embedded = [p for p in sidecars if suffix_of(p) in SOUND], folder / ".sound.mka"
    if not all(track.sidecar for track in info.sound):
        sounds.insert(0, _carry(reel, reel.sound, embedded, reel.receipts(SCAN)[0].sound_sha256))
    if info.fps:
        _write_video(plan, folder, info, sounds)
    embedded.unlink(missing_ok=True)
    _write_sequences(plan, folder, info)
    _copy_files(plan, folder)
    write_luts(plan, folder)
    if info.cubes:
        write_cubes(plan, folder / "cubes")
    for layer in plan.layers:
        copy(reel.table(layer), folder / "measurements" / f"{layer}.csv")


def _write_video(plan: ReelPlan, folder: Path, info: ScanInfo, sounds: list[Path]) -> None:
    """The master, the lossy copies, and each stage's traces. FFV1 cannot hold floats."""
    reel, final = plan.reel, plan.layers[-1]
    viewing, first_sound = folder / f"{reel.name}.mp4", sounds[0] if sounds else None
    if info.picture.floating:
        media.write_viewing_copy(viewing, _validated(plan), info, first_sound)
    else:
        master, framemd5 = folder / f"{reel.name}.mkv", folder / f"{reel.name}.framemd5"
        media.write_master(master, _stored(reel, final), info, *sounds)
        # The viewing copy is made from the master as it is read back, so one decode serves both.
        md5s: list[str] = []

        def read_back() -> Iterator[np.ndarray]:
            for frame, md5 in media.read_back(master):
                md5s.append(md5)
                yield frame

        decoded = _checked(master, read_back(), reel.hashes(final).values())
        media.write_viewing_copy(viewing, bar("read back", reel.length, decoded), info, first_sound)
        media.write_framemd5(framemd5, master, md5s)
        if media.open_scan(master, alone=True).info.fps != info.fps:
            raise _unlike(master, "frame rate")
        if media.sound_digests(master) != [d for s in sounds for d in media.sound_digests(s)]:
            raise _unlike(master, "sound")
    if media.describe(viewing)["frames"] != reel.length:
        raise _unlike(viewing, "frame count")
    if "prores" in plan.recipe.deliverables:
        media.write_prores(folder / f"{reel.name}.mov", _validated(plan), info, *sounds)
        tracks = sum(len(media.sound_digests(sound)) for sound in sounds)
        media.check_copy(folder / f"{reel.name}.mov", info, reel.length, tracks)

    grey = info.picture.as_mask()
    for step in plan.steps:
        video = folder / f"{reel.name}.{step.kind.trace}.mkv"
        traces = (trace[..., None] for trace in _stored(reel, step.kind.trace))
        media.write_master(video, traces, info.model_copy(update={"picture": grey}), None)
        written = reel.hashes(step.layer, of_traces=True).values()
        for _ in _checked(video, media.open_scan(video, alone=True).frames(), written):
            pass


def _write_sequences(plan: ReelPlan, folder: Path, info: ScanInfo) -> None:
    """Write frame files, with the names and headers of the scan's own, which are read again."""
    reel, manifest = plan.reel, plan.manifest
    formats: list[Format] = [name for name in manifest.recipe.deliverables if name != "prores"]
    if info.picture.floating:
        formats.append("exr")
    if not formats:
        return
    with scan_tree(manifest.scan) as tree:
        scan = open_in(tree, manifest.recipe, reel.need(Source))
        if stamp(scan, tree) != reel.need(Source).stamp:
            raise ScanError(f"{scan.path} changed during the run: run the reel again.")
        sources = scan.files if info.kind == "sequence" else ()
        for name in formats:
            files = media.write_sequence(folder / name, name, _validated(plan), info, sources)
            media.check_sequence(files, _validated(plan), info)


def _copy_files(plan: ReelPlan, folder: Path) -> None:
    """The codebooks, weights and key frames, so that the package can be made again."""
    for file, name in packaged_names(plan.manifest).items():
        copy(Path(file), folder / name)
        if sha256_of(folder / name) != plan.manifest.files[file]:
            raise _unlike(folder / name, "checksum")


def _validated(plan: ReelPlan) -> Iterator[np.ndarray]:
    """The frames that are delivered, each checked against its receipt."""
    reel, final = plan.reel, plan.layers[-1]
    return _checked(reel.store / final, _stored(reel, final), reel.hashes(final).values())


def _stored(reel: Reel, layer: str) -> Iterable[np.ndarray]:
    return bar(
        f"encode {layer}", reel.length, map(Layer(reel.store, layer).read, range(reel.length))
    )


def _checked(
    video: Location, frames: Iterable[np.ndarray], hashes: Iterable[str]
) -> Iterator[np.ndarray]:
    for number, (frame, expected) in enumerate(zip_longest(frames, hashes)):
        if frame is None or frame_hash(frame) != expected:
            raise _unlike(video, f"frame {number}")
        yield frame


def _unlike(file: Location, what: str) -> OldfilmError:
    return OldfilmError(
        f"{file.name} read back with its {what} unlike what was validated, so nothing was "
        "archived: check the disks, then run the reel again."
    )


def _carry(reel: Reel, carried: Location, target: Path, sha256: str | None) -> Path:
    """Copy a file that ingest kept. If it has changed, the scan is to be ingested again."""
    if not carried.exists() or sha256_of(carried) != sha256:
        reel.drop(Receipt, SCAN, reel.receipted(SCAN)[0])
        raise StoreDamaged(
            f"{carried} is missing or damaged: run the reel again to copy it afresh."
        )
    copy(carried, target)
    if sha256_of(target) != sha256:
        raise _unlike(target, "checksum")
    return target
