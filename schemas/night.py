"""What a nightly run is told, and what it reports."""

import re
from collections import Counter
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, computed_field

from oldfilm.errors import Busy, OldfilmError, ReelHeld, ReelWaiting, printable, sentence
from oldfilm.schemas.manifest import Record

State = Literal["archived", "held", "failed", "waiting"]


def read_deadline(text: str, start: datetime) -> datetime:
    """`06:30` is the next such time here, `8h` or `90m` is that long, or else a date and time."""
    start, typed = start.astimezone(), text.strip()
    try:
        if length := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([hms])", typed.lower()):
            return start + timedelta(seconds=float(length[1]) * 60 ** "smh".index(length[2]))
        if clock := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", typed):
            today = datetime.combine(start.date(), time(int(clock[1]), int(clock[2])))
            return (today + timedelta(days=today.astimezone() <= start)).astimezone()
        if re.match(r"[0-9]{4}-[0-9-]{5}[T ]", typed):
            return datetime.fromisoformat(typed).astimezone()
    except ValueError:
        pass
    raise OldfilmError(f"'{text}' is not a deadline: give a time like 06:30, or a length like 8h.")


def is_past(deadline: datetime | None) -> bool:
    return deadline is not None and datetime.now(UTC) >= deadline


Text = Annotated[str, AfterValidator(printable)]


class Outcome(Record):
    reel: Text
    state: State
    detail: Text
    """The package, or why there is none."""
    earlier: bool = False
    """Whether it was archived before this night."""

    def __str__(self) -> str:
        """The detail, which starts with the reel's name."""
        is_named = self.detail.startswith(f"{self.reel} ")
        return self.detail if is_named else f"{self.reel}: {self.detail}"


def outcome_of(reel: str, error: Exception) -> Outcome:
    waits, held = isinstance(error, ReelWaiting | Busy), isinstance(error, ReelHeld)
    state: State = "waiting" if waits else "held" if held else "failed"
    return Outcome(reel=reel, state=state, detail=sentence(error))


class Night(Record):
    """How a nightly run left each reel of its inbox."""

    reels: tuple[Outcome, ...]
    reasons: dict[Text, Text] = Field(default_factory=dict)
    """Each stray's path, and the rest of a sentence on why it was passed over."""
    cleared: tuple[str, ...] = ()
    """The reels whose work stores were cleared."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def strays(self) -> tuple[str, ...]:
        """The files and folders that belong to no reel."""
        return tuple(self.reasons)

    @property
    def news(self) -> list[Outcome]:
        return [outcome for outcome in self.reels if not outcome.earlier]

    @property
    def troubled(self) -> bool:
        return any(outcome.state in ("held", "failed") for outcome in self.reels)

    def __str__(self) -> str:
        counts = Counter(outcome.state for outcome in self.news)
        states: tuple[State, ...] = "archived", "held", "failed", "waiting"
        parts = [f"{counts[state]} {state}" for state in states]
        parts.append(f"{len(self.reels) - len(self.news)} archived before")
        return ", ".join([*parts, f"{len(self.strays)} stray"] if self.strays else parts)
