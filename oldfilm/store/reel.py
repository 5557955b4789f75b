"""Where everything of one reel lies in the work folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from oldfilm.errors import OldfilmError
from oldfilm.schemas.manifest import (
    SCAN,
    Cuts,
    Delivery,
    Failure,
    Manifest,
    Receipt,
    Shot,
    Source,
    Tile,
    TileReceipt,
    Verdict,
    digest,
)
from oldfilm.store.durable import sync, write_whole
from oldfilm.store.lease import Lease

R = TypeVar("R", bound=BaseModel)


def read_record(path: Path, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise OldfilmError(
            f"{path} is damaged, or from a newer oldfilm: put back a good copy, or upgrade."
        ) from error


@dataclass(frozen=True)
class Reel:
    """A small handle that tasks pass around. Without a lease it can only be read."""

    folder: Path
    lease: Lease | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def store(self) -> Path:
        return self.folder / "reel.zarr"

    @property
    def sound(self) -> Path:
        return self.folder / "carried" / "sound.mka"

    @property
    def sidecars(self) -> Path:
        return self.folder / "carried" / "sidecars"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def table(self, layer: str) -> Path:
        return self.folder / "checks" / f"{layer}.csv"

    def check_lease(self) -> None:
        if self.lease is None:
            raise PermissionError(f"{self.folder} was opened for reading only")
        self.lease.check()

    def _path(
        self, kind: type[BaseModel], layer: str = "", part: Shot | Tile | None = None
    ) -> Path:
        if part:
            return self.folder / "receipts" / layer / f"{part.key}.{_NAMES[kind]}"
        if layer:
            return self.folder / "checks" / f"{layer}.{_NAMES[kind]}"
        return self.folder / _NAMES[kind]

    def get(self, kind: type[R], layer: str = "", part: Shot | Tile | None = None) -> R | None:
        """The reel's, a layer's or a shot's record of this kind, if there is one."""
        path = self._path(kind, layer, part)
        return read_record(path, kind) if path.exists() else None

    def need(self, kind: type[R], layer: str = "", part: Shot | Tile | None = None) -> R:
        return read_record(self._path(kind, layer, part), kind)

    def put(self, record: BaseModel, layer: str = "", part: Shot | Tile | None = None) -> None:
        self.check_lease()
        write_whole(self._path(type(record), layer, part), record.model_dump_json())

    def drop(self, kind: type[BaseModel], layer: str = "", part: Shot | Tile | None = None) -> None:
        self.check_lease()
        if (path := self._path(kind, layer, part)).exists():
            path.unlink()
            sync([path.parent])

    def receipted(self, layer: str) -> list[Shot]:
        """The ranges of a layer that have a receipt, in order. They never overlap."""
        paths = (self.folder / "receipts" / layer).glob(f"*.{_NAMES[Receipt]}")
        ranges = sorted(tuple(map(int, path.name.split(".")[0].split("-"))) for path in paths)
        return [Shot(start=start, stop=stop) for start, stop in ranges]

    def receipts(self, layer: str) -> list[Receipt]:
        return [self.need(Receipt, layer, shot) for shot in self.receipted(layer)]

    def hashes(self, layer: str) -> dict[int, str]:
        """The hash of each frame that a receipt vouches for."""
        pairs = (zip(r.shot.frames, r.hashes, strict=True) for r in self.receipts(layer))
        return {number: value for pair in pairs for number, value in pair}

    def pixels(self, layer: str) -> str:
        """One hash of all of those."""
        return digest(list(self.hashes(layer).values()))

    @property
    def length(self) -> int:
        """The count of frames, or 0 before ingest has finished."""
        return sum(len(shot.frames) for shot in self.receipted(SCAN))

    def forget_scan(self) -> None:
        """Remove all that came from one scan, receipts first, to make way for another."""
        self.check_lease()
        for name in ("receipts", "checks", "carried", self.store.name):
            if (self.folder / name).exists():
                shutil.rmtree(self.folder / name)
        self.report.unlink(missing_ok=True)
        self.drop(Cuts)
        self.drop(Delivery)


_NAMES: dict[type[BaseModel], str] = {
    Manifest: "manifest.json",
    Source: "source.json",
    Cuts: "cuts.json",
    Delivery: "delivery.json",
    Verdict: "verdict.json",
    Receipt: "receipt.json",
    TileReceipt: "tile.json",
    Failure: "failure.json",
}
