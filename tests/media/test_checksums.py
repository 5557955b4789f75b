import hashlib
import unicodedata

import pytest

from media.reels import clip, png_reel
from oldfilm.errors import ScanError
from oldfilm.media import open_scan, supplied_checksums, verified_sha256

NAMES = ["Café 1.png", "Café 2.png", "Café 3.png"]


@pytest.fixture
def reel(tmp_path):
    png_reel(tmp_path / "other", NAMES[::-1])
    png_reel(tmp_path / "reel", NAMES)
    return tmp_path / "reel"


def lines(folder, line, algorithm="md5"):
    digests = (hashlib.new(algorithm, (folder / name).read_bytes()).hexdigest() for name in NAMES)
    return "".join(
        line.format(digest=digest, name=name, folder=folder)
        for digest, name in zip(digests, NAMES, strict=True)
    )


def verify(path):
    supplied = supplied_checksums(open_scan(path))
    for file, checksums in supplied.items():
        assert verified_sha256(file, checksums) == hashlib.sha256(file.read_bytes()).hexdigest()
    return [file.name for file in supplied]


@pytest.mark.parametrize(
    ("place", "line", "algorithm"),
    [
        ("reel/sums.md5", "{digest}  {name}\n", "md5"),
        ("reel/MD5SUMS", "{digest} *./{name}\r\n\r\n", "md5"),
        ("reel/checksums.txt", "# made today\n{digest}\treel/{name} \n", "sha1"),
        ("reel/md5_reel.txt", "{name}  {digest}\r", "md5"),
        ("reel.sha256", "SHA256 ({name}) = {digest}\n", "sha256"),
        ("REEL_dpx.md5.txt", "MD5({name})= {digest}\n", "md5"),
        ("reel.md5", "{digest} *D:\\scans\\can 7\\{name}\n", "md5"),
        ("delivery.md5", "\\{digest} *reel\\\\{name}\n", "md5"),
        ("delivery.md5", "{digest}  {folder}/{name}\n", "md5"),
        ("manifest-sha512.txt", "{digest}  /mnt/scanner/reel/{name}\n", "sha512"),
    ],
)
@pytest.mark.parametrize("retyped", [False, True])
def test_lists_as_people_save_them(reel, place, line, algorithm, retyped):
    text = lines(reel, line, algorithm)
    if retyped:
        text = "\ufeff" + unicodedata.normalize("NFD", text).upper()
    (reel.parent / place).write_bytes(text.encode())
    assert verify(reel) == NAMES
    (reel / NAMES[1]).write_bytes((reel / NAMES[0]).read_bytes())
    with pytest.raises(ScanError, match=rf"2\.png does not match its {algorithm} checksum"):
        verify(reel)


def test_a_list_for_each_file(reel):
    for name, line in zip(NAMES, lines(reel, "{digest}\n").split(), strict=True):
        (reel / name).with_suffix(".md5" if "1" in name else ".png.md5").write_text(line)
    assert verify(reel) == NAMES


@pytest.mark.parametrize(
    ("place", "line"), [("a.md5", "{}"), ("a.mkv.md5", "{} *C:\\a.mkv"), ("MD5SUMS", "{}  a.mkv")]
)
def test_a_list_beside_a_video(tmp_path, monkeypatch, place, line):
    video = clip(tmp_path / "a.mkv", sound=False)
    (tmp_path / place).write_text(line.format(hashlib.md5(video.read_bytes()).hexdigest()))
    monkeypatch.chdir(tmp_path)
    assert verify(video) == verify(video.relative_to(tmp_path)) == ["a.mkv"]


def test_other_reels_lists_and_entries_are_left_alone(reel):
    other = reel.with_name("other")
    both = lines(other, "{digest}  other/{name}\n") + lines(reel, "{digest}  reel/{name}\n")
    reel.with_name("MD5SUMS").write_text(both + f"{'0' * 32}  reel/Thumbs.db")
    reel.with_name("other.md5").write_text(lines(other, "{digest}  {name}\n") + "broken")
    (other / NAMES[2]).unlink()
    assert verify(reel) == NAMES


@pytest.mark.parametrize(("place", "prefix"), [("reel.md5", ""), ("delivery.md5", "reel/")])
def test_a_copy_that_stopped_early_is_refused(reel, place, prefix):
    reel.with_name(place).write_text(lines(reel, "{digest}  " + prefix + "{name}\n"))
    (reel / NAMES[2]).unlink()
    with pytest.raises(ScanError, match=r"3\.png, which is not there"):
        verify(reel)


@pytest.mark.parametrize(
    ("ending", "encoding", "message"),
    [
        ("", "utf-16", "not UTF-8"),
        ("", "cp1252", "not UTF-8"),
        ("d41d8cd98f00", "utf-8", "Line 4 of"),
        (None, "utf-8", "lists no checksums"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused(reel, ending, encoding, message):
    text = "" if ending is None else lines(reel, "{digest}  {name}\n") + ending
    (reel / "reel.md5").write_text(text, encoding)
    with pytest.raises(ScanError, match=message):
        verify(reel)
