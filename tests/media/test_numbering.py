import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from media.reels import png_reel, read
from oldfilm.errors import ScanError
from oldfilm.media import find_reels, open_scan
from oldfilm.media.discovery.listing import list_reel
from oldfilm.media.discovery.numbering import gaps, sequences

seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@st.composite
def namers(draw):
    """A way to name frames, with the numbers, accents and case that real names have."""
    before = draw(st.sampled_from(["", "f", "reel2_", "1925 Café.", "50%-r01-"]))
    after = draw(st.sampled_from(["", "_v2", " é"]))
    width = draw(st.integers(0, 9))

    def name(number):
        form, suffix = ("NFC", "dpx") if number % 3 else ("NFD", "DPX")
        return Path(unicodedata.normalize(form, f"{before}{number:0{width}}{after}.{suffix}"))

    return name


@seeded
@given(namers(), st.integers(0, 10**7), st.integers(1, 5), st.integers(1, 30), st.randoms())
def test_frames_are_ordered_by_number_however_listed(name, start, step, count, random):
    files = [name(start + step * index) for index in range(count)]
    (frames,) = sequences(random.sample(files, count))
    assert [path for _, path in frames] == files and not gaps(frames)


@seeded
@given(namers(), st.integers(0, 999), st.integers(1, 3), st.sets(st.integers(2, 28), min_size=1))
def test_gaps_are_exactly_the_missing_numbers(name, start, step, lost):
    numbers = [start + step * index for index in range(30) if index not in lost]
    (frames,) = sequences(map(name, numbers))
    missing = [
        n for gap in gaps(frames, allowed=True) for n in range(gap.first, gap.last + 1, step)
    ]
    assert missing == [start + step * index for index in sorted(lost)]
    assert all(numbers[gap.at] == gap.last + step for gap in gaps(frames, allowed=True))
    with pytest.raises(ScanError, match=rf"missing frames? {missing[0]}\b"):
        gaps(frames)


@seeded
@given(st.integers(2, 8), st.integers(2, 8))
def test_reels_that_share_a_folder_are_not_mixed(reels, count):
    files = [[Path(f"reel{r}_{n:04}.dpx") for n in range(count)] for r in range(reels)]
    assert [[path for _, path in frames] for frames in sequences(np.ravel(files))] == files


def test_allowed_gaps_are_recorded(tmp_path):
    frames = png_reel(tmp_path, ["7.png", "8.png", "12.png", "14.png"])
    assert np.array_equal(read(tmp_path / "8.png", allow_gaps=True), frames)
    found = open_scan(tmp_path, allow_gaps=True).info.gaps
    assert [(gap.first, gap.last, gap.at) for gap in found] == [(9, 11, 2), (13, 13, 3)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("frames", "sound", "name"),
    [
        ("reel{}_", "reel{}.wav", "reel{}"),
        ("reel{}/", "REEL{}_mix.WAV", "reel{}"),
        ("reel{}/", "reel{}/sound.wav", "reel{}"),
        ("R{}_DPX/f", "r{}.wav", "R{}_DPX"),
        ("R{}/f", "Audio/R{}.wav", "R{}"),
        ("FILM/R{0}/R{0}_DPX/f", "FILM/R{}/mix.wav", "FILM/R{}"),
        ("film/reel{}.", "film/reel{}.wav", "film/reel{}"),
    ],
)
def test_six_sequences_are_six_reels_each_with_its_sound(tmp_path, frames, sound, name):
    numbers = 1, 2, 3, 10, 11, 12
    for reel in numbers:
        touch(tmp_path, sound.format(reel), *(f"{frames.format(reel)}{n:04}.dpx" for n in (1, 2)))
    found = find_reels(tmp_path)
    assert (len(found.reels), found.strays) == (6, [])
    for reel in numbers:
        listing = list_reel(found.reels[name.format(reel)])
        assert (len(listing.files), listing.sidecars) == (2, [tmp_path / sound.format(reel)])


def test_videos_faulty_reels_and_stray_sound_are_found(tmp_path):
    touch(tmp_path, "a.mkv", "b.mkv", "b.mov", "poster.png", "lost.wav", ".hidden/1.dpx")
    touch(tmp_path, "gap/1.dpx", "gap/2.dpx", "gap/4.dpx", "gap/proxy.mp4", "gap/art/label.png")
    touch(tmp_path, "box/R1/R1_DPX/1.dpx")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = find_reels(tmp_path)
    assert list(found.reels) == ["a", "b.mkv", "b.mov", "box/R1", "gap"]
    assert [path.name for path in found.strays] == ["label.png", "loop", "lost.wav", "poster.png"]


def test_reels_that_share_a_folder_do_not_each_sort_it_again(tmp_path, monkeypatch):
    for reel in range(20):
        touch(tmp_path, f"reel{reel}_1.dpx", f"reel{reel}_2.dpx", f"reel{reel}.wav")
    calls = []
    monkeypatch.setattr(
        "oldfilm.media.discovery.listing.sequences",
        lambda files: calls.append(1) or sequences(files),
    )
    assert len(find_reels(tmp_path).reels) == 20
    assert len(calls) < 5
