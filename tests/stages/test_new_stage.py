"""A stage that is one module and one line, added to a copy of the package.

It moves pixels, names a file, reads an earlier stage's mask and brings its own check.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import oldfilm
from reels import make_scan, shot, speckled

MODULE = """
from dataclasses import dataclass

import numpy as np

from oldfilm.stages.checks import Check
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import FileOrOff, setting


@dataclass(frozen=True)
class Slide(Stage):
    version, layer, trace, reads = 1, "slid", "dirt", ("defects",)
    checks = (Check("travel", "slid too far", 2, "Pixels that a frame was slid."),)

    offsets: FileOrOff = setting("off", "A file with each frame's offset.", by_range=True)

    def __call__(self, frames, device, wanted=WHOLE):
        offsets = np.loadtxt(self.offsets)
        for index in range(len(frames))[wanted]:
            offset, mask = offsets[frames.numbers[index]], frames.earlier["defects"][index]
            transform = np.array([[1, 0, offset], [0, 1, 0]])
            yield Change(0 * frames[index], mask, transform, {"travel": offset}, ("a loose gate",))
"""

USE = """
import sys
from pathlib import Path

import numpy as np
import pytest

import oldfilm
from oldfilm.cli.parser import make_parser
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.schemas.forms import RecipeForm
from reels import drive, order, read

scan, folder = map(Path, sys.argv[1:])
assert make_parser().parse_args("rerun r --offsets a".split()).offsets == "a"
assert RecipeForm(offsets="/a", limits={"travel": 1}).limits.travel == 1

np.savetxt(offsets := folder / "offsets.txt", [0, 0, 1, 3, 2, 1])
kept = [{"start": 0, "stop": 2, "offsets": "off"}]
with pytest.raises(oldfilm.ReelHeld, match=r"frame 3: slid too far .3, where limits.travel is 2.:"):
    drive(order(scan, folder, offsets=offsets, shots=kept))
package, _ = drive(Rerun("s", folder / "work", waive=["travel"], reason="meant").request())
data, store = package / "data", oldfilm.open_reel("s", folder / "work")
result, restored = read(data / "s.mkv"), store.restored.values
assert (result[:2] == restored[:2]).all() and (result[3, :, 3:] == restored[3, :, :-3]).all()
assert (read(data / "s.dirt.mkv")[2:, ..., 0] == store.defects[2:]).all() and store.defects.any()
assert "x_offset" in (data / "measurements/slid.csv").read_text()
assert [file.read_text() for file in data.glob("offsets/*")] == [offsets.read_text()]
for said in "slid; a loose gate", "--offsets off":
    assert said in (data / "report.html").read_text()

np.savetxt(offsets, [0, 0, 1, 1, 1, 1])
assert drive(order(scan, folder)) == (package.with_name("v2"), [1])
"""


def test_it_reaches_the_recipe_the_form_the_flags_the_checks_and_the_package(tmp_path):
    stages = shutil.copytree(Path(oldfilm.__file__).parent, tmp_path / "oldfilm") / "stages"
    (stages / "slide.py").write_text(MODULE)
    table = (stages / "__init__.py").read_text().replace("    Unfade,", "    Slide, Unfade,")
    (stages / "__init__.py").write_text(f"from oldfilm.stages.slide import Slide\n{table}")
    scan = make_scan(tmp_path / "s.mkv", speckled(shot(0, 6)))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", USE, scan, tmp_path]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
