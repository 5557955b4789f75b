"""What a catalogue knows of a reel."""

import re
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from oldfilm.schemas.settings import Settings


def _plain(text: str) -> str:
    """Text that a bag, XML and Matroska can all hold, with its lines ended alike."""
    text = "\n".join(text.strip().splitlines())
    if re.search("[\\x00-\\x08\\x0b-\\x1f\\ud800-\\udfff\\ufffe\\uffff]", text):
        raise ValueError("it has a control character, or is not UTF-8")
    return text


_Text = Annotated[str, Field(max_length=10_000), AfterValidator(_plain)]


class About(Settings):
    """For bag-info.txt, PREMIS, the master's tags and the report."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    title: _Text = Field(default="", description="The film's title.")
    identifier: _Text = Field(default="", description="The reel's number in your catalogue.")
    organisation: _Text = Field(default="", description="Who holds it.")
    source_element: _Text = Field(
        default="", description="What was scanned, such as 35 mm nitrate print."
    )
    notes: _Text = Field(default="", description="Anything else for the record.")

    @property
    def stated(self) -> dict[str, str]:
        return {name: text for name, text in self if text}
