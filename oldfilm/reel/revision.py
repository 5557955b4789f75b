"""One name for all that has been decided about a reel, so that a stale page decides nothing."""

from oldfilm.errors import Busy
from oldfilm.reel.state import state_of
from oldfilm.schemas.manifest import Manifest, digest
from oldfilm.store.reel import Reel


class Stale(Busy):
    """A decision was made on a view of a reel that has since changed."""


def revision(reel: Reel) -> str:
    """It changes with every decision and every state, and when the store is cleared."""
    records = reel.get(Manifest), state_of(reel)
    texts = [each and each.model_dump_json(exclude={"refusal"}) for each in records]
    return digest(texts, reel.length)[:20]


def check_revision(reel: Reel, seen: str | None) -> None:
    if seen is not None and seen != revision(reel):
        raise Stale(
            f"{reel.name} has changed since you opened it, so nothing was done: look at it as it "
            "now is, and decide again."
        )
