"""Tape, disc and home-scanner transfers, checked with FFmpeg's tools and MediaInfo."""

import json
import re
import shutil
import struct
import subprocess
from fractions import Fraction
from typing import NamedTuple

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from media.reels import decoded_sound, ffmpeg, ffprobe, info_for, noise, picture, png_reel, read
from oldfilm import Recipe, media
from oldfilm.errors import ScanError
from oldfilm.imaging.colour import to_rgb
from oldfilm.reel.timeline import Timeline

FILM_ORDER = "FL+FC+FR+SL+SR+LFE"


class Delivered(NamedTuple):
    master: object
    viewing: object
    info: object


def deliver(path, allow_gaps=False, **settings):
    """The master and viewing copy, made by the calls that make a package's."""
    scan, out = media.open_scan(path, allow_gaps=allow_gaps), path.parent / ".out"
    out.mkdir(exist_ok=True)
    info, frames = Timeline.of(scan.info, Recipe(**settings), (), 1).info, list(scan.frames())
    sound = out / "own.mka" if media.extract_sound(scan, out / "own.mka") else None
    if any(track.sidecar for track in info.sound):
        sound = media.write_soundtrack(out / "all.mka", sound, scan.sidecars, info)
    media.write_master(out / "a.mkv", frames, info, sound)
    media.write_viewing_copy(out / "a.mp4", frames, info, sound)
    assert np.array_equal(read(out / "a.mkv", alone=True), frames)
    media.check_copy(out / "a.mp4", info, len(frames), len(ffprobe(out / "a.mp4")) - 1)
    return Delivered(out / "a.mkv", out / "a.mp4", info)


def make(path, options="", size="64x48", rate=25, seconds=0.4, sound=None):
    """Colour bars, and any `sound` as an expression for each channel."""
    heard = ["-f", "lavfi", "-i", f"aevalsrc={sound}:s=48000:d={seconds}"] if sound else []
    bars = f"-f lavfi -i testsrc=s={size}:r={rate}:d={seconds}".split()
    ffmpeg(*bars, *heard, *options.split(), path)
    return path


def tones(*pitches):
    return "|".join(f"0.3*sin(2*PI*{pitch}*t)" for pitch in pitches)


def sound_file(path, sound, options="-c:a pcm_s24le", seconds=0.4):
    ffmpeg("-f", "lavfi", "-i", f"aevalsrc={sound}:s=48000:d={seconds}", *options.split(), path)
    return path


def heard(path, track=0):
    """`(sample, channel)` at 48 kHz from time zero, as a player would play it."""
    stream = [s for s in ffprobe(path) if s["codec_type"] == "audio"][track]
    timed = "-af aresample=48000:async=1:min_hard_comp=0.005:first_pts=0 -f f32le -"
    raw = ffmpeg("-copyts", "-i", path, "-map", f"0:a:{track}", *timed.split())
    return np.frombuffer(raw, "<f4").reshape(-1, stream["channels"])


def levels(samples, pitches):
    """`(pitch, channel)`"""
    waves = np.exp(2j * np.pi * np.outer(pitches, np.arange(len(samples))) / 48000)
    return np.abs(waves @ samples) / len(samples) * 2


def onset(path):
    """Seconds from the first frame to the first loud sample."""
    return np.argmax(np.abs(heard(path)[:, 0]) > 0.2) / 48000 - float(
        ffprobe(path)[0]["start_time"]
    )


def beep(at):
    return rf"0.8*sin(2*PI*1000*t)*between(t\,{at}\,{at + 0.04})"


def mediainfo(path, kind="Video"):
    if not shutil.which("mediainfo"):
        pytest.skip("mediainfo is not installed")
    told = json.loads(subprocess.check_output(["mediainfo", "--Output=JSON", path]))
    return next(track for track in told["media"]["track"] if track["@type"] == kind)


def dv(path, options="", rate=48000):
    options = f"-vf setfield=bff -pix_fmt yuv420p -ar {rate} {options}"
    return make(path, options, "720x576", 25, 0.12, tones(500, 500))


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@pytest.mark.parametrize("name", ["a.dv", "a.avi", "tape 7"])
def test_dv_stays_bottom_field_first(tmp_path, name):
    scan = tmp_path / name
    ffmpeg(
        "-i", dv(tmp_path / "raw.dv"), "-c", "copy", "-f", "avi" if "avi" in name else "dv", scan
    )
    assert media.describe(scan)["fps"] == "25"
    for video in deliver(scan)[:2]:
        assert mediainfo(video)["ScanOrder"] == "BFF"


@pytest.mark.parametrize(
    ("options", "rate", "cause"),
    [
        ("-aspect 16:9", 48000, "Frame 3 .* 64:45 in pixel aspect"),
        ("-aspect 4:3", 32000, "32000 Hz at frame 3"),
        ("-aspect 4:3 -vf setfield=tff", 48000, "Frame 3 .* top field first"),
    ],
)
def test_a_change_within_a_tape_names_its_frame(tmp_path, options, rate, cause):
    parts = dv(tmp_path / "1.dv", "-aspect 4:3"), dv(tmp_path / "2.dv", options, rate)
    with pytest.raises(ScanError, match=cause):
        deliver(joined(tmp_path / "tape.dv", *parts))


@pytest.mark.parametrize("name", ["a.vob", "a.ts", "a.mkv"])
def test_film_flagged_for_pulldown_keeps_its_own_frames(tmp_path, name):
    film = make(tmp_path / "a.m2v", "-bf 0", "64x64", "24000/1001", 1)
    units, shown = film.read_bytes().split(b"\0\0\1"), 0
    for number, unit in enumerate(map(bytearray, units[1:]), 1):
        if unit[0] == 0xB3:
            unit[4] += 3  # The code for 30000/1001, in place of 24000/1001.
        elif unit[0] == 0xB5 and unit[1] >> 4 == 1:
            unit[2] &= 0xF7  # progressive_sequence
        elif unit[0] == 0xB5 and unit[1] >> 4 == 8:
            top_first, again = shown % 4 in (0, 3), shown % 2 == 0
            unit[4], shown = unit[4] & 0x7D | top_first << 7 | again << 1, shown + 1
        units[number] = bytes(unit)
    film.write_bytes(b"\0\0\1".join(units))
    ffmpeg("-fflags", "+genpts", "-i", film, "-c", "copy", tmp_path / name)
    master = deliver(tmp_path / name).master
    told = mediainfo(master)
    assert (told["FrameRate"], told["ScanType"], len(read(master))) == ("23.976", "Progressive", 24)
    assert media.describe(tmp_path / name)["fps"] == "24000/1001"


@pytest.mark.parametrize("dropped", [(4,), (4, 5, 8)])
def test_an_avi_repeats_the_frame_before_an_empty_one(tmp_path, dropped):
    kept = "*".join(f"(n-{number})" for number in dropped)
    scan = make(tmp_path / "a.avi", f"-vf select={kept} -vsync passthrough -c:v huffyuv")
    master, _, info = deliver(scan)
    frames = read(master)
    same = [n for n in range(1, len(frames)) if (frames[n] == frames[n - 1]).all()]
    assert (len(frames), media.describe(scan)["frames"], tuple(same)) == (10, 10, dropped)
    assert "frame 3" in info.notes[0]


def test_a_stream_cut_in_an_open_group_is_counted_as_it_is_shown(tmp_path):
    whole = make(tmp_path / "a.ts", "-c:v mpeg2video -g 9 -bf 2 -sc_threshold 1e9", seconds=1)
    with av.open(whole) as container:
        second = [packet.pos for packet in container.demux(video=0) if packet.is_keyframe][1]
    content = whole.read_bytes()
    (cut := tmp_path / "cut.ts").write_bytes(content[:564] + content[second:])
    assert media.describe(cut)["frames"] == len(read(cut)) == 16


@pytest.mark.parametrize("codec", ["prores_ks", "v210", "rawvideo -pix_fmt uyvy422"])
def test_a_clean_aperture_is_kept(tmp_path, codec):
    scan = make(tmp_path / "a.mov", f"-vf setsar=10/11 -c:v {codec}", "96x64", seconds=0.08)
    content = bytearray(scan.read_bytes())
    pasp = content.rindex(b"pasp") - 4
    boxes = [content.rindex(name, 0, pasp) - 4 for name in b"moov trak mdia minf stbl stsd".split()]
    for box in *boxes, boxes[-1] + 16:
        content[box : box + 4] = (int.from_bytes(content[box : box + 4]) + 40).to_bytes(4)
    content[pasp:pasp] = struct.pack(">I4s8i", 40, b"clap", 88, 1, 60, 1, 0, 1, 0, 1)
    scan.write_bytes(content)
    master, viewing, info = deliver(scan)
    kept = media.open_scan(master).info
    assert (info.crop, kept.crop, kept.sample_aspect) == ((4, 2, 4, 2), (4, 2, 4, 2), (10, 11))
    assert {ffprobe(video)[0]["display_aspect_ratio"] for video in (master, viewing)} == {"4:3"}


def test_imx_is_viewed_without_its_blanking(tmp_path):
    options = "-c:v mpeg2video -pix_fmt yuv422p -g 1 -flags +ildct -top 1 -aspect 4:3"
    master, viewing, _ = deliver(make(tmp_path / "a.mxf", options, "720x608", seconds=0.08))
    shown = ffprobe(viewing)[0]
    assert [shown[name] for name in ("height", "color_space", "display_aspect_ratio")] == [
        *(576, "smpte170m", "4:3")
    ]
    assert ffprobe(master)[0]["height"] == 608


def test_untagged_hd_has_one_matrix(tmp_path):
    shape = picture(1280, 16, "yuv")
    frames = np.full((1, *shape.shape), (51, 109, 212), "u1")  # BT.709's 75% red.
    assert np.allclose(to_rgb(frames[0], shape)[0, 0], (0.75, 0, 0), atol=0.01)
    media.write_viewing_copy(tmp_path / "a.mp4", frames, info_for(shape), None)
    assert ffprobe(tmp_path / "a.mp4")[0]["color_space"] == "bt709"


def test_dpx_transfers(tmp_path):
    shape = picture(depth=10, transfer="linear")
    [file] = media.write_sequence(tmp_path / "a", "dpx", noise(shape, 1), info_for(shape))
    assert {ffprobe(video)[0]["color_transfer"] for video in deliver(file.parent)[:2]} == {"bt709"}
    content = file.read_bytes()
    file.write_bytes(content[:801] + b"\x0d" + content[802:])
    assert media.open_scan(file).info.picture.encoding == "log"


def test_hdr_metadata_reaches_the_master(tmp_path):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    settings = f"master-display={display}:max-cll=900,300:log-level=none"
    scan = make(tmp_path / "a.mp4", f"-c:v libx265 -x265-params {settings}", "64x64", seconds=0.08)
    told = mediainfo(deliver(scan).master)
    assert told["MasteringDisplay_ColorPrimaries"] == "Display P3"
    assert re.findall(r"[\d.]+(?= cd)", told["MasteringDisplay_Luminance"]) == ["0.0050", "1000"]
    assert (told["MaxCLL"][:3], told["MaxFALL"][:3]) == ("900", "300")


def test_cinema_xyz_keeps_its_code_values_and_is_viewed_in_srgb(tmp_path):
    options = "-c:v libopenjpeg -pix_fmt xyz12le -format j2k -profile:v cinema2k -cinema_mode 2k_24"
    scan = tmp_path / "a.mxf"
    ffmpeg(*f"-f lavfi -i color=0xC04020:s=128x128:r=24:d=0.08 {options}".split(), scan)
    master, viewing, info = deliver(scan)
    with av.open(scan) as container:
        stored = np.frombuffer(next(container.decode(video=0)).planes[0], "<u2")
    assert info.picture.is_xyz and (read(master)[0, 0, 0] == stored[:3] >> 4).all()
    shown = ffmpeg("-i", viewing, "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    assert np.abs(np.array([*shown[:3]]) - (0xC0, 0x40, 0x20)).max() < 16
    (folder := tmp_path / "frames").mkdir()
    ffmpeg("-i", scan, "-c", "copy", folder / "%d.j2c")
    assert media.open_scan(folder).info.picture.is_xyz
    assert np.abs(read(folder).astype(int) - read(master)).max() <= 2


def test_prores_with_alpha_says_what_reads_its_master_and_comes_back_as_4444(tmp_path):
    options = "-vf format=rgba,colorchannelmixer=aa=0.5 -c:v prores_ks -pix_fmt yuva444p10le"
    scan = make(tmp_path / "a.mov", options, seconds=0.08)
    info = deliver(scan).info
    assert "FFmpeg 8" in info.notes[0]
    media.write_prores_4444(tmp_path / "b.mov", read(scan), info)
    assert ffprobe(tmp_path / "b.mov")[0]["profile"] == "4444"
    assert np.abs(read(tmp_path / "b.mov").astype(int) - read(scan)).mean() < 8


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.vob", "-c:a pcm_dvd -sample_fmt s32"),
        ("a.m2ts", "-c:a pcm_bluray"),
        ("a.mov", "-c:a pcm_mulaw"),
        ("a.avi", "-c:a pcm_alaw"),
        ("a.mov", "-c:a adpcm_ima_qt"),
        ("a.mov", "-c:a pcm_f64be"),
        ("a.mov", "-c:a pcm_s8"),
        ("a.ts", "-c:a s302m -strict -2"),
    ],
)
def test_sound_that_matroska_cannot_copy_keeps_its_samples(tmp_path, name, options):
    scan = make(tmp_path / name, options, sound=tones(300, 700))
    assert decoded_sound(deliver(scan).master) == decoded_sound(scan)


@pytest.mark.parametrize("name", ["a.aiff", "a.w64", "a.flac"])
def test_sidecar_sound_is_exact_and_half_of_it_is_refused(tmp_path, name):
    png_reel(tmp_path / "a", ["1.png", "2.png"])
    sound = sound_file(tmp_path / name, tones(440), "-c:a pcm_f32be" * ("aiff" in name))
    assert decoded_sound(deliver(tmp_path / "a", fps=5).master) == decoded_sound(sound)
    sound.write_bytes(sound.read_bytes()[: sound.stat().st_size * 2 // 3])
    with pytest.raises(ScanError, match=f"{name} is (cut short|damaged)"):
        deliver(tmp_path / "a", fps=5)


@pytest.mark.parametrize(
    ("holder", "codec"), [("mov", "pcm_s16le"), ("mov", "aac"), ("mp4", "libopus")]
)
def test_an_edit_list_trims_the_sound(tmp_path, holder, codec):
    whole = make(tmp_path / f"a.{holder}", f"-g 99 -bf 0 -c:a {codec}", seconds=3, sound=beep(1.6))
    ffmpeg("-ss", 1.4, "-i", whole, "-t", 0.6, "-c", "copy", scan := tmp_path / f"b.{holder}")
    master, viewing, _ = deliver(scan)
    assert onset(viewing) == pytest.approx(0.2, abs=0.003)
    extra = len(decoded_sound(master)) - len(decoded_sound(scan))
    assert extra == 0 if codec == "pcm_s16le" else 0 <= extra <= 4 * 3072
    assert float(mediainfo(master, "General")["Duration"]) < 0.7


@pytest.mark.parametrize("channels", [1, 6])
def test_sound_stays_in_sync_after_missing_packets(tmp_path, channels):
    options = r"-c:v ffv1 -af aselect=not(between(t\,0.2\,0.5)) -c:a pcm_s24le"
    scan = make(tmp_path / "a.mkv", options, seconds=1, sound="|".join([beep(0.8)] * channels))
    master, viewing, info = deliver(scan)
    media.write_prores(tmp_path / "a.mov", read(scan), info, master)
    for video in master, viewing, tmp_path / "a.mov":
        assert onset(video) == pytest.approx(0.8, abs=0.003)


@pytest.mark.parametrize(("late", "expected"), [(0.2, 0.5), (-0.2, 0.1), (7200, 0.3)])
def test_a_broadcast_wav_is_placed_by_its_time_reference(tmp_path, late, expected):
    png_reel(tmp_path / "a", [f"{n}.png" for n in range(10)])
    options = f"-write_bext 1 -metadata time_reference={round((3600 + late) * 48000)}"
    sound = sound_file(tmp_path / "a.wav", beep(0.3), options)
    master, viewing, info = deliver(tmp_path / "a", fps=10, timecode="01:00:00:00")
    assert [onset(master), onset(viewing)] == pytest.approx([expected] * 2, abs=0.003)
    assert decoded_sound(master) == decoded_sound(sound) and "time reference" in info.notes[0]


def test_an_mp3_beside_the_picture_starts_after_its_lead_in(tmp_path):
    sound_file(tmp_path / "a.mp3", beep(0.2), "")
    assert onset(deliver(make(tmp_path / "a.mkv")).viewing) == pytest.approx(0.2, abs=0.003)


def test_sound_stays_in_sync_after_an_allowed_gap(tmp_path):
    png_reel(tmp_path / "a", [f"{n}.png" for n in (0, 1, 4, 5, 7, 8, 9)])
    sound_file(tmp_path / "a.flac", beep(0.8), "", seconds=1)
    master, viewing, info = deliver(tmp_path / "a", allow_gaps=True, fps=10)
    assert [onset(master), onset(viewing)] == pytest.approx([0.5] * 2, abs=0.003)
    assert info.sound_seconds == pytest.approx(0.7) and "missing frames" in info.notes[0]


PITCHES = {"FL": 200, "FC": 600, "FR": 400, "SL": 1000, "SR": 1200, "LFE": 100}


def assert_mixed_down(viewing):
    found = dict(zip(PITCHES, levels(heard(viewing), [*PITCHES.values()]) > 0.02, strict=True))
    assert {name: sides.tolist() for name, sides in found.items()} == {
        name: [name[1:] != "R", name[1:] != "L"] for name in PITCHES
    }


def test_mono_stems_are_named_and_mixed(tmp_path):
    png_reel(tmp_path / "a", ["1.png", "2.png"])
    names = [f"a.{name}.wav" for name in ("L", "C", "R", "Ls", "Rs", "LFE")]
    for name, pitch in zip(names, PITCHES.values(), strict=True):
        sound_file(tmp_path / name, tones(pitch))
    sound_file(tmp_path / "a_fr.wav", tones(3000))
    master, viewing, _ = deliver(tmp_path / "a", fps=5)
    assert [track["tags"]["title"] for track in ffprobe(master)[1:]] == [*sorted(names), "a_fr.wav"]
    assert_mixed_down(viewing)
    assert levels(heard(viewing), [3000]).max() < 0.01 < levels(heard(viewing, 1), [3000]).max()


@pytest.mark.parametrize("holder", ["mov", "bext", "ixml"])
def test_surround_in_film_order_keeps_its_layout(tmp_path, holder):
    sound, spoken = tmp_path / "a.wav", enumerate(["L", "C", "R", "Ls", "Rs", "LFE"], 1)
    scan = make(tmp_path / "a.mov")
    sound_file(sound, tones(*PITCHES.values()))
    if holder == "mov":
        with av.open(sound) as source, av.open(tmp_path / "b.mov", "w") as output:
            stream = output.add_stream("pcm_s24le", 48000, layout=FILM_ORDER)
            with av.open(scan) as bars:
                video = output.add_stream_from_template(bars.streams[0])
                for packet in filter(lambda packet: packet.size, bars.demux()):
                    packet.stream = video
                    output.mux(packet)
            for frame in source.decode():
                turned = av.AudioFrame.from_ndarray(frame.to_ndarray(), "s32", FILM_ORDER)
                turned.sample_rate, turned.pts = 48000, frame.pts
                output.mux(stream.encode(turned))
        scan = tmp_path / "b.mov"
    else:
        track = "<TRACK><INTERLEAVE_INDEX>{}</INTERLEAVE_INDEX><NAME>{}</NAME></TRACK>"
        name, line, size = (
            (b"bext", "sTRK{}={}\r\n", 602) if holder == "bext" else (b"iXML", track, 600)
        )
        chunk = "".join(line.format(*each) for each in spoken).encode().ljust(size, b"\0")
        body = b"WAVE" + name + size.to_bytes(4, "little") + chunk + sound.read_bytes()[12:]
        sound.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    master, viewing, info = deliver(scan)
    assert_mixed_down(viewing)
    assert ffprobe(master)[1]["channel_layout"] == "5.1(side)" and "FL FC FR" in info.notes[0]
    before, after = (np.frombuffer(decoded_sound(f), "<i4").reshape(-1, 6) for f in (sound, master))
    assert np.array_equal(after, before[:, [0, 2, 1, 5, 3, 4]])


@pytest.mark.parametrize("options", ["-c:a pcm_s24le", "-filter_complex channelsplit=7.1"])
def test_channels_with_no_layout_are_all_heard(tmp_path, options):
    pitches = range(300, 1900, 200)
    options = options.replace("channelsplit=7.1", "channelsplit=7.1 -c:a pcm_s16le")
    scan = make(tmp_path / "a.mkv", options, sound=tones(*pitches))
    mixed = heard(deliver(scan).viewing)
    assert levels(mixed, pitches).min() > 0.03 and np.abs(mixed).max() < 1.05


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ass"), ("a.mp4", "mov_text")])
def test_subtitles_chapters_and_attachments_are_carried(tmp_path, name, codec):
    (text := tmp_path / "text.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nDéjà vu\n")
    (chapters := tmp_path / "chapters").write_text(
        ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=4\ntitle=Part one\n"
    )
    options = f"-i {text} -i {chapters} -map 0 -map 1 -c:s {codec} -metadata:s:s language=fre"
    options += f" -attach {text} -metadata:s:t mimetype=text/plain" * (codec == "ass")
    master, _, info = deliver(make(tmp_path / name, options))
    assert b"00,100 --> 00:00:00,300\nD\xc3\xa9j\xc3\xa0 vu" in ffmpeg(
        "-i", master, "-f", "srt", "-"
    )
    with av.open(master) as container:
        assert [stream.language for stream in container.streams.subtitles] == ["fre"]
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Part one"]
        attached = [stream.data for stream in container.streams.attachments]
    assert attached == [text.read_bytes()] * (codec == "ass")
    assert len(info.notes) == (codec == "mov_text")


@pytest.mark.parametrize("in_picture", [False, True])
def test_captions_are_attached(tmp_path, in_picture):
    words = "9420 94ae 9470 46e9 6e80 942f"
    if in_picture:
        pictures = make(tmp_path / "b.m2v", "-bf 0", rate="30000/1001").read_bytes()
        first, *rest = pictures.split(b"\0\0\1\1")  # A picture's user data go before its slices.
        pairs = (bytes.fromhex(word) for word in [*words.split(), *["8080"] * 6])
        data = (b"\0\0\1\xb2GA94\3\x41\xff\xfc" + pair + b"\xff\0\0\1\1" for pair in pairs)
        (scan := tmp_path / "a.m2v").write_bytes(
            first + b"".join(map(bytes.__add__, data, rest, strict=True))
        )
    else:
        (text := tmp_path / "b.scc").write_text(f"Scenarist_SCC V1.0\n\n00:00:00:02\t{words}\n\n")
        scan = make(tmp_path / "a.mov", f"-i {text} -map 0 -map 1 -c:s copy", rate="30000/1001")
    master, _, info = deliver(scan)
    with av.open(master) as container:
        [attached], kinds = container.streams.attachments, [s.type for s in container.streams]
        assert re.findall(r"\b[0-9a-f]{4}\b", attached.data.decode()) == words.split()
        assert attached.name in info.notes[0] and kinds == ["video", "attachment"]


def line_21(pair):
    """A row of 720 samples: seven cycles of run-in, a start bit, and two bytes, low bit first."""
    bits = np.r_[0, 0, 1, np.unpackbits(np.frombuffer(pair, "u1"), bitorder="little"), 0, 0]
    time = (np.arange(720) - 14) / 26.8
    run_in = (1 - np.cos(2 * np.pi * time.clip(0))) / 2
    return 16 + 110 * np.where(time < 7, run_in, bits[(time - 6.75).clip(0).astype(int)])


@pytest.mark.parametrize("name", ["a.dv", "a.avi", "line21.mkv"])
def test_captions_from_tape_are_attached_though_the_leader_has_none(tmp_path, name):
    words, scan = ["9420", "94ae", "9470", "46e9", "6e80", "942f"], tmp_path / name
    pairs = [None] * 3 + [*map(bytes.fromhex, [*words, "8080", "8080", "8080"])]
    if name == "line21.mkv":
        frames = np.full((12, 486, 720, 1), 16, "u1")
        for frame, pair in zip(frames[3:], pairs[3:], strict=True):
            frame[1, :, 0] = line_21(pair)
        media.write_master(scan, frames, info_for(picture(720, 486, "grey"), "30000/1001"))
    else:
        plain = make(tmp_path / "b.dv", "-pix_fmt yuv411p", "720x480", "30000/1001")
        assert media.open_scan(plain).info.notes == ()
        data = bytearray(plain.read_bytes())
        for number, pair in enumerate(pairs):
            at = 120_000 * number + 5 * 80 + 3 + 5 * 13
            data[at : at + 5] = b"\x65" + (pair or b"\xff\xff") + b"\xff\xff"
        plain.write_bytes(data)
        ffmpeg("-i", plain, "-c", "copy", scan)
    master, _, info = deliver(scan)
    with av.open(master) as container:
        [attached] = container.streams.attachments
        assert re.findall(r"\b[0-9a-f]{4}\b", attached.data.decode()) == words
        assert attached.name in info.notes[0]


@pytest.mark.parametrize("name", ["a.mpg", "a.ts"])
def test_sound_that_starts_late_in_an_mpeg_file_is_carried(tmp_path, name):
    late = "-itsoffset 15 -f lavfi -i sine=d=2:r=48000 -c:a mp2 -max_interleave_delta 0"
    scan = make(tmp_path / name, f"{late} -c:v mpeg2video -q:v 1 -g 1", "176x144", seconds=45)
    master = deliver(scan).master
    loud = np.flatnonzero(np.abs(heard(master)[:, 0]) > 0.05) / 48000
    assert loud[[0, -1]] == pytest.approx([15, 17], abs=0.05) and len(read(master)) == 45 * 25


def test_the_containers_tags_reach_the_master_under_the_catalogues(tmp_path):
    tags = "title=Tape", "copyright=Library", "comment=Old", "creation_time=2001-02-03T04:05:06Z"
    scan = make(tmp_path / "a.mov", " ".join(f"-metadata {tag}" for tag in tags))
    master, _, info = deliver(scan, about={"notes": "New"})
    with av.open(master) as container:
        found = {name.lower(): text for name, text in container.metadata.items()}
    assert [found[name] for name in ("title", "copyright", "comment")] == ["Tape", "Library", "New"]
    assert found["original_creation_time"].startswith("2001") and info.tags["comment"] == "Old"
    assert "major_brand" not in found


@pytest.mark.parametrize(
    # ITU-R BT.2408, table 1: black, an 18% grey card, white, and then the brightest signal.
    ("transfer", "levels"),
    [("smpte2084", (0, 0.38, 0.58, 1)), ("arib-std-b67", (0, 0.38, 0.75, 1))],
)
def test_the_viewing_copy_of_hdr_is_tone_mapped(tmp_path, transfer, levels):
    hdr = picture(64, 32, depth=10, transfer=transfer, primaries="bt2020")
    frame = np.rint(1023 * np.repeat(levels, 16))[:, None] * np.ones(hdr.shape)
    media.write_master(tmp_path / "hdr.mkv", [np.uint16(frame)] * 2, info_for(hdr))
    master, viewing, _ = deliver(tmp_path / "hdr.mkv")
    shown = media.open_scan(viewing, alone=True)
    rgb = to_rgb(next(shown.frames()), shown.info.picture)[16, 8::16]
    assert rgb == pytest.approx(np.outer((0, 0.39, 0.91, 0.99), np.ones(3)), abs=0.02)
    assert (shown.info.picture.primaries, shown.info.picture.is_hdr) == ("bt709", False)
    assert media.open_scan(master, alone=True).info.picture.transfer == transfer


def test_a_data_stream_is_named_as_not_carried(tmp_path):
    (data := tmp_path / "data").write_bytes(b"telemetry")
    scan = make(tmp_path / "a.ts", f"-f data -i {data} -map 0 -map 1")
    assert re.match(r"Stream 1 \(data, .* is not carried", deliver(scan).info.notes[0])


LAYOUTS = {"mono": 1, "stereo": 2, "quad": 4, "5.1": 6, "5.1(side)": 6, "7.1": 8}
PAIRS = [
    *(("mov", codec, "pcm_s24be") for codec in ("prores_ks", "v210", "libx264", "mpeg2video")),
    *(("mkv", codec, "flac") for codec in ("ffv1", "libx264", "mpeg2video")),
    *(("avi", codec, "pcm_s16le") for codec in ("libx264", "mpeg2video")),
    *((holder, codec, "aac") for holder in ("mp4", "ts") for codec in ("libx264", "mpeg2video")),
]


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(PAIRS),
    st.sampled_from(["prog", "tff", "bff"]),
    st.sampled_from(["4:3", "16:9"]),
    st.sampled_from([*LAYOUTS]),
)
def test_any_transfer_keeps_its_fields_aspect_and_layout(
    tmp_path_factory, kind, fields, aspect, layout
):
    (holder, codec, sound), pitches = kind, range(300, 300 + 200 * LAYOUTS[layout], 200)
    options = f"-vf setfield={fields} -aspect {aspect} -c:v {codec} -bf 0 -c:a {sound}"
    if fields != "prog":
        order = "tt" if fields == "tff" else "bb"
        options += f" -flags +ildct -top {int(fields == 'tff')} -field_order {order}"
    path = tmp_path_factory.mktemp("any") / f"a.{holder}"
    scan = make(path, options, "96x64", sound=f"{tones(*pitches)}:c={layout}")
    master, viewing, _ = deliver(scan)
    for video in master, viewing:
        told = mediainfo(video)
        assert told.get("ScanOrder", "prog").lower() == fields
        assert float(told["DisplayAspectRatio"]) == pytest.approx(
            Fraction(aspect.replace(":", "/")), 0.01
        )
    before, after = ffprobe(scan)[1], ffprobe(master)[1]
    assert after["channels"] == LAYOUTS[layout]
    assert after["channels"] <= 2 or after.get("channel_layout") == before.get("channel_layout")
    given, kept = (
        np.frombuffer(decoded_sound(f), "<i4").reshape(-1, len(pitches)) for f in (scan, master)
    )
    # MP4 also hides the padding of AAC's last packet, which FFmpeg 5.1 drops only from the master.
    given = given[: round(0.4 * 48000)] if holder == "mp4" else given
    # QuickTime's 7.1 has its side channels first, which FFmpeg 5.1 overlooks.
    order = [0, 1, 2, 3, 6, 7, 4, 5] if (holder, layout) == ("mov", "7.1") else slice(None)
    assert np.array_equal(kept[-len(given) :, order], given)
    assert levels(heard(viewing), pitches).max(axis=1).min() > 0.01 or sound == "aac"


@pytest.mark.parametrize("name", ["{}.JPG", "{}.jp2", "{}.dpx", "frame.000{}"])
def test_frames_are_read_by_their_content(tmp_path, name):
    (folder := tmp_path / "in/reel").mkdir(parents=True)
    frames = noise(picture(depth=12 if "jp2" in name else 8), 3)
    for number, frame in enumerate(frames, 1):
        if "jp2" in name:
            content = imagecodecs.jpeg2k_encode(frame, bitspersample=12)
        else:
            content = (imagecodecs.jpeg8_encode if "JPG" in name else imagecodecs.png_encode)(frame)
        (file := folder / name.format(number)).write_bytes(content)
    assert media.find_reels(folder.parent).reels == {"reel": folder}
    kept = read(deliver(folder, fps=18).master)
    if "JPG" in name:
        luma = ffmpeg("-i", file, "-vf", "extractplanes=y", "-f", "rawvideo", "-")
        assert kept[-1, ..., 0].tobytes() == luma
    else:
        assert np.array_equal(kept, frames)
    scan = media.open_scan(folder)
    media.export(tmp_path / "out", kept, scan, scan.info, None)
    assert len(read(tmp_path / "out")) == 3
    file.write_bytes(content[:-200])
    with pytest.raises(ScanError, match="cut short"):
        read(folder)


def test_a_night_finds_video_by_its_content_and_leaves_proxies_and_photographs(tmp_path):
    make(tmp_path / "camera.MOD", "-f vob"), make(tmp_path / "no ending", "-f matroska")
    sound_file(tmp_path / "song.ogg", tones(440), "")
    for film, lesser in ("a", "a"), ("b", "b/can"), ("c/PNG", "c/proxies"):
        png_reel(tmp_path / film, ["1.png", "2.png"])
        (tmp_path / lesser).mkdir(exist_ok=True)
        for number, frame in enumerate(noise(picture(), 3)):
            (tmp_path / lesser / f"{number}.jpg").write_bytes(imagecodecs.jpeg8_encode(frame))
    found = media.find_reels(tmp_path)
    assert [*found.reels] == ["a", "b", "c", "camera", "no ending"]
    assert {path.suffix for path in found.strays} == {".jpg", ".ogg"}
    assert {len(read(found.reels[name])) for name in "abc"} == {2}


@pytest.mark.parametrize(
    ("name", "kind"), [("{}.dng", "DNG"), ("{}.tif", "DNG"), ("{}.R3D", "R3D")]
)
def test_camera_raw_is_refused_by_name(tmp_path, name, kind):
    (folder := tmp_path / "reel").mkdir()
    for number in 1, 2:
        tifffile.imwrite(folder / name.format(number), np.zeros((8, 8), "u2"), photometric="cfa")
    with pytest.raises(ScanError, match=rf"camera raw \({kind}\).*TIFF or DPX"):
        media.open_scan(next(iter(media.find_reels(tmp_path).reels.values())))
