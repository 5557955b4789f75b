"""The treatments that a reel can be given. Each declares all that the pipeline needs to know."""

from oldfilm.stages.checks import RESULT_CHECKS, SCAN_CHECKS, Check
from oldfilm.stages.colourise import Colourise
from oldfilm.stages.correct import Correct
from oldfilm.stages.protocol import Stage
from oldfilm.stages.restore import Restore
from oldfilm.stages.stabilise import Stabilise
from oldfilm.stages.unfade import Unfade

STAGES: tuple[type[Stage], ...] = (
    Stabilise,
    Restore,
    Unfade,
    Colourise,
    Correct,
)
"""In the order that they run."""

SETTINGS = {setting.name: setting for kind in STAGES for setting in kind.settings()}

CHECKS: dict[str, tuple[Check, ...]] = {"scan": SCAN_CHECKS} | {
    kind.layer: (*RESULT_CHECKS, *kind.checks) for kind in STAGES
}
"""By layer."""

QUALITY_CHECKS = {check.name: check for some in CHECKS.values() for check in some if check.about}
