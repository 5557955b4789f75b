from datetime import datetime, timedelta
from typing import get_args

import pytest

from oldfilm import OldfilmError, Recipe
from oldfilm.schemas.forms import QualityCheck, RecipeForm, as_form, filled_in
from oldfilm.schemas.night import read_deadline
from oldfilm.schemas.recipe import Limits
from oldfilm.stages import SETTINGS


def submitted(fields):
    return Recipe(**filled_in(RecipeForm.model_validate(fields)))


def test_a_form_that_submits_every_field_untouched_changes_nothing():
    remembered = Recipe(fps=18, mode="off", allow_gaps=True, limits={"change": 0.2}).resolved()
    untouched = RecipeForm(limits={}, cubes={}).model_dump() | {"fps": "", "key_frames": []}
    assert submitted(untouched).over(remembered) == remembered


def test_only_a_frame_offers_a_choice_of_types():
    schema = str(RecipeForm.model_json_schema())
    assert schema.count("anyOf") == schema.count("'Frame number'")


def test_a_line_break_at_the_end_of_a_field_is_dropped():
    assert submitted({"codebook": "/a b\n", "key_frames": ["/c \r\n"], "fps": "\n"}) == Recipe(
        codebook="/a b", key_frames=["/c"]
    )


def test_every_setting_passes_through_the_form(tmp_path):
    file = tmp_path / "file"
    recipe = Recipe(
        **dict.fromkeys(("weights", "codebook", "key_frames"), file),
        **{"fps": "24000/1001", "mode": "enhance", "method": "nearest", "matcher": "a/b"},
        **{"picture": (1, 2, 3, 4), "allow_gaps": True, "deliverables": ["dpx", "prores"]},
        **{"timecode": "01:00:00:00", "edl": file, "about": {"title": "A", "notes": "b\nc"}},
        transfer="log",
        **{"add_cuts": [3, "01:00:00:04"], "remove_cuts": [5], "limits": {"change": 0}},
        cubes={"crop": (0, 0, 4, 4), "white": file},
        shots=[{"start": 0, "stop": 2, "mode": "off", "key_frames": "off"}],
    )
    assert recipe.model_fields_set >= set(Recipe.model_fields) - set(SETTINGS)
    assert submitted(as_form(recipe)) == recipe
    assert set(get_args(QualityCheck)) == set(Limits.model_fields)


@pytest.mark.parametrize(
    ("text", "hours"), [("06:30", 8.5), ("23:00", 1), ("22:00", 24), ("8h", 8), ("90 m", 1.5)]
)
def test_a_deadline_is_a_time_or_a_length(text, hours):
    start = datetime(2030, 1, 10, 22).astimezone()
    assert read_deadline(text, start) == start + timedelta(hours=hours)


@pytest.mark.parametrize("text", ["25:00", "6", "dawn", "20300110", "-1h"])
def test_an_unclear_deadline_is_refused(text):
    with pytest.raises(OldfilmError, match="not a deadline"):
        read_deadline(text, datetime.now())
