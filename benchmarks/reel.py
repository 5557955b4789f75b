"""A 10-bit DPX reel of several shots, from scan to archive, and what a feature film would need."""

import math
from pathlib import Path

from benchmarks import film, table
from benchmarks.interfaces import emptied
from benchmarks.stages import rtn_seconds
from benchmarks.steps import packaging_seconds
from benchmarks.timing import call
from oldfilm.store.files import sizes_under

_REELS = {"2K": (film.TWO_K, [28, 12]), "4K": (film.FOUR_K, [7])}
_FEATURE = 90 * 60 * 24
_NIGHT = 10
"""Hours."""
_STEPS = "ingest", "measure", "shots", "restored", "package", "report", "verify"


def run(folder: Path, seed: int) -> None:
    table.heading("Core-seconds a frame", *_STEPS, "All", "Lead of repair", "Of packaging", "GB")
    sizing = {}
    for name, (size, lengths) in _REELS.items():
        scan, frames = emptied(folder / "scan"), sum(lengths)
        film.save_dpx(scan, film.worn(seed, lengths), size)
        cost = call("directly", scan, out := emptied(folder / "out"), fps=24)
        disks = [sum(sizes_under(each).values()) / frames for each in (scan, out / "w", out / "a")]
        each = {step: seconds / frames for step, seconds in cost.steps.items()}
        sizing[name] = disks, each["call"], each["restored"]
        theirs = packaging_seconds(scan, scan / "%06d.dpx", emptied(out)) / frames
        leads = rtn_seconds(1, size) / each["restored"], theirs / each["package"]
        figures = (f"{each[step]:.2f}" for step in (*_STEPS, "call"))
        leading = (f"{table.figure(lead)}x" for lead in leads)
        table.row(f"{name}, {frames} frames", *figures, *leading, f"{cost.gigabytes:.2f}")
    print()
    table.heading(
        *("Calculated for 90 minutes", "Scan, TB", "Work, TB", "Package, TB", "Core-hours"),
        *("Of those, outside repair", f"Cores for {_NIGHT} hours"),
    )
    for name, (disks, whole, repair) in sizing.items():
        hours, besides = (seconds * _FEATURE / 3600 for seconds in (whole, whole - repair))
        terabytes = (f"{each * _FEATURE / 1e12:.1f}" for each in disks)
        table.row(name, *terabytes, f"{hours:.0f}", f"{besides:.0f}", math.ceil(hours / _NIGHT))
