"""A package's provenance, told again as PREMIS events."""

import json
from collections.abc import Iterator, Mapping
from itertools import count, pairwise
from pathlib import PurePath

from oldfilm.pipeline.publish.premis_xml import (
    Agent,
    Entity,
    Event,
    File,
    Link,
    Object,
    Representation,
    premis_xml,
)
from oldfilm.schemas.manifest import SCAN
from oldfilm.schemas.provenance import Event as Made
from oldfilm.schemas.provenance import Provenance
from oldfilm.store.bag import Fixity

_AGENT, _HOLDER = "oldfilm", "organisation"
_FORMATS = {
    "mkv": "Matroska", "mka": "Matroska", "mov": "QuickTime", "mp4": "MPEG-4", "wav": "WAVE",
    "tif": "TIFF", "jpg": "JPEG", "jp2": "JPEG 2000", "cin": "Cineon", "exr": "OpenEXR",
    "edl": "CMX 3600 EDL", "otio": "OpenTimelineIO",
}  # fmt: skip


def premis(record: Provenance, payload: Mapping[str, Fixity]) -> bytes:
    """`payload` has every other file of the package, by its place under `data/`."""
    about, layers = record.info.about, [verdict.layer for verdict in record.verdicts]
    film = Entity(f"film/{about.get('identifier', record.reel)}", about, about.get("title", ""))
    shown = Link("structural", "represents", film.identifier)
    package = Representation(f"{record.reel}/v{record.version}", links=[shown, _from(layers[-1])])
    made = [Representation(layer, links=[_from(before)]) for before, layer in pairwise(layers)]
    files = [*_scanned(record), *_delivered(record, payload, package)]
    agents = [Agent(name, name, version=version) for name, version in record.software.items()]
    people = {each.by for each in (*record.waivers, record.approval) if each}
    people |= {name for event in record.events for name in _correctors(event)}
    agents += [Agent(_person(name), name, "person") for name in sorted(people)]
    if "organisation" in about:
        agents.append(Agent(_HOLDER, about["organisation"], "organization"))
    objects: list[Object] = [package, Representation(SCAN, links=[shown]), *made, *files]
    return premis_xml([*objects, film], list(_events(record, package)), agents)


def _from(source: str) -> Link:
    return Link("derivation", "has source", source)


def _within(whole: str) -> Link:
    return Link("structural", "is included in", whole)


def _format(name: str) -> str:
    ending = PurePath(name).suffix[1:].lower()
    return _FORMATS.get(ending, ending.upper())


def _scanned(record: Provenance) -> Iterator[File]:
    for kind, listed in ("scan", record.source.files), ("sidecars", record.source.sidecars):
        for file in listed:
            name, sums = file.name, {"sha256": file.sha256}
            yield File(f"{kind}/{name}", _format(name), file.size, sums, name, [_within(SCAN)])


def _delivered(
    record: Provenance, payload: Mapping[str, Fixity], package: Representation
) -> Iterator[File]:
    """A file that came with the recipe, such as a codebook, does not derive from the scan."""
    source, given = record.source, record.codebooks | record.files
    copies = {f"sidecars/{file.name}" for file in source.sidecars}
    scan = f"scan/{source.files[0].name}" if len(source.files) == 1 else SCAN
    for name, (size, sums) in payload.items():
        sources = [] if name in given else [_from(name if name in copies else scan)]
        links = [_within(package.identifier), *sources]
        yield File(f"data/{name}", _format(name), size, sums, links=links)


def _person(name: str) -> str:
    return f"person/{name}"


def _correctors(event: Made) -> list[str]:
    """Who made the regions that an event applied."""
    regions = json.loads(str(event.treatment.get("regions", "[]")))
    return sorted({region["by"] for region in regions if "by" in region})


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
            agents=[_AGENT, *map(_person, _correctors(event))],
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
        note=" ".join(record.info.notes),
        agents=[_AGENT, *[_HOLDER] * ("organisation" in record.info.about)],
        sources=layers[-1:],
        results=[package.identifier],
    )
