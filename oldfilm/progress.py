"""Telling the user how far long work has come."""

import logging
from collections.abc import Iterable

from tqdm import tqdm

log = logging.getLogger("oldfilm")


def bar(label: str, total: int | None, items: Iterable | None = None, unit: str = "frames") -> tqdm:
    """A bar on stderr. It shows only on a terminal, and when oldfilm's log is at INFO."""
    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, label, total, leave=False, unit=f" {unit}", disable=hidden, delay=0.5)
