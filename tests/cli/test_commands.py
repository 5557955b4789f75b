import json
import subprocess
import sys

import pytest

from oldfilm.cli import main
from reels import read

COMMANDS = ["demo", "run", "inspect", "shots", "restore", "status", "verify", "degrade", "train"]
COMMANDS += ["codebook", "unfade", "evaluate", "nightly", "rerun", "approve", "serve", "stabilise"]


@pytest.fixture
def oldfilm(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return call


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(oldfilm, command):
    code, out, _ = oldfilm(command, "--help")
    assert code == 0 and f"example:\n  oldfilm {command} " in out


@pytest.mark.parametrize("words", [[], ["run", "x"], ["restore", "a", "b", "--fps", "0"]])
def test_wrong_usage_exits_2(oldfilm, words):
    assert oldfilm(*words)[0] == 2


def test_inspect_and_shots_print_json(oldfilm, scan):
    facts = json.loads(oldfilm("inspect", scan, "--json")[1])
    assert [facts[key] for key in ("width", "height", "bit_depth", "frames")] == [126, 94, 10, 24]
    shots = json.loads(oldfilm("shots", scan, "--json")[1])
    assert shots == [{"start": start, "stop": start + 8} for start in (0, 8, 16)]


def test_restore_writes_a_folder_and_overwrites_nothing(oldfilm, scan, tmp_path):
    assert oldfilm("restore", scan, "frames")[0] == 0
    assert len(read(tmp_path / "frames")) == 24
    for out in ("frames", scan):
        code, _, error = oldfilm("restore", scan, out)
        assert code == 1 and "already exists" in error
    assert "inside" in oldfilm("restore", "frames", "frames/restored")[2]


@pytest.mark.parametrize("command", [["run", "--archive", "out"], ["restore", "out"], ["shots"]])
@pytest.mark.parametrize("content", [None, b"", b"a shopping list", "folder"])
def test_a_bad_scan_gets_one_sentence(oldfilm, tmp_path, command, content):
    bad = tmp_path / "bad.mkv"
    if content == "folder":
        bad.mkdir()
    elif content is not None:
        bad.write_bytes(content)
    code, out, error = oldfilm(command[0], bad, *command[1:])
    assert (code, out, error.count("\n")) == (1, "", 1) and "bad.mkv" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--archive", "file/archive"], "cannot be written"),
        (["--archive", "a", "--work", "file"], "cannot be written"),
        (["--archive", "gs://bucket"], "is a URL"),
        (["--archive", "s3://key:secret@bucket"], "is not of the form"),
        (["--archive", "a", "--work", "a"], "inside"),
        (["--archive", "a", "--name", "../up"], "cannot name a reel"),
        (["--archive", "a", "--work", ".", "--name", "mine"], "not oldfilm's"),
        (["--archive", "a", "--recipe", "absent.yaml"], "absent.yaml"),
    ],
)
def test_a_bad_place_gets_one_sentence(oldfilm, scan, tmp_path, flags, cause):
    (tmp_path / "file").touch()
    (tmp_path / "mine" / "receipts").mkdir(parents=True)
    code, _, error = oldfilm("run", scan, *flags)
    assert (code, error.count("\n")) == (1, 1) and cause in error
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "mine", "receipts"]


def test_unknown_reels_and_packages_exit_1(oldfilm):
    assert oldfilm("status", "nothing")[0] == oldfilm("verify", ".")[0] == 1


def test_direct_commands_load_no_prefect(scan, tmp_path):
    script = (
        "import sys; from oldfilm.cli import main\n"
        "from oldfilm.cli.parser import make_parser; make_parser()\n"
        "assert not {'cv2', 'pydantic', 'scipy', 'torch'} & set(sys.modules)\n"
        "assert main(['restore', *sys.argv[1:]]) == main(['status']) == 0\n"
        "assert not {'prefect', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, scan, tmp_path / "out.mkv"], check=True)
