"""What a package tells the catalogue and the edit suite."""

import hashlib
import html
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import av
import bagit
import opentimelineio as otio
import pytest
import xmlschema

from oldfilm import Recipe, verify
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.reel.listed_cuts import listed_cuts
from oldfilm.store.versions import provenance
from reels import add_frames, add_sound, drive, order

ABOUT = {
    "title": "L'Arrivée <d'un> train",
    "identifier": "0042/A",
    "organisation": "Cinémathèque & Co",
    "source_element": "35 mm nitrate print",
    "notes": "Shrunken.\nPayload-Oxum: 1.1",
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handover")
    add_sound(add_frames(folder / "reel", [0, 1, 2, 3, 4, 6, 7]) / "mix.wav", 1)
    settings = {"fps": "29.97", "timecode": "00:00:59;28", "allow_gaps": True, "about": ABOUT}
    settings |= {"add_cuts": "00:01:00;02", "deliverables": "ProRes 4444"}
    return drive(order(folder / "reel", folder, **settings))[0]


def test_the_bag_and_the_master_tell_of_the_reel(package):
    bag = bagit.Bag(str(package))
    assert bag.validate() and bag.version_info == (1, 0) and verify(package) == []
    labels = "Title", "External-Identifier", "Source-Organization", "Source-Element"
    assert [bag.info[label] for label in labels] == [*ABOUT.values()][:4]
    assert bag.info["Internal-Sender-Description"].split() == ABOUT["notes"].split()
    with av.open(package / "data/reel.mkv") as master:
        assert {*master.metadata.values()} >= {*ABOUT.values()}
        assert master.streams.video[0].metadata["TIMECODE"] == "00:00:59;28"
    report = html.unescape((package / "data/report.html").read_text())
    assert ABOUT["title"] in report and provenance(package).info.notes[0] in report
    with av.open(package / "data/reel.4444.mov") as copy:
        assert copy.streams.video[0].profile == "4444"


def test_premis_lists_each_file_with_its_fixity_and_source(package):
    root = ElementTree.parse(package / "data/premis.xml")
    objects = {e.findtext(".//{*}objectIdentifierValue"): e for e in root.iterfind("{*}object")}
    for file in (path for path in package.glob("data/**/*.*") if path.name != "premis.xml"):
        listed = objects[file.relative_to(package).as_posix()]
        digests = [element.text for element in listed.iterfind(".//{*}messageDigest")]
        assert hashlib.sha256(file.read_bytes()).hexdigest() in digests
        links = {link[1].text: link[2][1].text for link in listed.iterfind("{*}relationship")}
        source = "sidecars/mix.wav" if file.suffix == ".wav" else "scan"
        assert links == {"is included in": "reel/v1", "has source": source}
    film = objects["film/0042/A"].iterfind("{*}significantProperties")
    assert {name.text: value.text for name, value in film} == ABOUT
    assert "missing frames" in root.findtext(".//{*}eventOutcomeDetailNote")


def test_premis_meets_its_schema(package):
    schema = Path(__file__).with_name("premis-v3-0.xsd")
    xmlschema.validate(package / "data/premis.xml", schema)


@pytest.mark.parametrize("ending", ["edl", "otio"])
def test_the_edit_lists_read_back_to_the_same_cuts(package, ending):
    record, file = provenance(package), package / f"data/reel.{ending}"
    assert listed_cuts(file, record.info, record.frames) == [0, 2, 5, 7]
    rate = {"rate": float(Fraction(30000, 1001))} if ending == "edl" else {}
    clips = otio.adapters.read_from_file(str(file), **rate).find_clips()
    assert [clip.duration().value for clip in clips] == [2, 3, 2]
    assert clips[0].source_range.start_time.value == 1798


def test_markers_and_a_new_title_make_the_next_version(scan, tmp_path):
    drive(order(scan, tmp_path))
    titled = Recipe(about={"title": "Street"})
    package, done = drive(Rerun(scan.stem, tmp_path / "work", recipe=titled).request())
    assert (package.name, done) == ("v2", [])
    timeline = otio.adapters.read_from_file(str(package / f"data/{scan.stem}.otio"))
    marks = [(clip, mark) for clip in timeline.find_clips() for mark in clip.markers]
    assert timeline.name == "Street" and "was repaired" in marks[0][1].name
    assert all(clip.source_range.contains(mark.marked_range.start_time) for clip, mark in marks)
    assert (package / f"data/{scan.stem}.edl").read_text().count("* LOC:") == len(marks)
