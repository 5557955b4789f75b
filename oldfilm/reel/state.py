"""A reel's one recorded state, and whether the archive holds what is asked of it.

The record lies outside the reel's folder, so a refused scan has one, and it outlasts that folder.
"""

from contextlib import nullcontext, suppress
from typing import Any, Literal

from pydantic import ValidationError

from oldfilm.errors import Busy, OldfilmError
from oldfilm.reel.packaged import recalled_manifest, recorded_inputs
from oldfilm.reel.whereabouts import note_whereabouts
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Delivery, Inputs, Manifest, Pause, Source, State, now
from oldfilm.store.bag import is_complete
from oldfilm.store.durable import write_whole
from oldfilm.store.files import discard, names_in
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import STATES, Reel
from oldfilm.store.versions import ArchiveVersions, provenance


def _read(reel: Reel) -> State | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
        return State.model_validate_json(reel.state_file.read_bytes())
    return None


def state_of(reel: Reel) -> State | None:
    """The recorded state. A damaged record counts as none, since the next run writes it anew."""
    if state := _read(reel):
        return state
    with suppress(OldfilmError):  # Earlier releases recorded only why a reel stood still.
        if (pause := reel.get(Pause)) and (manifest := reel.get(Manifest)):
            return State(
                state="review" if pause.result else pause.state,
                scan=manifest.scan,
                destination=manifest.destination,
                reason=pause.reason,
                result=pause.result,
                needs_person=bool(pause.result),
                redoing=bool(pause.result),
            )
    return None


def record_state(reel: Reel, state: str, reason: str = "", **details: Any) -> None:
    """Record a registered reel's next state. A requested redo stays until it is archived."""
    reel.check_lease()
    before = state_of(reel)
    kept = {"scan", "destination", *(() if state == "archived" else ("redo", "redoing"))}
    details = (before.model_dump(include=kept) if before else {}) | details
    _write(reel, record := State.model_validate({"state": state, "reason": reason} | details))
    if state == "archived":
        note_whereabouts(reel, record.scan, record.destination)
    reel.drop(Pause)


def record_sighting(
    reel: Reel,
    state: Literal["refused", "waiting", "archived"],
    reason: str,
    scan: Location,
    destination: Location,
) -> None:
    """Record what was found of a reel that no run has taken up.

    A reel that is archived or needs a person stays so, with any refusal noted beside that.
    """
    record = State(state=state, reason=reason, scan=scan, destination=destination)
    if _is_recorded(reel, record):
        return
    with suppress(Busy), take_lease(reel.folder) if reel.is_registered else nullcontext():
        before = state_of(reel)
        if before and state != "archived":
            if before.state == "archived" or (before.needs_person and reel.is_registered):
                refusal = f"Refused on {now():%Y-%m-%d}: {reason}" if state == "refused" else ""
                record = before.model_copy(update={"refusal": refusal})
            else:
                record = record.model_copy(update={"redo": before.redo, "redoing": before.redoing})
        _write(reel, record)


def forget_unseen(work: Location, inbox: Location, seen: set[str]) -> None:
    """Drop the reels that only waited in an inbox, and have since left it or taken other names."""
    for reel in (Reel(work / name) for name in recorded_names(work) - seen):
        state = _read(reel)
        waited = state and state.state == "waiting" and str(state.scan).startswith(f"{inbox}/")
        if waited and not reel.is_registered:
            discard(reel.state_file)


def recorded_names(work: Location) -> set[str]:
    return {n.removesuffix(".json") for n in names_in(work / STATES) if n.endswith(".json")}


def _is_recorded(reel: Reel, record: State) -> bool:
    """Whether this is the recorded state, but for its date."""
    before = _read(reel)
    return before is not None and record == before.model_copy(update={"since": record.since})


def _write(reel: Reel, record: State) -> None:
    """Write a state, unless it is the recorded one, which then keeps its date."""
    if not _is_recorded(reel, record):
        write_whole(reel.state_file, record.model_dump_json())


def pending_hold(reel: Reel) -> State | None:
    """The reel's state, if it needs a person and another run would end alike."""
    state = state_of(reel)
    return state if state and state.needs_person else None


def remembered(reel: Reel, scan: Location, destination: Location) -> Manifest | None:
    """The reel's manifest, or without one what its last package remembers."""
    if manifest := reel.get(Manifest):
        return manifest
    versions = ArchiveVersions(destination / reel.name)
    last = versions.last_record()
    return recalled_manifest(versions.package(last.version), last, scan) if last else None


def already_archived(reel: Reel, manifest: Manifest | None = None) -> Location | None:
    """The latest package, if it holds all that is asked of a registered reel."""
    source, state = reel.get(Source), state_of(reel)
    if source is None or (state and state.redoing):
        return None
    return package_holding(reel, source, manifest or reel.need(Manifest))


def package_holding(reel: Reel, source: Source, manifest: Manifest) -> Location | None:
    """The latest package, if it is whole and was made from this scan by this recipe.

    Weights and stage versions are left out on purpose: an upgrade reprocesses nothing unasked.
    """
    package = ArchiveVersions(manifest.destination / reel.name).latest()
    record = package and provenance(package)
    if not package or not record or record.source.identity != source.identity:
        return None
    origins: list[Inputs] = [recorded_inputs(package, record, manifest.scan)]
    if (delivery := reel.get(Delivery)) and delivery.result == record.result:
        origins.append(delivery)
    same = manifest.content in (origin.content for origin in origins)
    return package if same and is_complete(package) else None
