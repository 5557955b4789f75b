"""The Great Expectations suites that a scan, and each layer made from it, must pass.

They read the tables of `oldfilm.pipeline.qc.measure`, which have one row for each frame. The checks
are declared in `oldfilm.stages.checks`, and by each stage.
"""

import great_expectations as gx
import great_expectations.expectations as gxe

from oldfilm.schemas.manifest import UNMEASURED
from oldfilm.schemas.recipe import Limits
from oldfilm.stages import CHECKS

FRAME_COUNT = "frame_count"


def suite(layer: str, frames: int, limits: Limits) -> gx.ExpectationSuite:
    """A layer's suite. Each expectation's `meta` has its `check` and its `reason`."""
    count = {"check": FRAME_COUNT, "reason": f"not all {frames} frames are there"}
    expectations: list[gxe.Expectation] = [gxe.ExpectTableRowCountToEqual(value=frames, meta=count)]
    for check in CHECKS[layer]:
        bound, meta = limits.bound(check), {"check": check.name, "reason": check.reason}
        least, most = (bound, None) if check.is_least else (None, bound)
        expectations += [
            gxe.ExpectColumnValuesToBeBetween(
                column=check.name, min_value=least, max_value=most, meta=meta
            ),
            # A NaN passes any range.
            gxe.ExpectColumnValuesToNotBeNull(
                column=check.name, meta=meta | {"reason": f"{check.name} {UNMEASURED}"}
            ),
        ]
    return gx.ExpectationSuite(layer, expectations)
