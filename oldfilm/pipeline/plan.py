"""Which layers a reel's recipe asks for, and which of their shots are still to do."""

from dataclasses import dataclass
from typing import NamedTuple

from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.progress import log
from oldfilm.pipeline.shots import shots_of
from oldfilm.schemas.manifest import SCAN, Failure, Manifest, Receipt, Shot, Verdict, digest
from oldfilm.stages import STAGES, Stage, configure
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


class Step(NamedTuple):
    """A stage's place in a reel's chain of layers."""

    kind: type[Stage]
    source: str

    @property
    def layer(self) -> str:
        return self.kind.layer


@dataclass(frozen=True)
class Job:
    """One shot of one layer: all that a worker needs, and no pixels."""

    reel: Reel
    step: Step
    number: int
    shot: Shot
    picture: Picture
    stage: Stage | None
    """None where the recipe leaves this shot as it is."""
    fingerprint: str

    @property
    def title(self) -> str:
        return f"{self.reel.name}: {self.step.layer} shot {self.number} ({self.shot})"

    @property
    def size(self) -> int:
        return len(self.shot.frames)

    def is_done(self) -> bool:
        receipt = self.reel.get(Receipt, self.step.layer, self.shot)
        return receipt is not None and receipt.fingerprint == self.fingerprint

    def fail(self, reason: str) -> None:
        log.warning("%s failed: %s", self.title, reason)
        self.reel.put(Failure(reason=reason), self.step.layer, self.shot)


def steps(reel: Reel) -> list[Step]:
    recipe, chain, source = reel.need(Manifest).recipe, [], SCAN
    starts = [shot.start for shot in shots_of(reel)]
    for kind in STAGES:
        if any(configure(kind, recipe.at(start)) for start in starts):
            chain.append(Step(kind, source))
            source = kind.layer
    return chain


def layers(reel: Reel) -> list[str]:
    """From the scan to the layer that is delivered."""
    return [SCAN, *(step.layer for step in steps(reel))]


def jobs(reel: Reel, step: Step) -> list[Job]:
    manifest, inputs, planned = reel.need(Manifest), reel.hashes(step.source), []
    for number, shot in enumerate(shots_of(reel)):
        stage = configure(step.kind, manifest.recipe.at(shot.start))
        hashes = [inputs.get(frame) for frame in shot.frames]
        fingerprint = digest(shot.start, shot.stop, hashes, stage and stage.identity())
        planned.append(Job(reel, step, number, shot, manifest.info.picture, stage, fingerprint))
    return planned


def open_jobs(reel: Reel, step: Step) -> list[Job]:
    """Clear the way for the missing, failed and outdated shots, and list them, longest first.

    Their receipts go before any pixel is written, and so do those of shots that were cut otherwise.
    """
    planned = jobs(reel, step)
    done = {job.shot for job in planned if job.is_done()}
    reel.drop(Verdict, step.layer)
    for shot in set(reel.receipted(step.layer)) - done:
        reel.drop(Receipt, step.layer, shot)
    Layer.for_pictures(reel.store, step.layer, reel.length, planned[0].picture)
    Layer.for_traces(reel.store, step.kind.trace, reel.length, planned[0].picture)
    pending = (job for job in planned if job.shot not in done)
    return sorted(pending, key=lambda job: -job.size)
