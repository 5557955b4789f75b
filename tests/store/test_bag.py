"""What `verify` and `is_complete` make of a package that has been spoiled."""

import os
import random
import shutil

import bagit
import pytest

from oldfilm.store.bag import is_complete, verify
from oldfilm.store.files import sizes_under
from oldfilm.store.versions import provenance
from reels import add_frames, add_sound, drive, order
from store.damage import emptied, rebag, retag, without

RECORD = "data", "data/provenance.json"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bag")
    add_sound(add_frames(folder / "reel", range(2)) / "mix.wav", 1)
    return drive(order(folder / "reel", folder, fps=2, deliverables=["tiff", "prores"]))[0]


@pytest.fixture
def package(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_a_package_may_be_linked_to_and_given_more_tags(package, tmp_path):
    with (package / "bag-info.txt").open("a") as about:
        about.write("Contact-Name: the film\n  department\n")
    rebag(package)
    (tmp_path / "link").symlink_to(package)
    assert verify(tmp_path / "link") == [] and is_complete(tmp_path / "link")


def test_an_emptied_package_is_not_intact(package):
    emptied(package)
    assert "manifest-sha256.txt is empty or malformed" in verify(package)
    assert not is_complete(package)


def test_no_file_can_go_unmissed_with_its_manifest_lines(original, tmp_path):
    names = [name for name in sizes_under(original) if name.startswith("data/")]
    assert len(names) > 12
    for number, name in enumerate(names):
        package = shutil.copytree(original, tmp_path / str(number))
        without(name)(package)
        assert bagit.Bag(str(package)).is_valid()
        [problem] = verify(package)
        assert problem.startswith("data/tiff has 1 of" if "/tiff/" in name else f"{name} is miss")
        assert not is_complete(package)


def test_a_sidecar_must_be_the_one_that_provenance_records(package):
    add_sound(package / "data/sidecars/mix.wav", 2)
    rebag(package)
    assert verify(package) == ["data/sidecars/mix.wav is not the file that provenance records"]


@pytest.mark.parametrize(
    "name", ["data/reel.mkv", "data/provenance.json", "data", "bagit.txt", "manifest-sha256.txt"]
)
@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_links_and_pipes_are_named_and_never_opened(package, tmp_path, name, kind):
    (package / name).rename(tmp_path / "outside")
    if kind == "link":
        (package / name).symlink_to(tmp_path / "outside")
    else:
        os.mkfifo(package / name)
    assert f"{name} is a link or a special file" in verify(package)
    assert not is_complete(package)
    assert (provenance(package) is None) == (kind == "pipe" and name in RECORD)


def test_whatever_bagit_rejects_is_rejected(original, tmp_path):
    rng, rejected = random.Random(0), 0
    edits = [
        lambda lines, at: lines[:at] + lines[at + 1 :],
        lambda lines, at: [*lines, b"0" + lines[at][1:]],
        lambda lines, at: [*lines[:at], lines[at][:-2] + b"\n", *lines[at + 1 :]],
        lambda lines, at: [*lines, lines[at][:33] + b" ../outside\n"],
        lambda lines, at: [*lines[:at], b"stray words\n", *lines[at:]],
        lambda lines, _: [b"\xef\xbb\xbf", *lines],
        lambda *_: [],
    ]
    for number in range(80):
        package = shutil.copytree(original, tmp_path / str(number))
        file = rng.choice(sorted(package.glob("*.txt")))
        lines = file.read_bytes().splitlines(keepends=True)
        file.write_bytes(b"".join(rng.choice(edits)(lines, rng.randrange(len(lines)))))
        if not file.name.startswith("tag"):
            retag(package)
        try:
            bagit.Bag(str(package)).validate()
        except bagit.BagError, ValueError:
            rejected += 1
            assert verify(package), file.read_bytes()
    assert rejected > 30
