"""Restore a film scan unattended, check the result, and archive it."""

import os

import lazy_loader

# Prefect reports usage unless it finds these as it loads.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
# Torch's threads spin while they wait for each other, which on a busy machine is far slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# Each name loads on first use: the array code must import on a host without Prefect or Zarr.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
