"""The docs' examples. Fenced ones are run, and indented commands are parsed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oldfilm
from oldfilm.cli.parser import make_parser
from oldfilm.server.session import prefect_session

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def fenced(page, *languages):
    pattern = rf"^```({'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)


def pages(having=lambda page: True):
    return pytest.mark.parametrize("page", [*filter(having, PAGES)], ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One server serves every example, to save starting one for each."""
    with prefect_session("oldfilm.flows.reel"):
        oldfilm.demo(folder := tmp_path_factory.mktemp("docs") / "demo")
        yield folder


@pages(lambda page: fenced(page, "sh", "python"))
def test_examples_run_in_order(page, demo, tmp_path):
    if "ffmpeg " in page.read_text() and not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    shutil.copytree(demo, tmp_path / "demo")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "OLDFILM_WORK": str(tmp_path / "work")}
    for language, code in fenced(page, "sh", "python"):
        (tmp_path / "example").write_text(code)
        runner = ["sh", "-e"] if language == "sh" else [sys.executable]
        result = subprocess.run(
            [*runner, "example"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, code + result.stdout + result.stderr
        assert not re.search("Traceback|[Ww]arning", result.stderr), code + result.stderr


@pages(lambda page: re.search(r"^    \S*oldfilm ", page.read_text(), re.MULTILINE))
def test_other_commands_are_well_formed(page):
    for line in re.findall(r"^    \S*oldfilm (.*)", page.read_text().replace("\\\n", ""), re.M):
        assert make_parser().parse_args(shlex.split(line, comments=True)).act


@pages(lambda page: fenced(page, "yaml"))
def test_recipes_are_read(page, tmp_path):
    for _, text in fenced(page, "yaml"):
        (tmp_path / "recipe.yaml").write_text(text)
        assert oldfilm.read_recipe(tmp_path / "recipe.yaml") != oldfilm.Recipe()


@pages()
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall("^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
