"""Write a reel's deliverables, and read them back against the hashes that were validated."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from oldfilm import media
from oldfilm.errors import ScanError, StoreDamaged
from oldfilm.hashing import sha256_of
from oldfilm.media.frames.frame_files import Format
from oldfilm.pipeline.intake.source import open_in, scan_tree, stamp
from oldfilm.pipeline.publish.cubes import write_cubes
from oldfilm.pipeline.publish.handover import write_edit_lists
from oldfilm.pipeline.publish.luts import write_luts
from oldfilm.pipeline.publish.pieces import Pieces
from oldfilm.pipeline.publish.tracks import unlike_validated, validated
from oldfilm.progress import bar
from oldfilm.reel.packaged import packaged_names
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Receipt, Source
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.files import copy
from oldfilm.store.payload import PRORES
from oldfilm.store.reel import Reel


def write_payload(plan: ReelPlan, pieces: Pieces, folder: Path) -> None:
    """The video, cubes, sidecars and measurements. Cubes with no frame rate make no video."""
    reel, info = plan.reel, plan.delivered
    sidecars = [
        _carry(reel, reel.sidecars / file.name, folder / "sidecars" / file.name, file.sha256)
        for file in reel.need(Source).sidecars
    ]
    own, whole = folder / ".embedded.mka", folder / ".sound.mka"
    sha256 = reel.receipts(SCAN)[0].sound_sha256
    sound = _carry(reel, reel.sound, own, sha256) if sha256 else None
    if any(track.sidecar for track in info.sound):
        sound = media.write_soundtrack(whole, sound, sidecars, info)
    if info.fps:
        _write_video(plan, pieces, folder, [sound] if sound else [])
    own.unlink(missing_ok=True)
    whole.unlink(missing_ok=True)
    write_edit_lists(plan, folder)
    _write_sequences(plan, folder, info)
    _copy_files(plan, folder)
    write_luts(plan, folder)
    if info.cubes:
        write_cubes(plan, folder / "cubes")
    for layer in plan.layers:
        copy(reel.table(layer), folder / "measurements" / f"{layer}.csv")


def _write_video(plan: ReelPlan, pieces: Pieces, folder: Path, sounds: list[Path]) -> None:
    """Join each video file from its pieces, with the sound that it is to have."""
    for track in pieces.join_tracks(folder, sounds):
        video = folder / track.file_name(plan.reel)
        found = media.open_scan(video, alone=True).info
        if found.fps != plan.delivered.fps:
            raise unlike_validated(video, "frame rate")
        if media.describe(video)["frames"] != plan.length:
            raise unlike_validated(video, "frame count")
        if track.kind in ("master", "prores"):
            given = [each for sound in sounds for each in media.sound_digests(sound)]
            copied = track.kind == "prores" or media.sound_digests(video) == given
            if not copied or len(found.sound) != len(given):
                raise unlike_validated(video, "sound")


def _write_sequences(plan: ReelPlan, folder: Path, info: ScanInfo) -> None:
    """Write frame files, with the names and headers of the scan's own, which are read again."""
    reel, manifest = plan.reel, plan.manifest
    formats = [cast(Format, name) for name in manifest.recipe.deliverables if name not in PRORES]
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
            raise unlike_validated(folder / name, "checksum")


def _validated(plan: ReelPlan) -> Iterator[np.ndarray]:
    """The frames that are delivered, each checked against its receipt."""
    reel, final = plan.reel, plan.layers[-1]
    return iter(bar("write frames", plan.length, validated(reel, final, reel.hashes(final))))


def _carry(reel: Reel, carried: Location, target: Path, sha256: str | None) -> Path:
    """Copy a file that ingest kept. If it has changed, the scan is to be ingested again."""
    if not carried.exists() or sha256_of(carried) != sha256:
        reel.drop(Receipt, SCAN, reel.receipted(SCAN)[0])
        raise StoreDamaged(
            f"{carried} is missing or damaged: run the reel again to copy it afresh."
        )
    copy(carried, target)
    if sha256_of(target) != sha256:
        raise unlike_validated(target, "checksum")
    return target
