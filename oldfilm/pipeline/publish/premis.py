"""A package's provenance, told again as PREMIS events."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import PurePath

from oldfilm.pipeline.publish.premis_xml import Agent, Event, File, Representation, premis_xml
from oldfilm.schemas.manifest import SCAN
from oldfilm.schemas.provenance import Provenance

_AGENT = "oldfilm"


def premis(record: Provenance) -> bytes:
    source = record.source
    files = [
        File(
            f"{kind}/{file.name}",
            PurePath(file.name).suffix[1:].upper(),
            file.size,
            {"sha256": file.sha256},
            file.name,
        )
        for kind, listed in (("scan", source.files), ("sidecars", source.sidecars))
        for file in listed
    ]
    layers = [Representation(verdict.layer) for verdict in record.verdicts]
    package = Representation(f"{record.reel}/v{record.version}")
    agents = [Agent(name, name, version=version) for name, version in record.software.items()]
    people = {each.by for each in (*record.waivers, record.approval) if each}
    agents += [Agent(_person(name), name, "person") for name in sorted(people)]
    return premis_xml([package, *layers, *files], list(_events(record, package)), agents)


def _person(name: str) -> str:
    return f"person/{name}"


def _events(record: Provenance, package: Representation) -> Iterator[Event]:
    numbers, layers = (f"event {n}" for n in count(1)), [v.layer for v in record.verdicts]
    made_from = dict(zip(layers[1:], layers, strict=False))
    for event in record.events:
        ingest = event.layer == SCAN
        kind = "ingestion" if ingest else "modification" if event.treatment else "replication"
        detail = (
            f"{event.shot}: {json.dumps(event.treatment)}" if event.treatment else str(event.shot)
        )
        sources = [] if ingest else [made_from[event.layer]]
        yield Event(
            next(numbers),
            kind,
            event.finished,
            detail,
            agents=[_AGENT],
            sources=sources,
            results=[event.layer],
        )
    if listed := sum(
        bool(file.supplied) for file in (*record.source.files, *record.source.sidecars)
    ):
        detail = f"{listed} files match the checksums that were supplied with them"
        yield Event(
            next(numbers), "fixity check", record.created, detail, agents=[_AGENT], sources=[SCAN]
        )
    for verdict in record.verdicts:
        detail, agents = ", ".join(verdict.checks), ["great-expectations"]
        yield Event(
            next(numbers),
            "validation",
            verdict.finished,
            detail,
            outcome="success with waivers" if verdict.waivers else "success",
            agents=agents,
            sources=[verdict.layer],
        )
    for waiver in record.waivers:
        yield Event(
            next(numbers),
            "appraisal",
            waiver.made,
            f"{waiver.check}: {waiver.finding}",
            outcome="waived",
            note=waiver.reason,
            agents=[_person(waiver.by)],
            sources=[waiver.layer],
        )
    if approval := record.approval:
        yield Event(
            next(numbers),
            "appraisal",
            approval.made,
            f"review of the result {approval.result}",
            outcome="approved",
            note=approval.note,
            agents=[_person(approval.by)],
            sources=layers[-1:],
        )
    notices = " ".join(filter(None, (record.notice, record.interpretation)))
    yield Event(
        next(numbers),
        "information package creation",
        record.created,
        notices,
        agents=[_AGENT],
        sources=layers[-1:],
        results=[package.identifier],
    )
