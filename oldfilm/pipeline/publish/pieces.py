"""A package's video, encoded by piece and joined. Pieces of the last package are used again.

Each piece is decoded and compared when it is made. Its packets' hash then proves it in the join.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn

import av
from pydantic import TypeAdapter

from oldfilm import media
from oldfilm.errors import ColdStorage, StoreDamaged
from oldfilm.media.video.pieces import Joined, Piece, PiecesLost, packet_hashes
from oldfilm.pipeline.passes import Pass, pieces_of, undone
from oldfilm.pipeline.publish.tracks import Track, tracks_of
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Encoded, Failure, Shot, digest
from oldfilm.store.cold_storage import read_from_package
from oldfilm.store.durable import sync
from oldfilm.store.files import naming, remove, written_locally
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions

_VERSION = 1
"""Raise it when a writer's settings change, so that its earlier pieces are not joined to new."""
_FOLDER, _LISTING = "encoded", "measurements/pieces.json"
_RECORDS = TypeAdapter(dict[str, list[Encoded]])


class _Part(NamedTuple):
    """One piece of one track."""

    track: Track
    piece: Shot
    hashes: dict[int, str]
    fingerprint: str

    @property
    def folder(self) -> str:
        return f"{_FOLDER}/{self.track.ending}"

    def file(self, reel: Reel) -> Location:
        return reel.folder / "receipts" / self.folder / f"{self.piece.key}.{self.track.ending}"

    def record(self, reel: Reel) -> Encoded | None:
        found = reel.get(Encoded, self.folder, self.piece)
        is_current = found and found.fingerprint == self.fingerprint
        return found if is_current and self.file(reel).exists() else None


@dataclass(frozen=True)
class EncodeJob(Pass):
    lets_next_reel_start = True

    parts: tuple[_Part, ...]

    def is_done(self) -> bool:
        return all(part.record(self.reel) for part in self.parts)

    def run(self, device: str, tick: Callable[[], object]) -> None:
        reel = self.reel
        for part in (part for part in self.parts if not part.record(reel)):
            reel.drop(Encoded, part.folder, self.piece)
            reel.check_lease()
            ticks = tick if part is self.parts[0] else lambda: None
            with written_locally(part.file(reel)) as file, naming(file):
                md5s = part.track.encode(file, reel, part.hashes, ticks)
                [sha256] = packet_hashes([Piece(file, range(self.size))])
            sync([part.file(reel)])
            record = Encoded(fingerprint=part.fingerprint, sha256=sha256, framemd5=md5s)
            reel.put(record, part.folder, self.piece)


class Pieces:
    """A reel's parts by track, and the records of those that its last package can supply."""

    def __init__(self, plan: ReelPlan) -> None:
        self.reel, self.picture = plan.reel, plan.delivered.picture
        self.pieces = pieces_of(plan.shots, self.picture)
        tracks = tracks_of(plan)
        self.tracks = [track for track, _ in tracks]
        self.parts = {track.ending: list(self._parts(track, hashes)) for track, hashes in tracks}
        self.package = ArchiveVersions(plan.manifest.destination / plan.reel.name).latest()
        self.published = _published(self.package) if not self.reel.get(Failure, _FOLDER) else {}

    def _parts(self, track: Track, hashes: dict[int, str]) -> Iterator[_Part]:
        track = track.for_pieces()
        encoder = _VERSION, av.__version__, track.ending, track.info.model_dump(mode="json")
        for piece in self.pieces:
            own = {number: hashes[number] for number in piece.frames}
            yield _Part(track, piece, own, digest(encoder, own))

    def jobs(self) -> list[EncodeJob]:
        """A job for each piece that the last package does not hold."""
        jobs = []
        for parts in zip(*self.parts.values(), strict=True):
            if new := tuple(part for part in parts if part.fingerprint not in self.published):
                jobs.append(EncodeJob(self.reel, "encode", new[0].piece, self.picture, new))
        return jobs

    def join_tracks(self, folder: Path, sounds: Sequence[Path]) -> list[Track]:
        """Write every video file, and the framemd5, once the jobs are done."""
        records = {}
        for track in self.tracks:
            video = folder / track.file_name(self.reel)
            records[video.name] = joined = self._join(track, video, sounds)
            if track.kind == "master":
                md5s = (md5 for record in joined for md5 in record.framemd5)
                media.write_framemd5(video.with_suffix(".framemd5"), video, md5s)
        (folder / _LISTING).parent.mkdir(exist_ok=True)
        (folder / _LISTING).write_bytes(_RECORDS.dump_json(records))
        return self.tracks

    def _source(self, part: _Part) -> tuple[Piece, Encoded]:
        if self.package and (record := self.published.get(part.fingerprint)):
            file = self.package / "data" / part.track.file_name(self.reel)
            return Piece(file, part.piece.frames), record
        record = self.reel.need(Encoded, part.folder, part.piece)
        return Piece(part.file(self.reel), range(len(part.hashes))), record

    def _join(self, track: Track, video: Path, sounds: Sequence[Path]) -> list[Encoded]:
        parts = self.parts[track.ending]
        sources, records = zip(*map(self._source, parts), strict=True)
        try:
            track.write(video, Joined(sources), sounds)
            found = packet_hashes([Piece(video, part.piece.frames) for part in parts])
            pairs = zip(parts, found, records, strict=True)
            wrong = [part for part, sha256, record in pairs if sha256 != record.sha256]
        except PiecesLost as lost:
            wrong = [p for p, s in zip(parts, sources, strict=True) if s.file in lost.args] or parts
        if wrong:
            self._give_up(wrong, video)
        return list(records)

    def _give_up(self, wrong: list[_Part], video: Path) -> NoReturn:
        for part in wrong:
            self.reel.drop(Encoded, part.folder, part.piece)
        if any(part.fingerprint in self.published for part in wrong):
            self.reel.put(Failure(reason=f"{self.package} cannot supply its pieces"), _FOLDER)
        raise StoreDamaged(
            f"{video.name} did not hold what was encoded for {wrong[0].piece}, so nothing was "
            "archived: check the disks, and that every worker has this version of PyAV."
        )


def _published(package: Location | None) -> dict[str, Encoded]:
    """A package's pieces by fingerprint. It may list none, be damaged, or be in cold storage."""
    with suppress(FileNotFoundError, PermissionError, ColdStorage):
        if package and (listing := package / "data" / _LISTING).is_file():
            text, manifest = listing.read_bytes(), read_from_package(package, "manifest-sha256.txt")
            if hashlib.sha256(text).hexdigest().encode() in manifest:
                tracks = _RECORDS.validate_json(text).values()
                return {record.fingerprint: record for records in tracks for record in records}
    return {}


def begin_encoding(plan: ReelPlan) -> tuple[Pieces, list[EncodeJob]]:
    """The pieces of a reel's video files, and the jobs that are left to make them."""
    pieces = Pieces(plan)
    return pieces, undone(pieces.jobs())


def discard_pieces(reel: Reel) -> None:
    """Free the pieces' space, once a package holds them."""
    remove(reel.folder / "receipts" / _FOLDER, old_versions=True)
    reel.drop(Failure, _FOLDER)
