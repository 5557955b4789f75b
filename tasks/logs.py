"""oldfilm's log in a run's Logs tab, without tracebacks for outcomes that are no surprise."""

import logging
import os

from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler

from oldfilm.errors import is_expected
from oldfilm.progress import log
from oldfilm.tasks.remedies import in_form_terms


def started_by_worker() -> bool:
    return "PREFECT__FLOW_RUN_ID" in os.environ


class _RunLog(APILogHandler):
    def filter(self, record: logging.LogRecord) -> bool:
        return bool(FlowRunContext.get() or TaskRunContext.get())

    def format(self, record: logging.LogRecord) -> str:
        return in_form_terms(super().format(record))


def _is_news(record: logging.LogRecord) -> bool:
    """Whether Prefect's record says more than the run's final state, which it also logs."""
    return not (record.exc_info and is_expected(record.exc_info[1]))


def connect_log() -> None:
    """Send oldfilm's log to Prefect. A command or a program sets the level; a worker sets none."""
    if not any(isinstance(handler, APILogHandler) for handler in log.handlers):
        log.addHandler(_RunLog())
    if started_by_worker() and not log.level:
        log.setLevel(logging.INFO)
    for name in ("flow_runs", "task_runs", "engine"):
        logging.getLogger(f"prefect.{name}").addFilter(_is_news)
