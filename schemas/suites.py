"""The Great Expectations suites that a scan, and each layer made from it, must pass.

They read the tables of `oldfilm.pipeline.qc.measure`, which have one row for each frame.
"""

from typing import NamedTuple

import great_expectations as gx
import great_expectations.expectations as gxe

from oldfilm.schemas.manifest import SCAN, UNMEASURED
from oldfilm.schemas.recipe import Limits


class Check(NamedTuple):
    column: str
    least: float | None
    most: float | None
    reason: str
    redo: bool = True
    """Whether it shows a fault of the run, which doing the shot again may cure."""


def _checks(layer: str, limits: Limits) -> list[Check]:
    def limit(name: str, problem: str, *, least: bool = False) -> Check:
        value = getattr(limits, name)
        return Check(name, value if least else None, None if least else value, problem, redo=False)

    stored = [
        Check("missing", None, 0, "missing from the store, or unreadable"),
        Check("altered", None, 0, "not the pixels that were written"),
        Check("non_finite", None, 0, "values that are not finite"),
    ]
    made = [
        Check("black", None, 0, "black where the input has a picture"),
        Check("frozen", None, 0, "frozen where the input moves"),
        Check("out_of_step", None, 0, "shifted in time against the input"),
        Check("shift", None, 0.75, "shifted sideways or up against the input"),
        limit("added_flicker", "flicker made worse"),
    ]
    particular = {
        SCAN: [
            limit("least_contrast", "every frame is blank", least=True),
            limit(
                "sound_overrun",
                "the sound outlasts the picture, as with a stalled copy or a wrong rate",
            ),
        ],
        "restored": [
            limit("defect_area", "too much of the frame was repaired"),
            limit("change", "changed too much"),
        ],
        "colourised": [Check("lightness", None, 0.01, "lighter or darker than the input")],
        "unfaded": [limit("misfit", "the codebook does not fit the shot")],
    }
    return stored + (made if layer != SCAN else []) + particular.get(layer, [])


WHOLE_REEL = {"frame_count", "least_contrast", "sound_overrun"}
"""Checks whose failure is no one shot's."""


def suite(layer: str, frames: int, limits: Limits) -> gx.ExpectationSuite:
    """Each expectation's `meta` has the `check` it belongs to, its `reason`, and `redo`."""
    count = {"check": "frame_count", "reason": f"not all {frames} frames are there", "redo": False}
    expectations: list[gxe.Expectation] = [gxe.ExpectTableRowCountToEqual(value=frames, meta=count)]
    for column, least, most, reason, redo in _checks(layer, limits):
        meta = {"check": column, "reason": reason, "redo": redo}
        expectations += [
            gxe.ExpectColumnValuesToBeBetween(
                column=column, min_value=least, max_value=most, meta=meta
            ),
            # A NaN passes any range.
            gxe.ExpectColumnValuesToNotBeNull(
                column=column, meta=meta | {"reason": f"{column} {UNMEASURED}"}
            ),
        ]
    return gx.ExpectationSuite(layer, expectations)
