"""Preservation metadata as PREMIS 3 XML."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

NAMESPACE = "http://www.loc.gov/premis/v3"
_OPENING = (
    f'<?xml version="1.0" encoding="utf-8"?>\n<premis xmlns="{NAMESPACE}" '
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" version="3.0">\n'
).encode()

# XML 1.0 cannot hold these even when escaped, and reads a carriage return as a line feed.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_ALGORITHMS = {"md5": "MD5", "sha1": "SHA-1", "sha256": "SHA-256", "sha512": "SHA-512"}


class Link(NamedTuple):
    """A relationship, in the Library of Congress's terms, such as `derivation` and `has source`."""

    kind: str
    role: str
    identifier: str


@dataclass(frozen=True)
class File:
    identifier: str
    format: str
    """Its name, such as `DPX`."""
    size: int | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    """By `hashlib`'s name for the algorithm."""
    original_name: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Representation:
    """Files that are one thing together, as the frames of a scan are."""

    identifier: str
    original_name: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Entity:
    """The film itself, as a catalogue knows it."""

    identifier: str
    properties: Mapping[str, str]
    original_name: str = ""
    links: Sequence[Link] = ()


type Object = File | Representation | Entity
_TYPES = {File: "file", Representation: "representation", Entity: "intellectualEntity"}


@dataclass(frozen=True)
class Agent:
    identifier: str
    name: str
    kind: str = "software"
    version: str = ""


@dataclass(frozen=True)
class Event:
    """`agents`, `sources` and `results` hold identifiers."""

    identifier: str
    kind: str
    """A term of the Library of Congress's event types, such as `ingestion` or `validation`."""
    time: datetime
    detail: str = ""
    outcome: str = "success"
    note: str = ""
    """About the outcome."""
    agents: Sequence[str] = ()
    sources: Sequence[str] = ()
    results: Sequence[str] = ()


def premis_xml(
    objects: Sequence[Object], events: Sequence[Event], agents: Sequence[Agent]
) -> bytes:
    """A UTF-8 document with local identifiers. It needs an object, and links must resolve."""
    if not objects:
        raise ValueError("PREMIS needs at least one object.")
    known = {record.identifier for records in (objects, agents) for record in records}
    for record in objects:
        if unknown := {link.identifier for link in record.links} - known:
            raise ValueError(f"{record.identifier} links to {min(unknown)}, which is not given.")
    for event in events:
        if unknown := {*event.agents, *event.sources, *event.results} - known:
            raise ValueError(
                f"Event {event.identifier} links to {min(unknown)}, which is not given."
            )
    # One record at a time, since a reel of frames has hundreds of thousands.
    parts = [_OPENING]
    for element in chain(map(_object, objects), map(_event, events), map(_agent, agents)):
        ElementTree.indent(element, level=1)
        parts.append(f"  {ElementTree.tostring(element, 'unicode')}\n".encode())
    return b"".join([*parts, b"</premis>\n"])


def _add(parent: Element, **texts: str) -> None:
    """Add an element for each text that is not empty, in the order that the schema wants."""
    for tag, text in texts.items():
        if text:
            SubElement(parent, tag).text = _UNWRITABLE.sub(lambda bad: ascii(bad[0])[1:-1], text)


def _identify(parent: Element, name: str, value: str, role: str = "") -> None:
    texts = {f"{name}IdentifierType": "local", f"{name}IdentifierValue": value, f"{name}Role": role}
    _add(SubElement(parent, f"{name}Identifier"), **texts)


def _object(record: Object) -> Element:
    element = Element("object", {"xsi:type": _TYPES[type(record)]})
    _identify(element, "object", record.identifier)
    for name, text in record.properties.items() if isinstance(record, Entity) else ():
        known = SubElement(element, "significantProperties")
        _add(known, significantPropertiesType=name, significantPropertiesValue=text)
    if isinstance(record, File):
        facts = SubElement(element, "objectCharacteristics")
        for algorithm, digest in record.digests.items():
            fixity = SubElement(facts, "fixity")
            _add(fixity, messageDigestAlgorithm=_ALGORITHMS[algorithm], messageDigest=digest)
        _add(facts, size="" if record.size is None else str(record.size))
        designation = SubElement(SubElement(facts, "format"), "formatDesignation")
        _add(designation, formatName=record.format or "unknown")
    _add(element, originalName=record.original_name)
    for link in record.links:
        relationship = SubElement(element, "relationship")
        _add(relationship, relationshipType=link.kind, relationshipSubType=link.role)
        _identify(relationship, "relatedObject", link.identifier)
    return element


def _event(event: Event) -> Element:
    element = Element("event")
    _identify(element, "event", event.identifier)
    _add(element, eventType=event.kind, eventDateTime=event.time.isoformat())
    if event.detail:
        _add(SubElement(element, "eventDetailInformation"), eventDetail=event.detail)
    outcome = SubElement(element, "eventOutcomeInformation")
    _add(outcome, eventOutcome=event.outcome)
    if event.note:
        _add(SubElement(outcome, "eventOutcomeDetail"), eventOutcomeDetailNote=event.note)
    for agent in event.agents:
        _identify(element, "linkingAgent", agent)
    for role, identifiers in ("source", event.sources), ("outcome", event.results):
        for identifier in identifiers:
            _identify(element, "linkingObject", identifier, role)
    return element


def _agent(agent: Agent) -> Element:
    element = Element("agent")
    _identify(element, "agent", agent.identifier)
    _add(element, agentName=agent.name, agentType=agent.kind, agentVersion=agent.version)
    return element
