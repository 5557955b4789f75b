"""The header fields that we parse, against files that other code wrote."""

import struct
from fractions import Fraction

import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from media.reels import ffprobe, noise, picture, read
from oldfilm.errors import ScanError
from oldfilm.media import open_scan, write_master, write_sequence
from oldfilm.media.frames import cineon, dpx
from oldfilm.schemas.scan import ScanInfo
from oldfilm.schemas.timecode import timecode_after

seeded = settings(max_examples=80, deadline=None, derandomize=True, database=None)
keycodes = st.tuples(*(st.integers(1, most) for most in (99, 99, 999999, 9999, 63)))
clocks = st.tuples(*(st.integers(0, most) for most in (23, 59, 59, 23)))
KEYCODE = "{:02} {:02} {:06} {:04}+{:02}"


def by_oiio(path, frame, kind, attributes):
    spec = oiio.ImageSpec(frame.shape[1], frame.shape[0], frame.shape[2], kind)
    for name, value in attributes.items():
        spec.attribute(name, *value if isinstance(value, tuple) else (value,))
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec) and output.write_image(frame) and output.close()
    return path


def cineon_file(frame, order=">", orientation=0, keycode=(255, 255, 0, 0, 255)):
    height, width, _ = frame.shape
    head = bytearray(2048)
    struct.pack_into(f"{order}IIII", head, 0, 0x802A5FD7, 2048, 1024, 1024)
    head[192:194], head[681] = (orientation, 3), 5
    for channel in range(3):
        struct.pack_into(
            f"{order}BBBxII", head, 196 + 28 * channel, 0, channel + 1, 10, width, height
        )
    maker, stock, prefix, count, perforations = keycode
    struct.pack_into(f"{order}BBBxII", head, 1024, maker, stock, perforations, prefix, count)
    struct.pack_into(f"{order}f", head, 1072, 18)
    return bytes(head) + (frame @ [1 << 22, 1 << 12, 1 << 2]).astype(f"{order}u4").tobytes()


@seeded
@given(
    st.sampled_from([10, 12]),
    st.sampled_from(["Packed", "Filled, method A", "Filled, method B"]),
    st.sampled_from(["big", "little"]),
    st.integers(1, 20),
    keycodes,
    clocks,
)
def test_dpx(tmp_path_factory, depth, packing, order, width, keycode, clock):
    (frame,) = noise(picture(width, 3, depth=depth), 1)
    timecode = "{:02}:{:02}:{:02}:{:02}".format(*clock)
    attributes = {
        "oiio:BitsPerSample": depth,
        "oiio:Endian": order,
        "dpx:Packing": packing,
        "dpx:FrameRate": 18.0,
        "smpte:TimeCode": (oiio.TypeTimeCode, (int(timecode.replace(":", ""), 16), 0)),
        "smpte:KeyCode": (oiio.TypeKeyCode, (*keycode, 4, 64)),
    }
    path = by_oiio(
        tmp_path_factory.getbasetemp() / "a.dpx", frame << 16 - depth, "uint16", attributes
    )
    scan = open_scan(path, alone=True)
    assert np.array_equal(next(scan.frames()), frame)
    assert (scan.info.fps, scan.info.timecode) == (18, timecode)
    assert scan.info.keycode == KEYCODE.format(*keycode)
    before = path.read_bytes()
    dpx.write(path, frame[::-1], scan.info.picture, path)
    assert np.array_equal(read(path, alone=True)[0], frame[::-1])
    assert path.read_bytes()[:2048] == before[:2048]


@seeded
@given(st.sampled_from("<>"), st.integers(0, 3), keycodes)
def test_cineon(tmp_path_factory, order, orientation, keycode):
    (frame,), path = noise(picture(7, 5, depth=10), 1), tmp_path_factory.getbasetemp() / "a.cin"
    path.write_bytes(content := cineon_file(frame, order, orientation, keycode))
    upright = [frame, frame[::-1], frame[:, ::-1], frame[::-1, ::-1]][orientation]
    info = open_scan(path, alone=True).info
    assert np.array_equal(read(path, alone=True)[0], upright)
    assert (info.fps, info.keycode) == (18, KEYCODE.format(*keycode))
    assert info.picture.transfer == "printing-density"
    cineon.write(path, upright, info.picture, path)
    assert path.read_bytes() == content


@settings(seeded, max_examples=120)
@given(st.sampled_from(["dpx", "cin"]), st.data())
def test_any_header_is_read_or_refused_in_a_sentence(tmp_path_factory, suffix, data):
    shape, path = picture(9, 4, depth=10), tmp_path_factory.getbasetemp() / f"b.{suffix}"
    (frame,) = noise(shape, 1)
    dpx.write(path, frame, shape, None)
    content = bytearray(path.read_bytes() if suffix == "dpx" else cineon_file(frame))
    fields = [(4, 20), (192, 264), (680, 688), (768, 820), (1024, 1076), (1628, 1728), (1920, 1944)]
    places = st.one_of(st.integers(*span) for span in fields)
    for place, byte in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=4)).items():
        content[place] = byte
    path.write_bytes(content)
    try:
        scan = open_scan(path, alone=True)
    except ScanError as error:
        assert path.name in str(error)
    else:
        assert next(scan.frames()).shape == scan.info.picture.shape


@pytest.mark.parametrize(
    ("start", "frames", "rate", "end"),
    [
        ("23:59:59:23", 1, "24", "00:00:00:00"),
        ("00:00:59;29", 1, "30000/1001", "00:01:00;02"),
        ("00:09:59;29", 1, "30000/1001", "00:10:00;00"),
        ("00:00:00;00", 107892, "30000/1001", "01:00:00;00"),
    ],
)
def test_timecode_counts(start, frames, rate, end):
    assert timecode_after(start, frames, Fraction(rate)) == end


def test_codes_reach_the_master_and_a_dpx_copy(tmp_path):
    frames = noise(picture(depth=10))
    for number, frame in enumerate(frames):
        (tmp_path / f"f{number}.cin").write_bytes(cineon_file(frame, keycode=(2, 17, 5, 8, number)))
    scan = open_scan(tmp_path)
    info = scan.info.model_copy(update={"timecode": "01:00:00:17"})
    write_master(tmp_path / "a.mkv", frames, info)
    tags = ffprobe(tmp_path / "a.mkv")[0]["tags"]
    assert (tags["TIMECODE"], tags["KEYCODE"]) == ("01:00:00:17", "02 17 000005 0008+00")
    last = write_sequence(tmp_path / "out", "dpx", frames, info, scan.files)[-1]
    kept = open_scan(last, alone=True).info
    assert (last.name, kept.timecode, kept.keycode) == (
        "f1.dpx",
        "01:00:01:00",
        "02 17 000005 0008+01",
    )
    assert (kept.fps, kept.picture.transfer) == (18, "printing-density")


@pytest.mark.parametrize("depth", [16, 32])
def test_exr_keeps_every_bit_and_its_attributes(tmp_path, depth):
    (frame,) = noise(picture(depth=depth, floating=True), 1)
    attributes = {
        "Copyright": "Archive",
        "FramesPerSecond": (oiio.TypeRational, (24000, 1001)),
        "smpte:TimeCode": (oiio.TypeTimeCode, (0x10203004, 0)),
        "smpte:KeyCode": (oiio.TypeKeyCode, (2, 17, 123456, 7890, 12, 4, 64)),
    }
    path = by_oiio(tmp_path / "é 5%d.exr", frame, {16: "half", 32: "float"}[depth], attributes)
    info = open_scan(path).info
    assert read(path).tobytes() == frame.tobytes()
    assert (str(info.fps), info.timecode) == ("24000/1001", "10:20:30:04")
    assert info.keycode == "02 17 123456 7890+12"
    (out,) = write_sequence(tmp_path / "out", "exr", [frame], info, [path])
    assert oiio.ImageBuf(str(out)).spec()["Copyright"] == "Archive"


def test_bad_exr_and_cineon_frames_are_named(tmp_path):
    (frame,) = noise(picture(depth=16, floating=True), 1)
    wholes = {
        "1.exr": by_oiio(tmp_path / "1.exr", frame, "half", {}).read_bytes(),
        "1.cin": cineon_file(noise(picture(depth=10))[0]),
    }
    for name, whole in wholes.items():
        cuts = [whole[:length] for length in (0, 3, 200, len(whole) // 2, -2)]
        for content in *cuts, bytes(4) + whole[4:]:
            (tmp_path / name).write_bytes(content)
            with pytest.raises(ScanError, match=name):
                open_scan(tmp_path / name, alone=True)
    for shape, message in ((1, 20000, 1), "past the limit"), ((2, 2, 5), "the channels"):
        with pytest.raises(ScanError, match=message):
            open_scan(by_oiio(tmp_path / "1.exr", np.zeros(shape, "f2"), "half", {}), alone=True)


def test_a_record_from_before_floats_and_gaps_means_the_same():
    stored = {"width": 4, "height": 2, "model": "rgb", "bit_depth": 16, "pixel_format": "rgb48le"}
    info = ScanInfo.model_validate({"kind": "sequence", "picture": stored})
    assert (info.picture.dtype, info.picture.peak, info.gaps) == ("<u2", 65535, ())
