from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from oldfilm.pipeline.publish.premis_xml import (
    NAMESPACE,
    Agent,
    Event,
    File,
    Representation,
    premis_xml,
)

NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


def test_records_are_linked_and_text_stays_text():
    name = "<b>Café</b> & ]]> 100%"
    objects = [Representation("scan", name), File("a.mkv", "Matroska", 0, {"sha256": "ab"})]
    links = {"agents": ["oldfilm"], "sources": ["scan"], "results": ["a.mkv"]}
    event = Event("1", "migration", NOON, "bell\x07 \udce9", **links)
    root = ElementTree.fromstring(premis_xml(objects, [event], [Agent("oldfilm", "oldfilm")]))

    def texts(tag):
        return [element.text for element in root.iter(f"{{{NAMESPACE}}}{tag}")]

    assert [child.tag.split("}")[1] for child in root] == ["object", "object", "event", "agent"]
    assert texts("originalName") == [name]
    assert texts("eventDetail") == [r"bell\x07 \udce9"]
    assert texts("size") + texts("messageDigestAlgorithm") == ["0", "SHA-256"]
    assert texts("eventDateTime") == ["2026-01-02T12:00:00+00:00"]
    assert texts("linkingObjectIdentifierValue") == ["scan", "a.mkv"]
    assert texts("linkingObjectRole") == ["source", "outcome"]


def test_a_link_must_lead_somewhere():
    with pytest.raises(ValueError, match="links to nobody"):
        premis_xml([Representation("scan")], [Event("1", "ingestion", NOON, agents=["nobody"])], [])
