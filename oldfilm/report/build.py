"""Gather what the review page shows, within the size that it may have."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from oldfilm.imaging.overscan import Rectangle
from oldfilm.reel.actions import Command, next_steps, shell_line, shot_commands
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.report import page, text
from oldfilm.report.colour import colouring
from oldfilm.report.content import Card, FrameView, Geometry, Problem, Review
from oldfilm.report.frames import Frames
from oldfilm.report.pictures import pixel_aspect, upright
from oldfilm.report.tables import Tables
from oldfilm.schemas.manifest import SCAN, Shot, Source, Verdict
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.reel import Reel

MOST_SHOTS = 2500
"""Past this, a shot's share of the page would be too small to judge by."""
_LEADING, _LEADING_BYTES = 16, 200_000
"""The first frames in the ranking get at least this much, however many shots there are."""
_MOST_VIEW_BYTES, _VIEW_TEXT_BYTES = 700_000, 300


def write_report(
    plan: ReelPlan, target: Path, *, waiting: str | None = None, record: Provenance | None = None
) -> None:
    """Write the page of a reel that is validated as far as it got, or whose result is `waiting`.

    `record` is that of the package that the page goes in.
    """
    reel, shots, chain, recipe = plan.reel, plan.shots, plan.layers, plan.recipe
    verdicts, held_at = _judged(reel, chain)
    tables = Tables(plan, verdicts)
    findings = verdicts[-1].findings if verdicts and held_at else ()
    problems = [Problem(held_at or "", f.shot, text.brief(str(f))) for f in findings]
    work = str(reel.folder.parent) if held_at or waiting else None
    following = next_steps(reel, findings, waiting) if work else []
    offered = [Command(purpose=step.purpose, line=step.command) for step in following]
    failed = sorted({finding.shot for finding in findings if finding.shot is not None})
    if 0 < len(failed) <= page.MOST_LISTED:
        failing = [step.kind for step in plan.steps if step.layer == held_at and step.kind.undo]
        offered += shot_commands(reel.name, failed, work, failing)[-1:] if failing else []
    review = Review(
        name=reel.name,
        standing=text.standing(held_at, waiting, record),
        held_at=held_at,
        problems=problems,
        advice=text.advice(held_at, findings) if held_at else [],
        commands=offered,
        decisions=text.decisions(verdicts, record.approval if record else None),
        corrections=_corrections(plan, work),
        review_command=shlex.join(["oldfilm", "review", *(["--work", work] if work else [])]),
        facts=text.facts(plan, divided=held_at != SCAN),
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

    can_treat = held_at != SCAN and not plan.info.cubes

    def card(number: int) -> Card:
        shot = shots[number]
        stages = [stage for step in tables.steps if (stage := plan.stage(step, shot))]
        done = [stage.describe(tables.of_shot(stage.layer, shot)) for stage in stages]
        commands = shot_commands(reel.name, [number], work, map(type, stages))
        return Card(
            number=number,
            start=shot.start,
            stop=shot.stop,
            when=text.when(plan.timeline, shot.start),
            treatment="; ".join([", ".join(done) or "as scanned", *notes[shot]]),
            problems=by_shot[number],
            commands=commands if can_treat else commands[1:],
            views=[],
        )

    frames, names = Frames(plan, tables.steps), _frame_names(reel, plan.info, plan.length)
    budget = page.MOST_BYTES - len(page.render(review))
    linked = {row.frame for rows in review.checks.values() for row in rows} - {None}
    cards = _cards(tables.ranked(linked), card, frames, names, budget)
    target.write_bytes(page.render(review._replace(cards=cards)))


def _corrections(plan: ReelPlan, work: str | None) -> list[tuple[int, str, Command]]:
    """Each region's first frame, what it is, and the command that takes it back."""
    listed = []
    for number, region in enumerate(plan.recipe.regions[: page.MOST_LISTED]):
        line = shell_line("rerun", plan.reel.name, ["--remove-region", str(number)], work)
        listed.append((region.start, str(region), Command(purpose="Take it back", line=line)))
    return listed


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
    area = np.zeros(info.picture.shape[:2], np.uint8)
    area[treated.slices] = 1
    height, width = (area := upright(area, info)).shape
    return Geometry(
        frames=frames,
        width=width,
        height=height,
        pixelAspect=pixel_aspect(info),
        treated=None if treated.fills(info.picture) else list(cv2.boundingRect(area)),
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
    chosen = ranked[ranked.shot.isin(ranked.shot.unique()[:MOST_SHOTS])].reset_index(names="frame")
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
                area=row.area,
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
