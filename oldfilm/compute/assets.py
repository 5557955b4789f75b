"""Getting a job's codebook, key frames and weights to a worker that shares only the store."""

from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.jobs import Work
from oldfilm.rtn.hub import MODEL_FILES, model_folder
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import digest
from oldfilm.stages import SETTINGS
from oldfilm.stages.files import sha256
from oldfilm.stages.settings import Model
from oldfilm.store.files import copy, scratch


@dataclass(frozen=True)
class _Asset:
    """A folder in the store that is named after its contents."""

    folder: Location
    names: tuple[str, ...]

    def unpack(self) -> Path | str:
        """The local copy, which a worker keeps so that it is fetched and loaded once."""
        here = scratch("assets", self.folder.name)
        for name in self.names:
            if not (here / name).exists():
                copy(self.folder / name, here / name)
        return here / self.names[0] if len(self.names) == 1 else str(here)


@dataclass(frozen=True)
class RemoteJob:
    """A job whose stage names assets in place of files."""

    job: Work
    identity: dict[str, str | int] | None

    def unpack(self) -> Work:
        if self.job.stage is None:
            return self.job
        settings = {name: _unpacked(value) for name, value in vars(self.job.stage).items()}
        stage = type(self.job.stage)(**settings)
        if stage.identity() != self.identity:
            raise OldfilmError(
                f"A worker has another version of oldfilm, or damaged files in {scratch('assets')}"
                ": install this version on every worker, and empty that folder."
            )
        return replace(self.job, stage=stage)  # type: ignore[arg-type]


def _unpacked(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unpacked, value))
    return value.unpack() if isinstance(value, _Asset) else value


def remote_jobs(jobs: list[Work]) -> list[RemoteJob]:
    """Put in the store what these jobs of one reel need."""

    @cache
    def asset(*files: Path) -> _Asset:
        folder = jobs[0].reel.assets / digest([sha256(file, "file") for file in files])
        names = [file.name for file in files] if files[1:] else [f"file{files[0].suffix}"]
        for file, name in zip(files, names, strict=True):
            if not (folder / name).exists():
                copy(file, folder / name)
        return _Asset(folder, tuple(names))

    def packed(name: str, value: Any) -> Any:
        if name in SETTINGS and SETTINGS[name].type is Model:
            return asset(*(model_folder(value) / file for file in MODEL_FILES))
        if isinstance(value, tuple):
            return tuple(packed("", each) for each in value)
        return asset(value) if isinstance(value, Path) else value

    @cache
    def sent(stage: Any) -> tuple[Any, Any]:
        settings = {f.name: packed(f.name, getattr(stage, f.name)) for f in fields(stage)}
        return replace(stage, **settings), stage.identity()

    def remote(job: Any) -> RemoteJob:
        if job.stage is None:
            return RemoteJob(job, None)
        stage, identity = sent(job.stage)
        return RemoteJob(replace(job, stage=stage), identity)

    return [*map(remote, jobs)]
