"""Restore a film scan unattended, check the result, and archive it."""

import os
from importlib import import_module
from typing import Any

# Prefect reports usage unless it finds these as it loads.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
# Torch's threads spin while they wait for each other, which on a busy machine is far slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages for its frame-sized tensors.

# Each name loads on first use: the array code must import on a host without Prefect or Zarr.
_HOMES = {
    "CubeSettings": "schemas.recipe",
    "OldfilmError": "errors",
    "Plan": "training.plan",
    "Recipe": "schemas.recipe",
    "ReelHeld": "errors",
    "ReelWaiting": "errors",
    "ScanError": "errors",
    "approve": "flows.run",
    "build_codebook": "pipeline.codebooks",
    "colourise": "pipeline.colourise",
    "degrade": "pipeline.degrade",
    "demo": "flows.run",
    "evaluate": "pipeline.evaluate",
    "find_shots": "pipeline.shots",
    "inspect": "pipeline.inspect",
    "nightly": "flows.run",
    "plan_rerun": "flows.run",
    "read_recipe": "schemas.recipe",
    "rerun": "flows.run",
    "restore": "pipeline.direct",
    "run": "flows.run",
    "serve": "flows.serve",
    "status": "pipeline.status",
    "train": "training.loop",
    "unfade": "pipeline.unfade",
    "verify": "pipeline.bag",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
