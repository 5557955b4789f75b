"""What all of oldfilm's flows share: their log, how they end, and the layout of their forms."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import Flow, flow
from pydantic import MISSING

from oldfilm.errors import is_expected, plain_s3_faults
from oldfilm.tasks.logs import connect_log
from oldfilm.tasks.states import stopped_by


def oldfilm_flow[**P](name: str, run_name: Any) -> Callable[[Callable[P, Any]], Flow[P, Any]]:
    """Declare a flow, which an expected error ends with one sentence."""

    def declare(function: Callable[P, Any]) -> Flow[P, Any]:
        @wraps(function)
        def run(*given: P.args, **named: P.kwargs) -> Any:
            connect_log()
            try:
                with plain_s3_faults():
                    return function(*given, **named)
            except Exception as error:
                if not is_expected(error):
                    raise
                return stopped_by(error)

        declared = flow(name=name, flow_run_name=run_name, persist_result=False)(run)
        declared.__signature__ = _form(function)  # type: ignore[attr-defined]
        return declared

    return declare


def _form(function: Callable) -> inspect.Signature:
    """The signature from which Prefect makes the form. A call follows the function's own.

    The long forms within the form come last. The UI would submit a default of None, which is no
    number, so that is left out.
    """
    fields = [
        each.replace(
            kind=each.KEYWORD_ONLY, default=MISSING if each.default is None else each.default
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return inspect.Signature(sorted(fields, key=lambda each: isinstance(each.default, dict)))
