"""The morning page: every reel and where it stands, from one small record each."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from oldfilm.errors import OldfilmError, sentence
from oldfilm.imaging.threads import in_parallel
from oldfilm.pipeline.status import find_reel, reel_status
from oldfilm.reel.state import recorded_names, state_of
from oldfilm.schemas.location import Location
from oldfilm.store import paths
from oldfilm.store.files import names_in, threads_for
from oldfilm.store.lease import is_leased
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions

_ORDER = "held", "review", "refused", "unfinished", "running", "waiting", "archived"
"""The first four need a person."""
_LONGEST_REASON = 400


class Standing(NamedTuple):
    name: str
    state: str
    since: datetime | None = None
    reason: str = ""
    result: str | None = None
    """The result that waits for review."""


@dataclass(frozen=True)
class Reels:
    """Those of a work folder, and any in an archive that it has forgotten."""

    work: Location
    archive: Location | None = None

    def standings(self) -> list[Standing]:
        """What needs a person comes first, and within a state the newest."""
        names = {*recorded_names(self.work), *names_in(self.work)}
        names |= set(names_in(self.archive) if self.archive else ())
        threads = threads_for(self.work)
        found = in_parallel(self.standing, sorted(n for n in names if n[0] != "."), threads)
        return sorted(
            filter(None, found),
            key=lambda s: (_ORDER.index(s.state), -s.since.timestamp() if s.since else 0),
        )

    def standing(self, name: str) -> Standing | None:
        try:
            return self._standing(Reel(self.work / name))
        except (OldfilmError, PermissionError) as error:  # It must not hide the other reels.
            return Standing(name, "unfinished", reason=sentence(error))

    def _standing(self, reel: Reel) -> Standing | None:
        if state := state_of(reel):
            shown, reason = str(state.state), state.reason
            if shown == "running" and not is_leased(reel.folder):
                shown, reason = "unfinished", reason or "Its run was cut short."
            elif shown == "held":  # The rest of it is for those who have no app.
                reason = reason.partition(f": see {reel.report}")[0].removeprefix(
                    f"{reel.name} is "
                )
                reason = f"{reason[:1].upper()}{reason[1:].rstrip('.')}."
            elif shown == "review":
                reason = "It passed its checks, and waits for approval."
            reason = f"{reason[:_LONGEST_REASON]} {state.refusal[:_LONGEST_REASON]}".strip()
            return Standing(reel.name, shown, state.since, reason, state.result)
        if reel.is_registered:  # Earlier releases recorded no state.
            status = reel_status(reel)
            return Standing(reel.name, status.state, status.since, " ".join(status.findings[:1]))
        if self.archive and (record := ArchiveVersions(self.archive / reel.name).last_record()):
            reason = "The work folder does not know it, so it can be watched but not changed."
            return Standing(reel.name, "archived", record.created, reason)
        return None

    def find(self, name: str) -> Reel:
        """A reel by a name that came from outside, and so may lead anywhere."""
        name = paths.reel_name(name)
        if self.archive and ArchiveVersions(paths.inside(self.archive, name)).versions():
            return Reel(paths.inside(self.work, name))
        return find_reel(name, self.work)
