import cProfile
import os
from fractions import Fraction
from pathlib import Path

import pytest

from oldfilm import OldfilmError, Recipe, read_recipe
from oldfilm.schemas.recipe import ShotSettings

CLEAN = "fps: 23.976\nmode: off\nlimits:\n  sound_overrun: 2.5\n"


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "# bobine é\nFPS : 23,976\nMode: OFF \nLimits:\n  sound-overrun: 2.5".encode(),
        b'{"fps": "24000/1001", "mode": "off", "limits": {"sound_overrun": 2.5}}',
    ],
)
def test_a_recipe_reads_the_same_however_it_is_saved(tmp_path, typed):
    (tmp_path / "r.yaml").write_bytes(typed)
    expected = Recipe(fps=Fraction(24000, 1001), mode="off", limits={"sound_overrun": 2.5})
    assert read_recipe(tmp_path / "r.yaml") == expected


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (b"mdoe: off", "the nearest is 'mode'"),
        (b"limits:\n  chnage: 1", "the nearest is 'change'"),
        (b"mode: off\nMode: repair", "'mode' is set twice"),
        (b"sound_overrun: 3", "'sound_overrun' under 'limits'"),
        (b"mode: fix", "'repair', 'enhance' or 'off'"),
        (b"fps: fast", "not a frame rate"),
        (b"mode = off", "lines such as"),
        (b"fps: 18\n\tmode: off", "line 2"),
        (b"# \xe9\nmode: off", "UTF-8"),
        (b"shots: [{start: 0, stop: 9}, {start: 8, stop: 12}]", "overlap"),
    ],
)
def test_a_wrong_recipe_names_the_cause(tmp_path, typed, cause):
    (tmp_path / "r.yaml").write_bytes(typed)
    with pytest.raises(OldfilmError, match=cause):
        read_recipe(tmp_path / "r.yaml")


def test_the_documented_recipes_are_valid(tmp_path):
    root = Path(__file__).parents[2]
    manual = (root / "docs" / "recipes.md").read_text(encoding="utf-8")
    (tmp_path / "r.yaml").write_text(manual.split("```yaml")[1].split("```")[0])
    books = read_recipe(tmp_path / "r.yaml").files
    assert list(books) == [tmp_path / "pink.codebook", tmp_path / "night.codebook"]
    assert read_recipe(root / "deployments" / "recipes" / "silent.yaml").at(3)["mode"] == "off"
    assert all(read_recipe(file) != Recipe() for file in root.glob("deployments/recipes/*"))


def test_a_blank_setting_returns_to_its_default(tmp_path):
    (tmp_path / "r.yaml").write_text("fps:\ncodebook:\nshots:\n")
    earlier = Recipe(fps=18, codebook="b", shots=[{"start": 0, "stop": 1}]).resolved()
    assert read_recipe(tmp_path / "r.yaml").over(earlier) == Recipe()


def test_only_stated_settings_replace_remembered_ones():
    earlier = Recipe(fps=18, mode="enhance", limits={"change": 0.2}).resolved()
    recipe = Recipe(mode="repair", limits={"sound_overrun": 9}).over(earlier)
    assert recipe == Recipe(fps=18, mode="repair", limits={"change": 0.2, "sound_overrun": 9})


def test_aliases_work_but_cannot_swell_a_recipe(tmp_path):
    (file := tmp_path / "r.yaml").write_text("add_cuts: [&cut 4]\nshots: [{start: 0, stop: *cut}]")
    assert read_recipe(file).shots[0].stop == 4
    nested = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    for text in "\n".join(["a0: &a0 [x]", *nested]), "shots: &a [*a]", f"shots: {'[' * 9999}":
        file.write_text(text)
        with pytest.raises(OldfilmError, match=r"aliases stand for|nested too deeply"):
            read_recipe(file)


def test_a_pipe_or_a_loop_of_links_gets_a_sentence(tmp_path):
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in ("pipe.yaml", "not a file"), ("loop", "symbolic links"):
        with pytest.raises(OldfilmError, match=cause):
            read_recipe(tmp_path / name)
    with pytest.raises(OldfilmError, match="no codebook"):
        Recipe(codebook=tmp_path / "loop").stages[-1].identity()


def test_a_setting_for_many_shots_takes_work_in_proportion():
    def work(count):
        ranges = [ShotSettings(start=2 * n, stop=2 * n + 2, mode="off") for n in range(count)]
        profile = cProfile.Profile()
        recipe = profile.runcall(Recipe(shots=[{"start": 1, "stop": 3}]).with_shots, ranges)
        assert profile.runcall(lambda: recipe.stages) and recipe.at(2 * count - 1)["mode"] == "off"
        return sum(entry.callcount for entry in profile.getstats())

    assert work(400) < 4.6 * work(100)


def test_a_picture_area_is_read_however_it_is_typed():
    for typed in "1,2,30,40", " [1, 2, 30, 40] ", "(1; 2; 30; 40)", "1 2 30 40", [1, "2", 30, 40]:
        assert Recipe(picture=typed).picture == (1, 2, 30, 40)
    for typed in "1,2,30", "30x40+1+2", "0.1,0.1,0.8,0.8", "1,2,0,4", "off", 7:
        with pytest.raises(ValueError, match="left, top, width and height"):
            Recipe(picture=typed)
