"""What archives bring and ask for, taken from scan to package."""

import hashlib
import json
import subprocess
from dataclasses import replace
from fractions import Fraction
from importlib.resources import files
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest

import oldfilm
from oldfilm import media
from oldfilm.imaging.picture import Picture
from oldfilm.media.pixels import layout_for
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.scan import ScanInfo
from reels import RGB10, drive, make_scan, native, order, psnr, read, shot, speckled

SCHEMA = json.loads((files("oldfilm.schemas") / "provenance.schema.json").read_text())


def sequence(folder, format, frames, picture=RGB10):
    info = ScanInfo(kind="sequence", picture=picture, fps=Fraction(18))
    return media.write_sequence(folder, format, frames, info)


def decoded(pattern, layout):
    source = ["-pattern_type", "glob"] * ("*" in pattern.name) + ["-i", pattern]
    command = ["ffmpeg", "-v", "error", *source, "-pix_fmt", layout, "-f", "rawvideo", "-"]
    return subprocess.check_output(command)


def record_of(package):
    return json.loads((package / "data" / "provenance.json").read_text())


@pytest.mark.parametrize("model", ["grey", "rgb"])
@pytest.mark.parametrize("depth", [8, 10, 12, 16])
def test_mode_off_is_bit_exact_to_ffv1_and_dpx(tmp_path, depth, model):
    picture = Picture(48, 36, model, depth, "")
    picture = replace(picture, pixel_format=layout_for(picture))
    frames = np.random.default_rng(depth).integers(2**depth, size=(2, *picture.shape))
    written = sequence(tmp_path / "reel", "dpx", frames.astype(picture.dtype), picture)
    package, _ = drive(order(tmp_path / "reel", tmp_path, mode="off", deliverables="dpx"))
    layout = picture.pixel_format.replace("bgr0", "rgb24")
    original = decoded(tmp_path / "reel" / "*.dpx", layout)
    assert decoded(package / "data" / "reel.mkv", layout) == original
    assert decoded(package / "data" / "dpx" / "*.dpx", layout) == original
    assert sorted(p.name for p in (package / "data" / "dpx").iterdir()) == [p.name for p in written]


def test_asking_for_more_deliverables_makes_a_version_with_valid_records(tmp_path):
    scan = make_scan(tmp_path / "A & <B>.mkv", speckled(shot(0, 4)))
    drive(order(scan, tmp_path))
    package, done = drive(order(scan, tmp_path, deliverables=["ProRes", "tiff"]))
    data = package / "data"
    assert (package.name, done, oldfilm.verify(package)) == ("v2", [], [])
    assert (read(data / "tiff") == read(data / scan.name)).all()
    assert oldfilm.inspect(data / f"{scan.stem}.mov")["frames"] == 4
    jsonschema.validate(record_of(package), SCHEMA)
    premis = ElementTree.parse(data / "premis.xml")
    kinds = [element.text for element in premis.iterfind(".//{*}eventType")]
    assert kinds == [
        "ingestion",
        "modification",
        "validation",
        "validation",
        "information package creation",
    ]
    assert premis.findtext(".//{*}originalName") == scan.name


def test_the_published_schema_is_the_models():
    assert Provenance.model_json_schema(mode="serialization") == SCHEMA


@pytest.mark.parametrize("depth", [16, 32])
def test_a_float_scan_is_repaired_and_keeps_every_other_sample(tmp_path, depth):
    picture = Picture(126, 94, "rgb", depth, f"gbrpf{depth}le", floating=True)
    clean = shot(0, 5)
    truth, frames = (
        (np.clip(f, 0, 1) ** 2.2).astype(picture.dtype) for f in (clean, speckled(clean))
    )
    frames[:, :2, :2], frames[:, -1, -1] = (np.nan, np.inf, 900), -0.01
    sequence(tmp_path / "reel", "exr", frames, picture)
    package, _ = drive(order(tmp_path / "reel", tmp_path, fps=18))
    result, marked = read(package / "data" / "exr"), read(package / "data" / "reel.defects.mkv")
    untouched = marked[..., 0] == 0
    assert result[untouched].tobytes() == frames[untouched].tobytes()
    inner = np.s_[:, 4:-4, 4:-4]
    errors = [psnr(f[inner].astype(float), truth[inner]) for f in (frames, result)]
    assert errors[1] > errors[0] + 6 and (package / "data" / "reel.mp4").exists()


def test_a_gap_needs_an_override_which_is_recorded_and_remembered(tmp_path):
    sequence(tmp_path / "reel", "dpx", [native(frame, RGB10) for frame in shot(0, 6)])[3].unlink()
    with pytest.raises(oldfilm.ScanError, match="--allow-gaps"):
        drive(order(tmp_path / "reel", tmp_path))
    package, _ = drive(order(tmp_path / "reel", tmp_path, allow_gaps=True))
    record = record_of(package)
    assert [gap["at"] for gap in record["info"]["gaps"]] == [3]
    assert [shot["start"] for shot in record["shots"]] == [0, 3] and record["frames"] == 5
    assert drive(order(tmp_path / "reel", tmp_path)) == (package, [])


def test_supplied_checksums_are_verified_even_when_they_come_late(tmp_path):
    written = sequence(tmp_path / "reel", "dpx", [native(frame, RGB10) for frame in shot(0, 3)])
    lines = [f"{hashlib.md5(p.read_bytes()).hexdigest()}  reel/{p.name}\n" for p in written]
    (tmp_path / "reel.md5").write_text("".join(lines))
    package, _ = drive(order(tmp_path / "reel", tmp_path, mode="off"))
    assert record_of(package)["source"]["files"][0]["supplied"] == [f"md5:{lines[0][:32]}"]
    (tmp_path / "reel.md5").write_text("".join([lines[0], "0" * 32 + lines[1][32:], lines[2]]))
    with pytest.raises(oldfilm.ScanError, match=written[1].name):
        drive(order(tmp_path / "reel", tmp_path))


@pytest.mark.parametrize("mode", ["repair", "enhance"])
def test_nothing_outside_a_given_picture_changes(tmp_path, mode):
    picture = Picture(126, 94, "yuv", 8, "yuv420p", chroma_block=(2, 2))
    scan = make_scan(tmp_path / "scan.mkv", speckled(shot(0, 6)), picture)
    with pytest.raises(oldfilm.OldfilmError, match="reaches outside"):
        drive(order(scan, tmp_path, picture=(30, 0, 100, 94)))
    package, _ = drive(order(scan, tmp_path, mode=mode, picture=(31, 5, 80, 84)))
    changed = (read(package / "data" / "scan.mkv") != read(scan)).any((0, 3))
    assert changed[6:88, 32:110].sum() == changed.sum() > 0
    assert record_of(package)["picture"] == [32, 6, 78, 82]
