"""The task that builds a codebook."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from oldfilm.api.codebooks import build_codebook
from oldfilm.errors import OldfilmError
from oldfilm.tasks.states import stopped_by


@task(task_run_name="build {book}", cache_policy=NO_CACHE, persist_result=False)
def build(book: str, pairs: list[tuple[str, str]], options: dict[str, Any]) -> Any:
    try:
        return build_codebook(book, pairs, **options)
    except OldfilmError as error:
        return stopped_by(error)
