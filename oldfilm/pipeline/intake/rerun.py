"""A restorer's decisions about a reel, as an order for its next run."""

import getpass
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.intake.register import already_archived, pending_hold
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.qc.waivers import waive
from oldfilm.pipeline.shots import check_starts, shots_of
from oldfilm.pipeline.status import ShotStatus, find_reel, reel_status
from oldfilm.reel.plan import jobs, steps
from oldfilm.reel.tiles import UNFADED_CUBE, tiles
from oldfilm.schemas.manifest import Approval, Cuts, Manifest, Pause, Shot, TileReceipt
from oldfilm.schemas.recipe import Recipe, ShotSettings
from oldfilm.stages import STAGES
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel

_AS_SCANNED = dict.fromkeys(STAGES.values(), "off")
_EVERY_SHOT = {"weights", "method", "matcher", "picture"}
"""Settings that change pixels, and that a reel has only one of."""


@dataclass(frozen=True)
class Rerun:
    reel: str
    work: Place | None = None
    shots: str | Sequence[int] | None = None
    """Numbers, text such as `3,7-9`, or `all`. By default, those that failed."""
    recipe: Recipe = field(default_factory=Recipe)
    keep: bool = False
    """Keep the shots as they were scanned."""
    waive: Sequence[str] = ()
    reason: str = ""
    by: str | None = None
    review: bool | None = None

    def order(self) -> RunRequest:
        reel = find_reel(self.reel, self.work)
        known = reel_status(reel).shots
        named = _chosen(self.shots, known, reel.name)
        failed = [_frames(shot) for shot in known if shot.state == "failed"]
        stated = self.recipe.model_dump(exclude_unset=True) | (_AS_SCANNED if self.keep else {})
        settings = {name: value for name, value in stated.items() if value != {}}
        if self.keep and not (named or failed):
            raise OldfilmError(
                f"No shot of {reel.name} has failed: name those to keep, in --shots."
            )
        if self.shots == "all":
            treated = []
            settings |= {"shots": ()} if self.keep else {}
        elif (treated := named or failed) and named and (wide := settings.keys() & _EVERY_SHOT):
            raise OldfilmError(f"All of a reel's shots share its {min(wide)}: leave out --shots.")
        recipe = _decided(reel, settings, treated)
        if known:
            check_starts(reel, recipe, known[-1].stop)
        by = self.by or getpass.getuser()
        waivers = [w for c in self.waive for w in waive(reel, c, named or None, self.reason, by)]
        redo = () if settings or waivers else tuple(named)
        return replace(
            _as_before(reel), recipe=recipe, review=self.review, waivers=tuple(waivers), redo=redo
        )


def _as_before(reel: Reel) -> RunRequest:
    manifest = reel.need(Manifest)
    return RunRequest(
        str(manifest.scan), str(manifest.destination), str(reel.folder.parent), reel.name
    )


def _frames(shot: Shot) -> Shot:
    return Shot(start=shot.start, stop=shot.stop)


def _chosen(given: str | Sequence[int] | None, known: list[ShotStatus], reel: str) -> list[Shot]:
    text = given if isinstance(given, str) else ",".join(map(str, given or ()))
    if text == "all":
        return [_frames(shot) for shot in known]
    numbers: set[int] = set()
    for word in text.replace(",", " ").split():
        ends = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
        if not ends or not int(ends[1]) <= int(ends[2] or ends[1]) < len(known):
            raise OldfilmError(
                f"{reel} has {len(known)} shots, counted from 0, and '{word}' is not among them: "
                "give numbers as in 3,7-9."
            )
        numbers.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return [_frames(known[number]) for number in sorted(numbers)]


def _decided(reel: Reel, settings: dict[str, Any], shots: list[Shot]) -> Recipe:
    """A stage's setting goes to these shots, or without any to the reel. Corrected cuts add up."""
    own = {name: settings[name] for name in STAGES.values() if shots and name in settings}
    cuts = {name: settings[name] for name in ("add_cuts", "remove_cuts") if settings.get(name)}
    rest = {name: value for name, value in settings.items() if name not in own | cuts}
    recipe = Recipe(**rest).over(reel.need(Manifest).recipe)
    _check_removable(reel, recipe, cuts.get("remove_cuts", ()))
    recipe = recipe.with_cuts(cuts.get("add_cuts", ()), cuts.get("remove_cuts", ()))
    for shot in shots if own else ():
        recipe = recipe.with_shot(ShotSettings(**dict(shot), **own))
    return recipe


def _check_removable(reel: Reel, recipe: Recipe, frames: Sequence[int]) -> None:
    found, gaps = reel.get(Cuts), reel.need(Manifest).info.gaps
    fixed = {edge for shot in recipe.shots for edge in (shot.start, shot.stop)}
    for frame in frames:
        if frame in fixed | {gap.at for gap in gaps}:
            raise OldfilmError(
                f"At frame {frame} of {reel.name} there is a gap, or the recipe's `shots` change, "
                "so it must stay a cut: give `shots` one range across it, or leave it."
            )
        if frame not in (*(found.starts if found else ()), *recipe.add_cuts):
            raise OldfilmError(
                f"{reel.name} has no cut at frame {frame}: give the first frame of a shot, "
                "as `oldfilm status` lists them."
            )


def approving(name: str, work: Place | None, by: str | None, note: str) -> RunRequest:
    """The order to publish the result that waits for review."""
    reel = find_reel(name, work)
    if already_archived(reel):
        return _as_before(reel)
    pause = pending_hold(reel)
    earlier = reel.need(Manifest).approval
    if pause is None and earlier:  # Its publishing was cut short. A changed result waits again.
        return _as_before(reel)
    if pause is None or pause.result is None:
        raise OldfilmError(
            f"{reel.name} has no result that waits for approval: `oldfilm status {reel.name}` "
            "says what it needs."
        )
    approval = Approval(result=pause.result, by=by or getpass.getuser(), note=note)
    return replace(_as_before(reel), approval=approval)


def reopen(reel: Reel, shots: Sequence[Shot]) -> None:
    """Have these shots treated again."""
    reel.drop(Pause)
    frames, info = {frame for shot in shots for frame in shot.frames}, reel.need(Manifest).info
    for kind in STAGES:
        reel.drop_receipts(kind.layer, frames)
    for tile in (tile for frame in frames if info.cubes for tile in tiles(info, frame)):
        reel.drop(TileReceipt, UNFADED_CUBE, tile)


@dataclass(frozen=True)
class _Supposed(Reel):
    """A reel as it would be with another manifest."""

    manifest: Manifest | None = None

    def need(self, kind: Any, *where: Any, **named: Any) -> Any:
        return self.manifest if kind is Manifest else super().need(kind, *where, **named)


def forecast(order: RunRequest) -> list[str]:
    """What an order would do, in lines. Nothing is written."""
    real = find_reel(order.name or "", order.work)
    manifest = real.need(Manifest)
    recipe = order.recipe_for(manifest, archived=False)
    reel = _Supposed(real.folder, None, manifest.model_copy(update={"recipe": recipe}))
    if not order.redo and (package := already_archived(reel)):
        return [f"nothing to do: it is archived as {package}"]
    lines = [f"waive {waiver.check}: {waiver.finding}" for waiver in order.waivers]
    if not reel.length:
        return [*lines, "ingest the scan, and treat every shot", "check and archive"]
    undone = {job.number for step in steps(reel) for job in jobs(reel, step) if not job.is_done()}
    for number, shot in enumerate(shots_of(reel)):
        if number in undone or shot in order.redo:
            lines.append(f"treat shot {number} ({shot}), mode {recipe.at(shot.start)['mode']}")
    return [*lines, "check and archive"]
