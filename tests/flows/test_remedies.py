"""Messages as the Prefect UI words them."""

import inspect
import re
from importlib import import_module

import pytest
import yaml

from oldfilm.tasks.remedies import FORMS, in_form_terms
from servers import ROOT


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        (
            "Give `oldfilm run` another --name.",
            'Give the reel form another "name". "name" is a field of the reel form.',
        ),
        (
            "Leave them out (--key off).",
            'Leave them out ("Key Frames" off). "Key Frames" is a field under recipe.',
        ),
        ("Then `oldfilm approve 'a b' --work /w`.", "Then the approve form."),
        ("Give another --work.", 'Give another "work".'),
    ],
)
def test_commands_become_forms_and_flags_fields(message, reworded):
    assert in_form_terms(message) == reworded == in_form_terms(reworded)


def test_names_and_the_commands_of_other_programs_stay_as_they_are():
    message = "news--name, /in/a --fps.mkv and /in/ --work/b: `dask worker --name one`, --unknown."
    assert in_form_terms(message) == message


def test_each_field_is_in_the_form_that_is_named():
    fields = {}
    for each in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]:
        module, name = each["entrypoint"].split(":")
        fields[each["name"]] = inspect.signature(getattr(import_module(module), name)).parameters
    fields[""] = {name for form in fields.values() for name in form}
    assert [
        (form, n) for form, names in FORMS.items() for n in names if n not in fields[form]
    ] == []


def test_every_flag_that_a_run_can_speak_of_has_a_field():
    folders = "flows", "oldfilm/media", "oldfilm/pipeline", "oldfilm/stages", "oldfilm/store"
    source = "".join(file.read_text() for name in folders for file in (ROOT / name).rglob("*.py"))
    flags = set(re.findall(r"(?<=[ (])--[a-z-]+", source))
    assert len(flags) > 8 and [flag for flag in flags if in_form_terms(flag) == flag] == []
