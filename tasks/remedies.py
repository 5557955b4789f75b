"""Rewording a message for someone who has the Prefect UI and no command line."""

import re

from oldfilm.schemas.forms import CubesForm, RecipeForm
from oldfilm.stages import SETTINGS

FORMS = {
    "reel": ("name", "supersede"),
    "nightly": ("settle", "marker", "require_checksums", "keep_days"),
    "rerun": ("shots", "keep", "waive", "reason"),
    "approve": ("note", "result"),
    "": ("archive", "work", "by", "review", "scheduler", "gpu", "deadline"),
}
"""The parameters of each flow that a message may name. The last are in several forms."""

_FLAGS = {name: setting.flag for name, setting in SETTINGS.items()}
_FIELDS = {
    _FLAGS.get(name, f"--{name.replace('_', '-')}"): (name.replace("_", " ").title(), place)
    for form, place in ((CubesForm, "under recipe, Cubes"), (RecipeForm, "under recipe"))
    for name in form.model_fields
} | {
    f"--{name.replace('_', '-')}": (name, f"of the {form} form" if form else "")
    for form, names in FORMS.items()
    for name in names
}
_COMMANDS = {
    "run": "the reel form",
    "nightly": "the nightly form",
    "rerun": "the rerun form",
    "approve": "the approve form",
    "status": "the Artifacts page",
}
# Another program's command, in backticks, is matched so that its flags are passed over.
_TERM = re.compile(r"`(?:oldfilm (\w+))?[^`]*`|(?<![^\s(])--[a-z-]+(?![\w/]|\.\w)")


def in_form_terms(message: str) -> str:
    """The message with forms in place of oldfilm's commands, and fields in place of its flags."""
    places: dict[str, str] = {}

    def reworded(term: re.Match[str]) -> str:
        if term[0] not in _FIELDS:
            return _COMMANDS.get(term[1], term[0])
        label, places[label] = _FIELDS[term[0]]
        return f'"{label}"'

    text = _TERM.sub(reworded, message)
    return text + "".join(f' "{label}" is a field {at}.' for label, at in places.items() if at)
