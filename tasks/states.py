"""The Prefect states in which oldfilm's tasks and flows end."""

from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from oldfilm.errors import ReelWaiting, sentence
from oldfilm.tasks.logs import started_by_worker
from oldfilm.tasks.remedies import in_form_terms

WAITING = "Waiting"
"""The name of the completed state of a run whose reel waits."""


def stopped_by(error: Exception) -> State:
    """The state for an expected error. Prefect's own would show it as a fault in the program."""
    message = in_form_terms(sentence(error))
    if isinstance(error, ReelWaiting):  # No failure. Its message is all that a command gets.
        return Completed(name=WAITING, message=message if started_by_worker() else str(error))
    return Failed(message=message, data=error)


def result_of(state: State) -> Any:
    """What a task or a flow came to. Raises what stopped it, or ReelWaiting."""
    if state.name == WAITING:
        raise ReelWaiting(state.message)
    return state.result()
