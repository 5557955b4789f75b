"""A codebook, and the one safetensors file that holds it."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from oldfilm.codebook.codewords import Codewords
from oldfilm.codebook.pair import Pair, Source
from oldfilm.errors import OldfilmError

FORMAT = 1
MOST_PAIRS = 64
_MOST_BYTES = 256 * 2**20
_KEY = "oldfilm.codebook"


@dataclass(frozen=True, eq=False)
class Codebook:
    wavelengths: np.ndarray | None
    """The bands, in nm; None for a codebook of RGB frames."""
    encoding: str
    """The encoding of the faded RGB frames, or "reflectance"."""
    pairs: tuple[Pair, ...]
    codewords: Codewords
    clusters: Codewords
    fit: Mapping[str, np.ndarray]
    """The weights of the default estimator."""

    @property
    def sources(self) -> list[Source]:
        return [pair.source for pair in self.pairs]

    def picture(self) -> np.ndarray:
        """8-bit RGB, a row for each pair: both frames as a chequerboard, and the mask in blue."""
        overlays = [pair.overlay for pair in self.pairs]
        width = max(overlay.shape[1] for overlay in overlays)
        return np.vstack([np.pad(x, [(0, 0), (0, width - x.shape[1]), (0, 0)]) for x in overlays])

    def save(self, path: Path) -> None:
        """Writes the file whole, or not at all."""
        arrays = {f"fit/{name}": array for name, array in self.fit.items()}
        for group, words in ("codewords", self.codewords), ("clusters", self.clusters):
            arrays |= {f"{group}/{f.name}": getattr(words, f.name) for f in fields(words)}
        for n, pair in enumerate(self.pairs):
            arrays |= {
                f"pair{n}/{x}": getattr(pair, x).astype(np.float16) for x in ("good", "faded")
            }
            arrays[f"pair{n}/overlay"] = pair.overlay
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        record = {
            "format": FORMAT,
            "wavelengths": None if self.wavelengths is None else self.wavelengths.tolist(),
            "encoding": self.encoding,
            "sources": [asdict(source) for source in self.sources],
        }
        record["sha256"] = _digest(record, arrays)
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(save(arrays, {_KEY: json.dumps(record)}))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            if partial.exists():
                partial.unlink()
            raise OldfilmError(
                f"Cannot write {path} ({error.strerror}): choose another place."
            ) from error

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        if not path.is_file():
            raise OldfilmError(f"There is no codebook at {path}: check the path, or build one.")
        try:
            book = cls._from(*_read(path))
            if not book._is_finite():
                raise OldfilmError(f"{path} holds values that are not numbers: build it again.")
            return book
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise OldfilmError(
                f"{path} is not a codebook, or is damaged or unreadable: copy or build it again."
            ) from error

    def _is_finite(self) -> bool:
        """Whether every value is a number, but for a pair's masked pixels, which are NaN."""
        groups = self.codewords, self.clusters
        arrays = [getattr(words, field.name) for words in groups for field in fields(words)]
        arrays += [*self.fit.values(), 0 if self.wavelengths is None else self.wavelengths]
        return all(np.isfinite(x).all() for x in arrays) and all(p.usable.any() for p in self.pairs)

    @classmethod
    def _from(cls, record: dict, arrays: dict[str, np.ndarray]) -> "Codebook":
        groups: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            group, name = key.split("/")
            widened = array.astype(np.float32) if array.dtype == np.float16 else array
            groups.setdefault(group, {})[name] = widened
        return cls(
            None if record["wavelengths"] is None else np.array(record["wavelengths"]),
            record["encoding"],
            tuple(Pair(Source(**s), **groups[f"pair{n}"]) for n, s in enumerate(record["sources"])),
            Codewords(**groups["codewords"]),
            Codewords(**groups["clusters"]),
            groups["fit"],
        )


def _read(path: Path) -> tuple[dict, dict[str, np.ndarray]]:
    if path.stat().st_size > _MOST_BYTES:
        raise OldfilmError(f"{path} is larger than any codebook: check that it is the right file.")
    with safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()[_KEY])
        if record["format"] > FORMAT:
            raise OldfilmError(
                f"{path} is a codebook of format {record['format']}, newer than {FORMAT}: "
                "upgrade oldfilm, or build it again."
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if record.pop("sha256") != _digest(record, arrays):
        raise ValueError("the checksum differs")
    return record, arrays


def _digest(record: dict, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(record).encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()
