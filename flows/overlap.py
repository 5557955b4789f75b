"""Taking reels in turn, so that one is restored while the one before it is packaged."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from threading import Event, Thread

_SECONDS_TO_STOP = 10


class Turn:
    """One reel's run, on a thread that does not outlive the process."""

    def __init__(self) -> None:
        self.packaging, self.cancelled, self.ended = Event(), Event(), Future[object]()

    def start(self, take: Callable[[], object]) -> None:
        Thread(target=copy_context().run, args=(self._run, take), daemon=True).start()

    def _run(self, take: Callable[[], object]) -> None:
        current_turn.set(self)
        try:
            self.ended.set_result(take())
        except BaseException as error:
            self.ended.set_exception(error)
        self.packaging.set()


current_turn = ContextVar[Turn | None]("current_turn", default=None)


def overlapped(takes: Iterable[Callable[[], object]]) -> None:
    """Start each call once the one before is packaging, and the one before that has ended."""
    turns: list[Turn] = []
    try:
        for take in takes:
            turns.append(Turn())
            turns[-1].start(take)
            turns[-1].packaging.wait()
            if len(turns) > 1:
                turns[0].ended.result()
                del turns[0]
        for turn in turns:
            turn.ended.result()
    finally:  # If the night is cancelled, its reels start nothing more.
        for turn in turns:
            turn.cancelled.set()
        wait([turn.ended for turn in turns], _SECONDS_TO_STOP)
