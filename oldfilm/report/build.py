"""Gather what the review page shows, within the size that it may have."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from oldfilm.imaging.overscan import Rectangle
from oldfilm.reel.actions import Command, next_steps, shot_commands
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.report import page, text
from oldfilm.report.colour import colouring
from oldfilm.report.content import Card, FrameView, Geometry, Problem, Review
from oldfilm.report.frames import Frames
from oldfilm.report.tables import Tables
from oldfilm.schemas.manifest import Approval, Shot, Source, Verdict
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.reel import Reel

MOST_SHOTS = 2500
"""Past this, a shot's share of the page would be too small to judge by."""
_LEADING, _LEADING_BYTES = 16, 200_000
"""The first frames in the ranking get at least this much, however many shots there are."""
_MOST_VIEW_BYTES, _VIEW_TEXT_BYTES = 700_000, 300


def write_report(
    plan: ReelPlan, target: Path, *, waiting: str | None = None, approval: Approval | None = None
) -> None:
    """Write the page of a reel that is validated as far as it got, or whose result is `waiting`."""
    reel, shots, chain, recipe = plan.reel, plan.shots, plan.layers, plan.recipe
    verdicts, held_at = _judged(reel, chain)
    tables = Tables(plan, verdicts)
    findings = verdicts[-1].findings if verdicts and held_at else ()
    problems = [Problem(held_at or "", f.shot, text.brief(str(f))) for f in findings]
    work = str(reel.folder.parent) if held_at or waiting else None
    following = next_steps(reel, findings, waiting) if work else []
    offered = [Command(purpose=step.purpose, line=step.command) for step in following]
    failed = sorted({finding.shot for finding in findings if finding.shot is not None})
    if 0 < len(failed) <= page.MOST_LISTED:  # Redoing them is offered above.
        failing = [step.kind for step in plan.steps if step.layer == held_at]
        offered += shot_commands(reel.name, failed, work, failing)[1:]
    review = Review(
        name=reel.name,
        held_at=held_at,
        problems=problems,
        advice=text.advice(held_at, findings) if held_at else [],
        commands=offered,
        decisions=text.decisions(verdicts, approval),
        facts=text.facts(plan),
        checks={layer: [] for layer in chain}
        | {verdict.layer: tables.outcomes(verdict, recipe.limits) for verdict in verdicts},
        colouring=colouring(plan, tables),
        notices=[step.kind.notice for step in tables.steps if step.kind.notice],
        geometry=_geometry(plan.info, plan.length, plan.rectangle),
        plots=tables.plots(),
        shot_count=len(shots),
        cards=[],
    )
    by_shot = defaultdict(list)
    for problem in problems:
        by_shot[problem.shot].append(problem.text)
    notes = _notes(plan, tables.steps)

    def card(number: int) -> Card:
        shot = shots[number]
        stages = [stage for step in tables.steps if (stage := plan.stage(step, shot))]
        done = [stage.describe(tables.of_shot(stage.layer, shot)) for stage in stages]
        return Card(
            number=number,
            start=shot.start,
            stop=shot.stop,
            when=text.when(plan.timeline, shot.start),
            treatment="; ".join([", ".join(done) or "as scanned", *notes[shot]]),
            problems=by_shot[number],
            commands=shot_commands(reel.name, [number], work, map(type, stages)),
            views=[],
        )

    frames, names = Frames(plan, tables.steps), _frame_names(reel, plan.info, plan.length)
    budget = page.MOST_BYTES - len(page.render(review))
    cards = _cards(tables.ranked(), card, frames, names, budget)
    target.write_bytes(page.render(review._replace(cards=cards)))


def _notes(plan: ReelPlan, steps: Sequence[Step]) -> dict[Shot, dict[str, None]]:
    """What the stages found in each shot, without repeats."""
    notes = defaultdict[Shot, dict[str, None]](dict)
    for receipt in (receipt for step in steps for receipt in plan.reel.receipts(step.layer)):
        notes[plan.timeline.shot_at(receipt.shot.start)] |= dict.fromkeys(receipt.notes)
    return notes


def _judged(reel: Reel, chain: list[str]) -> tuple[list[Verdict], str | None]:
    """The verdicts as far as the first layer that has not passed, and that layer."""
    verdicts = []
    for layer in chain:
        if verdict := reel.get(Verdict, layer):
            verdicts.append(verdict)
        if not verdict or not verdict.passed:
            return verdicts, layer
    return verdicts, None


def _geometry(info: ScanInfo, frames: int, treated: Rectangle) -> Geometry:
    size, (wide, high) = (info.picture.width, info.picture.height), info.sample_aspect or (1, 1)
    shares = [edge / side for edge, side in zip(treated, size * 2, strict=True)]
    return Geometry(
        frames=frames,
        width=size[0],
        aspect=size[0] * (wide or 1) / (size[1] * (high or 1)),
        treated=None if treated.fills(info.picture) else shares,
        gaps=[gap.at for gap in info.gaps[:MOST_SHOTS]],
    )


def _frame_names(reel: Reel, info: ScanInfo, frames: int) -> list[str]:
    """The file of each frame, if each has its own."""
    if info.cubes:
        return list(info.cubes.names)
    source = reel.get(Source) if info.kind == "sequence" else None
    return [file.name for file in source.files] if source and len(source.files) == frames else []


def _cards(
    ranked: pd.DataFrame, card: Callable[[int], Card], frames: Frames, names: list[str], budget: int
) -> list[Card]:
    """The shots that fit in `budget` bytes, which they share in the order of their ranking."""
    chosen = ranked.head(MOST_SHOTS).reset_index(names="frame")
    left, cards = len(chosen), []
    for number, rows in chosen.groupby("shot", sort=False):
        made = card(int(number))
        overhead = page.weight(made) + _VIEW_TEXT_BYTES
        for row in rows.itertuples():
            # One share is kept back, for whatever overruns its own.
            frame, share = int(row.frame), budget // (left + 1) - overhead
            if len(chosen) - left < _LEADING:
                share = max(share, _LEADING_BYTES)
            view = FrameView(
                frame=frame,
                rank=int(row.Index),
                caption=text.brief(names[frame]) if names else "",
                change=row.change,
                failed=bool(row.failed),
                layers=[],
                pictures=[],
                lost=[],
            )
            frames.fill(view, min(share, _MOST_VIEW_BYTES))
            made["views"].append(view)
            left -= 1
        budget -= page.weight(made)
        if budget < 0:
            break
        cards.append(made)
    return sorted(cards, key=lambda made: made["number"])
