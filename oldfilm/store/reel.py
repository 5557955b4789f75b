"""Where everything of one reel lies in the work folder."""

from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from oldfilm.errors import OldfilmError
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import (
    SCAN,
    Cuts,
    Delivery,
    Encoded,
    Failure,
    Manifest,
    Measured,
    Pause,
    Receipt,
    Shot,
    Source,
    Survey,
    Tile,
    TileReceipt,
    Verdict,
    digest,
)
from oldfilm.store.durable import sync, write_whole
from oldfilm.store.files import discard, names_in, remove, threads_for
from oldfilm.store.lease import Lease

STATES = ".reels"
"""The folder, within the work folder, that holds each reel's state."""


def read_record[R: BaseModel](path: Location, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise OldfilmError(
            f"{path} is damaged, or from a newer oldfilm: put back a good copy, or upgrade."
        ) from error


@dataclass(frozen=True)
class Reel:
    """A small handle that tasks pass around. Without a lease it can only be read."""

    folder: Location
    lease: Lease | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def store(self) -> Location:
        return self.folder / "reel.zarr"

    @property
    def sound(self) -> Location:
        return self.folder / "carried" / "sound.mka"

    @property
    def sidecars(self) -> Location:
        return self.folder / "carried" / "sidecars"

    @property
    def report(self) -> Location:
        return self.folder / "report.html"

    @property
    def state_file(self) -> Location:
        return self.folder.parent / STATES / f"{self.name}.json"

    @property
    def is_registered(self) -> bool:
        return self._path(Manifest).exists()

    @property
    def assets(self) -> Location:
        """The files that the recipe names, for workers on other machines."""
        return self.folder / "parcels"

    def table(self, layer: str) -> Location:
        return self.folder / "checks" / f"{layer}.csv"

    def check_lease(self) -> None:
        if self.lease is None:
            raise PermissionError(f"{self.folder} was opened for reading only")
        self.lease.check()

    def _path(
        self, kind: type[BaseModel], layer: str = "", part: Shot | Tile | None = None
    ) -> Location:
        if part:
            return self.folder / "receipts" / layer / f"{part.key}.{_NAMES[kind]}"
        if layer:
            return self.folder / "checks" / f"{layer}.{_NAMES[kind]}"
        return self.folder / _NAMES[kind]

    def get[R: BaseModel](
        self, kind: type[R], layer: str = "", part: Shot | Tile | None = None
    ) -> R | None:
        """The reel's, a layer's or a shot's record of this kind, if there is one."""
        try:
            return self.need(kind, layer, part)
        except FileNotFoundError, NotADirectoryError:
            return None

    def need[R: BaseModel](
        self, kind: type[R], layer: str = "", part: Shot | Tile | None = None
    ) -> R:
        return read_record(self._path(kind, layer, part), kind)

    def put(self, record: BaseModel, layer: str = "", part: Shot | Tile | None = None) -> None:
        self.check_lease()
        write_whole(self._path(type(record), layer, part), record.model_dump_json())

    def drop(self, kind: type[BaseModel], layer: str = "", part: Shot | Tile | None = None) -> None:
        if (path := self._path(kind, layer, part)).exists():
            self.check_lease()
            discard(path)
            sync([path.parent])

    def drop_receipts(self, layer: str, frames: set[int]) -> None:
        """Have each range of a layer that holds one of these frames made again."""
        for piece in self.receipted(layer):
            if not frames.isdisjoint(piece.frames):
                self.drop(Receipt, layer, piece)

    def receipted(self, layer: str) -> list[Shot]:
        """The ranges of a layer that have a receipt, in order. They never overlap."""
        names = names_in(self.folder / "receipts" / layer)
        stems = (name.split(".")[0] for name in names if name.endswith(f".{_NAMES[Receipt]}"))
        ranges = sorted(tuple(map(int, stem.split("-"))) for stem in stems if stem)
        return [Shot(start=start, stop=stop) for start, stop in ranges]

    def receipts(self, layer: str) -> list[Receipt]:
        shots, threads = self.receipted(layer), threads_for(self.folder)
        return list(in_parallel(lambda shot: self.need(Receipt, layer, shot), shots, threads))

    def hashes(self, layer: str, of_traces: bool = False) -> dict[int, str]:
        """The hash of each frame, or of each frame's trace, that a receipt vouches for."""
        return {
            number: value
            for r in self.receipts(layer)
            for number, value in enumerate(r.trace_hashes if of_traces else r.hashes, r.shot.start)
        }

    def transforms(self, layer: str) -> dict[int, tuple[float, ...]]:
        """The affine map of each frame that a layer moved."""
        return {n: terms for r in self.receipts(layer) for n, terms in r.transforms.items()}

    def pixels(self, layer: str) -> str:
        """One hash of all of a layer's frame hashes."""
        return digest(list(self.hashes(layer).values()))

    @property
    def length(self) -> int:
        """The count of frames, or 0 before ingest has finished."""
        return sum(len(shot.frames) for shot in self.receipted(SCAN))

    @property
    def is_cleared(self) -> bool:
        return set(_BULK).isdisjoint(names_in(self.folder))

    def clear(self) -> None:
        """Remove the pixels and all that describes them, receipts first. Its memory stays."""
        self.check_lease()
        # The scan's receipt goes before all, so that a clearing cut short ends in a new ingest.
        for name in (f"receipts/{SCAN}", *_BULK):
            remove(self.folder / name, old_versions=True)
        discard(self.report)

    def forget_scan(self) -> None:
        """Remove all that came from one scan, to make way for another."""
        self.clear()
        self.drop(Cuts)
        self.drop(Delivery)


_BULK = "receipts", "checks", "carried", "parcels", "reel.zarr"

_NAMES: dict[type[BaseModel], str] = {
    Manifest: "manifest.json",
    Source: "source.json",
    Cuts: "cuts.json",
    Survey: "survey.json",
    Pause: "pause.json",
    Delivery: "delivery.json",
    Verdict: "verdict.json",
    Receipt: "receipt.json",
    TileReceipt: "tile.json",
    Failure: "failure.json",
    Measured: "rows.json",
    Encoded: "encoded.json",
}
