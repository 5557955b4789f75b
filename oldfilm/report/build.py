"""Gather what the review page shows, within the size that it may have."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from oldfilm.imaging.overscan import Rectangle
from oldfilm.pipeline.shots import rectangle_of, shots_of
from oldfilm.reel.actions import next_steps
from oldfilm.reel.plan import steps
from oldfilm.report import page
from oldfilm.report import text as words
from oldfilm.report.colour import colouring
from oldfilm.report.commands import Command, commands
from oldfilm.report.content import Card, Geometry, Problem, Review, View
from oldfilm.report.frames import Frames
from oldfilm.report.tables import Tables
from oldfilm.schemas.manifest import SCAN, Approval, Manifest, Source, Verdict
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages.restore import Restore
from oldfilm.stages.unfade import Unfade
from oldfilm.store.reel import Reel

MOST_SHOTS = 2500
"""Past this, a shot's share of the page would be too small to judge by."""
_LEADING, _LEADING_BYTES = 16, 200_000
"""The first frames in the ranking get at least this much, however many shots there are."""
_MOST_VIEW_BYTES, _VIEW_TEXT_BYTES = 700_000, 300


def write_report(
    reel: Reel, target: Path, *, waiting: bool = False, approval: Approval | None = None
) -> None:
    """The page for a reel that has been validated as far as it got, or is `waiting` for review."""
    manifest, shots, planned = reel.need(Manifest), shots_of(reel), steps(reel)
    chain, recipe = [SCAN, *(step.layer for step in planned)], manifest.recipe
    verdicts, held_at = _judged(reel, chain)
    tables, treated = Tables(reel, verdicts, shots), rectangle_of(reel)
    findings = verdicts[-1].findings if verdicts and held_at else ()
    problems = [Problem(held_at or "", f.shot, words.brief(str(f))) for f in findings]
    work = str(reel.folder.parent) if held_at or waiting else None
    following = next_steps(reel, findings, reviewable=waiting) if work else []
    offered = [Command(purpose=step.purpose, line=step.command) for step in following]
    failed = sorted({finding.shot for finding in findings if finding.shot is not None})
    if held_at == Restore.layer and 0 < len(failed) <= page.MOST_LISTED:
        offered += commands(reel.name, failed, work, repaired=True)[1:]  # Redoing is offered above.
    review = Review(
        name=reel.name,
        held_at=held_at,
        problems=problems,
        advice=words.advice(held_at, findings) if held_at else [],
        commands=offered,
        decisions=words.decisions(verdicts, approval),
        facts=words.facts(manifest, len(tables.frames), len(shots), treated),
        checks={layer: [] for layer in chain}
        | {verdict.layer: tables.outcomes(verdict, recipe.limits) for verdict in verdicts},
        colouring=colouring(recipe, tables),
        geometry=_geometry(manifest.info, len(tables.frames), treated),
        plots=tables.plots(),
        shot_count=len(shots),
        cards=[],
    )
    by_shot = defaultdict(list)
    for problem in problems:
        by_shot[problem.shot].append(problem.text)
    unfitted = set(review.colouring.unfitted if review.colouring else ())
    info = manifest.delivered

    def card(number: int) -> Card:
        shot = shots[number]
        settings = recipe.at(shot.start)
        repaired = Restore.layer in tables.made and settings["mode"] != "off"
        unfaded = Unfade.layer in tables.made and settings["codebook"] != "off"
        return Card(
            number=number,
            start=shot.start,
            stop=shot.stop,
            when=words.when(info, shot.start),
            treatment=words.treatment(settings, tables.made, number in unfitted),
            problems=by_shot[number],
            commands=commands(reel.name, [number], work, repaired=repaired, unfaded=unfaded),
            views=[],
        )

    frames = Frames(reel, manifest, planned[: len(tables.made)])
    names = _frame_names(reel, info, len(tables.frames))
    room = page.MOST_BYTES - len(page.render(review))
    cards = _cards(tables.ranked(), card, frames, names, room)
    target.write_bytes(page.render(review._replace(cards=cards)))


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
    ranked: pd.DataFrame, card: Callable[[int], Card], frames: Frames, names: list[str], room: int
) -> list[Card]:
    """The shots that fit in `room` bytes, which they share in the order of their ranking."""
    chosen = ranked.head(MOST_SHOTS).reset_index(names="frame")
    left, cards = len(chosen), []
    for number, rows in chosen.groupby("shot", sort=False):
        made = card(int(number))
        text = page.weight(made) + _VIEW_TEXT_BYTES
        for row in rows.itertuples():
            # One share is kept back, for whatever overruns its own.
            frame, share = int(row.frame), room // (left + 1) - text
            if len(chosen) - left < _LEADING:
                share = max(share, _LEADING_BYTES)
            view = View(
                frame=frame,
                rank=int(row.Index),
                caption=words.brief(names[frame]) if names else "",
                change=row.change,
                failed=bool(row.failed),
                layers=[],
                pictures=[],
                lost=[],
            )
            frames.fill(view, min(share, _MOST_VIEW_BYTES))
            made["views"].append(view)
            left -= 1
        room -= page.weight(made)
        if room < 0:
            break
        cards.append(made)
    return sorted(cards, key=lambda made: made["number"])
