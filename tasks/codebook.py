"""The task that builds a codebook."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from oldfilm.api.codebooks import build_codebook

build = task(task_run_name="build {book}", cache_policy=NO_CACHE)(build_codebook)
