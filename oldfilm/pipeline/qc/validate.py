"""Judge a layer's measurements with Great Expectations, and hold the reel if they fail."""

from typing import NoReturn

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from oldfilm.errors import ReelHeld, StoreDamaged
from oldfilm.pipeline.qc.measure import measure_scan, measure_step
from oldfilm.pipeline.qc.waivers import apply_waivers
from oldfilm.progress import log
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.state import record_state
from oldfilm.report.build import write_report
from oldfilm.schemas.manifest import SCAN, Failure, Finding, Verdict
from oldfilm.schemas.recipe import Limits
from oldfilm.schemas.suites import suite
from oldfilm.stages import CHECKS, QUALITY_CHECKS
from oldfilm.store.durable import write_whole
from oldfilm.store.files import written_locally
from oldfilm.store.reel import Reel


def judge(
    table: pd.DataFrame, layer: str, frames: int, limits: Limits
) -> tuple[dict[str, bool], list[Finding], set[int]]:
    """Each check's outcome, what failed where, and the frames that are worth doing again."""
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    expectations = suite(layer, frames, limits)
    # A missing frame has no other measures. It fails that one check, rather than all of them.
    columns = {e.column for e in expectations.expectations if hasattr(e, "column")}
    table = table.reindex(columns=sorted({*table, *columns}))
    table.loc[table.missing == 1] = table[table.missing == 1].fillna(0)
    results = context.data_sources.pandas_default.read_dataframe(table).validate(
        expectations,
        result_format={"result_format": "COMPLETE", "unexpected_index_column_names": ["frame"]},
    )
    checks: dict[str, bool] = {}
    findings, redo, declared = [], set(), {check.name: check for check in CHECKS[layer]}
    for result in results.results:
        assert result.expectation_config
        meta = result.expectation_config.meta
        check, reason = meta["check"], meta["reason"]
        checks[check] = checks.get(check, True) and bool(result.success)
        if result.success:
            continue
        failed = [row["frame"] for row in result.result.get("unexpected_index_list", [])]
        failing = table[table.frame.isin(failed)]
        if not failed or declared[check].scope == "reel":
            findings.append(Finding(check=check, reason=reason + _worst(failing, check, limits)))
            continue
        for shot, rows in failing.groupby("shot"):
            why = reason + _worst(rows, check, limits)
            findings.append(Finding(check=check, reason=why, shot=shot, frames=tuple(rows.frame)))
            if not declared[check].about:
                redo.update(rows.frame)
    return checks, findings, redo


def _worst(rows: pd.DataFrame, check: str, limits: Limits) -> str:
    if rows.empty or check not in QUALITY_CHECKS:
        return ""
    worst = f"{rows[check].min() if QUALITY_CHECKS[check].is_least else rows[check].max():.3g}"
    worst = f"by {worst} s" if check == "sound_overrun" else worst
    return f" ({worst}, where limits.{check} is {getattr(limits, check):g})"


def validate(plan: ReelPlan, step: Step | None = None) -> Verdict:
    """Measure and judge the layer that `step` made, or the scan. Raises ReelHeld if it fails."""
    reel, layer = plan.reel, step.layer if step else SCAN
    table = measure_step(plan, step) if step else measure_scan(plan)
    checks, findings, redo = judge(table, layer, plan.length, plan.recipe.limits)
    for index, finding in enumerate(findings):
        # A shot that was never written is better explained by why it was not.
        if step and finding.check == "missing" and finding.shot is not None:
            failures = (reel.get(Failure, layer, p) for p in step.pieces(plan.shots[finding.shot]))
            failure = next(filter(None, failures), None)
            findings[index] = finding.model_copy(update=failure.model_dump() if failure else {})
    findings, waivers = apply_waivers(plan, layer, findings)
    verdict = Verdict(
        layer=layer,
        pixels=reel.pixels(layer),
        checks=checks,
        findings=tuple(findings),
        waivers=tuple(waivers),
    )
    write_whole(reel.table(layer), table.to_csv(index=False, float_format="%.6g"))
    reel.put(verdict, layer)
    if not verdict.passed:
        with written_locally(reel.report) as page:
            write_report(plan, page)
        lost = {n for f in findings if f.check in ("missing", "altered") for n in f.frames}
        damaged = not lost.isdisjoint(reel.hashes(layer))
        reel.drop_receipts(layer, redo)
        _hold(reel, verdict, bool(redo), StoreDamaged if damaged else ReelHeld)
    waived = f", {len(waivers)} by waiver" if waivers else ""
    log.info("%s: %s passed %d checks%s", reel.name, layer, len(checks), waived)
    return verdict


def _hold(reel: Reel, verdict: Verdict, redo: bool, kind: type[ReelHeld]) -> NoReturn:
    first, others = verdict.findings[0], len(verdict.findings) - 1
    more = f", and {others} more finding{'s' * (others > 1)}" if others else ""
    remedy = (
        "run it again to redo what failed"
        if redo
        else "correct the scan or the recipe" + ", or waive the check" * first.waivable
    )
    reason = (
        f"{reel.name} is held at its {verdict.layer} layer, {first}{more}: "
        f"see {reel.report}, then {remedy}."
    )
    record_state(reel, "held", reason, needs_person=not redo)
    raise kind(reason)
