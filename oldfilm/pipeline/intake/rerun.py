"""A restorer's decisions about a reel, as a request for its next run."""

import getpass
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.intake.edit_lists import with_new_list
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.pending import jobs
from oldfilm.pipeline.qc.waivers import waive
from oldfilm.pipeline.shots import check_starts
from oldfilm.pipeline.status import ShotStatus, find_reel, reel_status
from oldfilm.progress import log
from oldfilm.reel.actions import RESULT_DIGITS
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.state import package_holding, remembered, state_of
from oldfilm.schemas.manifest import Approval, Cuts, Manifest, Shot, Source, now
from oldfilm.schemas.recipe import Recipe, ShotSettings, make_recipe
from oldfilm.schemas.regions import Region, signed
from oldfilm.stages import SETTINGS, STAGES, Correct
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions

_AS_SCANNED = {kind.switch().name: "off" for kind in STAGES if kind.switch().by_range}
_BY_RANGE = {name for name, setting in SETTINGS.items() if setting.by_range}
_WHOLE_REEL = {"picture", "transfer", *SETTINGS} - _BY_RANGE - {"regions"}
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
    """None stands for the user who runs this."""
    review: bool | None = None
    remove_regions: Sequence[int] = ()
    """Corrections to take back, by their places in the reel's `regions`."""

    def request(self) -> RunRequest:
        reel = find_reel(self.reel, self.work)
        manifest, known = memory(reel), reel_status(reel).shots
        named, is_all = _chosen(self.shots, known, reel.name), self.shots == "all"
        failed = [_frames(shot) for shot in known if shot.state == "failed"]
        manifest = manifest if self.recipe.edl else with_new_list(manifest, reel.name)
        timed = Recipe(**manifest.recipe.clock | self.recipe.clock).timed(manifest.info)
        asked = self.recipe.counted(timed)
        stated = asked.model_dump(exclude_unset=True) | (_AS_SCANNED if self.keep else {})
        settings = {name: value for name, value in stated.items() if value != {}}
        if self.keep and not (named or failed):
            raise OldfilmError(
                f"No shot of {reel.name} has failed: name those to keep, in --shots."
            )
        if named and not is_all and (wide := settings.keys() & _WHOLE_REEL):
            raise OldfilmError(f"All of a reel's shots share its {min(wide)}: leave out --shots.")
        recipe = (
            _without_exceptions(manifest.recipe, settings, known) if is_all else manifest.recipe
        )
        recipe = _decided(reel, manifest, recipe, settings, [] if is_all else named or failed)
        recipe = make_recipe(regions=self._regions(manifest.recipe, asked)).over(recipe)
        if known:
            check_starts(manifest.scan, recipe, known[-1].stop)
        waivers, plan = [], ReelPlan.of(reel, manifest)
        for check in self.waive:
            waivers += waive(plan, check, named or None, _reason(self.reason, check), _who(self.by))
        return replace(
            _as_before(reel, manifest),
            recipe=recipe,
            review=self.review,
            waivers=tuple(waivers),
            withdrawn=tuple(set(manifest.recipe.regions) - set(recipe.regions)),
            redo=() if waivers else tuple(named),
        )

    def _regions(self, earlier: Recipe, asked: Recipe) -> list[Region]:
        """Corrections add up, until they are taken back one by one, or cleared."""
        had, removed = earlier.regions, set(self.remove_regions)
        if unknown := removed - set(range(len(had))):
            raise OldfilmError(
                f"{self.reel} has {len(had)} regions, counted from 0, and {min(unknown)} is not "
                "among them: its report lists them."
            )
        if not asked.regions and "regions" in asked.model_fields_set:
            return []
        named = all(region.by for region in asked.regions)
        added = signed(asked.regions, "" if named else _who(self.by), now())
        return [*(region for n, region in enumerate(had) if n not in removed), *added]


def memory(reel: Reel) -> Manifest:
    """What a reel remembers, in its work folder or in its last package."""
    state = state_of(reel)
    manifest = remembered(reel, state.scan, state.destination) if state else reel.get(Manifest)
    if manifest is None:
        raise OldfilmError(
            f"{reel.name} was never taken in, so it has nothing to go on from: `oldfilm status` "
            "says why, and `oldfilm run` tries its scan again."
        )
    return manifest


def _as_before(reel: Reel, manifest: Manifest) -> RunRequest:
    scan, archive, work = map(str, (manifest.scan, manifest.destination, reel.folder.parent))
    return RunRequest(scan, archive, work, reel.name, looks_beside=False)


def _text(typed: str, what: str) -> str:
    """Text that provenance and PREMIS, which is XML, can both hold."""
    if re.search("[\\ud800-\\udfff]", typed):
        raise OldfilmError(f"The {what} is not UTF-8: set your terminal to that, and retype it.")
    if re.search("[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\\ufffe\\uffff]", typed) or len(typed) > 10_000:
        raise OldfilmError(f"The {what} has a control character or is over 10,000 long: retype it.")
    return typed.strip()


def _who(by: str | None) -> str:
    name = _text(getpass.getuser() if by is None else by, "name")
    if not any(map(str.isalnum, name)):
        raise OldfilmError("The package records who decided this: give your name with --by.")
    return name


def _reason(typed: str, check: str) -> str:
    # Pages that earlier releases wrote offer a command with these words in place of a reason.
    reason = _text(typed, "reason")
    if not any(map(str.isalnum, reason)) or reason.lower() == "why it is acceptable":
        raise OldfilmError(f"A waiver of {check} needs a reason: give your own with --reason.")
    return reason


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


def _without_exceptions(recipe: Recipe, settings: dict[str, Any], known: Sequence[Shot]) -> Recipe:
    """The recipe with no range's own value of these settings. An emptied range leaves its cuts."""
    ranges, cuts = [], set[int]()
    for shot in recipe.shots:
        own = {name: value for name, value in shot.stated.items() if name not in settings}
        if own:
            ranges.append({"start": shot.start, "stop": shot.stop} | own)
        else:
            cuts |= {shot.start, shot.stop}
    cuts &= {shot.start for shot in known[1:]}
    return make_recipe(shots=ranges).over(recipe).with_cuts(cuts, ())


def _decided(
    reel: Reel, manifest: Manifest, earlier: Recipe, settings: dict[str, Any], shots: list[Shot]
) -> Recipe:
    """The recipe with new settings for these shots, or else for the reel. Corrected cuts add up."""
    own = {name: value for name, value in settings.items() if shots and name in _BY_RANGE}
    cuts = {name: settings[name] for name in ("add_cuts", "remove_cuts") if settings.get(name)}
    rest = {name: value for name, value in settings.items() if name not in own | cuts}
    recipe = Recipe(**rest).over(earlier)
    if "remove_cuts" in cuts:
        _check_removable(reel, manifest, recipe, cuts["remove_cuts"])
    recipe = recipe.with_cuts(cuts.get("add_cuts", ()), cuts.get("remove_cuts", ()))
    return recipe.with_shots([ShotSettings(**dict(shot), **own) for shot in shots if own])


def _check_removable(reel: Reel, manifest: Manifest, recipe: Recipe, frames: Sequence[int]) -> None:
    fixed = {edge for shot in recipe.shots for edge in (shot.start, shot.stop)}
    fixed |= {gap.at for gap in manifest.info.gaps}
    cuts = {*recipe.add_cuts, *recipe.remove_cuts}
    if found := reel.get(Cuts):
        cuts |= found.in_force
    elif record := ArchiveVersions(manifest.destination / reel.name).last_record():
        cuts |= {shot.start for shot in record.shots}
    for frame in frames:
        if frame in fixed:
            raise OldfilmError(
                f"At frame {frame} of {reel.name} there is a gap, or the recipe's `shots` change, "
                "so it must stay a cut: give `shots` one range across it, or leave it."
            )
        if frame not in cuts:
            raise OldfilmError(
                f"{reel.name} has no cut at frame {frame}: give the first frame of a shot, "
                "as `oldfilm status` lists them."
            )


def approving(
    name: str, work: Place | None, by: str | None, note: str, result: str | None = None
) -> RunRequest:
    """The request to publish what waits for review, provided that it is the `result` named."""
    reel, by, note = find_reel(name, work), _who(by), _text(note, "note")
    manifest, status, state = memory(reel), reel_status(reel), state_of(reel)
    request, waiting = _as_before(reel, manifest), state and state.result
    # One that was approved, and whose publishing was cut short. A changed result waits again.
    approved = status.state in ("waiting", "unfinished") and manifest.approval
    current = status.result or (approved.result if approved else "")
    if not current:
        raise OldfilmError(
            f"{reel.name} has no result that waits for approval: `oldfilm status {reel.name}` "
            "says what it needs."
        )
    named = (result or "").strip().lower()
    if named and not (len(named) >= RESULT_DIGITS and current.startswith(named)):
        raise OldfilmError(
            f"The result {named} is not the one that {reel.name} now has, so nothing was approved: "
            f"open {status.report or 'its report'} again, and approve what it shows."
        )
    if status.package:
        log.warning("%s is already archived, so this approval was not recorded.", reel.name)
    elif waiting:
        return replace(request, approval=Approval(result=waiting, by=by, note=note))
    return request


def forecast(request: RunRequest) -> list[str]:
    """What a rerun would do, in lines. Nothing is written."""
    reel = find_reel(request.name or "", request.work)
    before, source, state = memory(reel), reel.get(Source), state_of(reel)
    recipe = request.recipe_for(before, before.info, archived=False)
    plan = ReelPlan.of(reel, before.model_copy(update={"recipe": recipe}))
    redoing = request.redo or (state and state.redoing)
    if source and not redoing and (package := package_holding(reel, source, plan.manifest)):
        return [f"nothing to do: it is archived as {package}"]
    review = before.review if request.review is None else request.review
    end = "check, and wait for review" if review else "check and archive"
    lines = [f"waive {waiver.check}: {waiver.finding}" for waiver in request.waivers]
    if not plan.length or recipe.transfer != before.recipe.transfer:
        return [*lines, "ingest the scan, and treat every shot", end]
    pending = [job for step in plan.steps for job in jobs(plan, step) if not job.is_done()]
    undone = {job.number for job in pending if job.step.kind is not Correct}
    changed = set(recipe.regions) ^ set(before.recipe.regions)
    redo = {*request.redo, *(state.redo if state else ())}
    for number, shot in enumerate(plan.shots):
        if number in undone or shot in redo:
            lines.append(f"treat shot {number} ({shot}), mode {recipe.at(shot.start)['mode']}")
    lines += [
        f"correct the result, with {region}" for region in recipe.regions if region in changed
    ]
    lines += [f"take back {region}" for region in before.recipe.regions if region in changed]
    return [*lines, end]
