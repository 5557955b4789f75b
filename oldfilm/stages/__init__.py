"""The treatments that a reel can be given, each behind one protocol."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from oldfilm.stages.colourise import Colourise
from oldfilm.stages.protocol import Stage
from oldfilm.stages.restore import Restore
from oldfilm.stages.unfade import Unfade

STAGES: dict[type[Stage], str] = {
    Restore: "mode",
    Unfade: "codebook",
    Colourise: "key_frames",
}
"""The stages in the order that they run, each with the setting that switches it on."""


def configure(kind: type[Stage], settings: Mapping[str, Any]) -> Stage | None:
    """A stage with the settings that it has fields for, or None if they switch it off."""
    if settings[STAGES[kind]] in (None, "off", ()):
        return None
    return kind(**{field.name: settings[field.name] for field in fields(kind)})  # type: ignore[arg-type]
