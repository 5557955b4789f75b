"""The fields of the flows' forms in the Prefect UI."""

import re
from typing import Annotated, Any, Literal, Union, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    PositiveInt,
    create_model,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from oldfilm.schemas.about import About
from oldfilm.schemas.recipe import CubeSettings, Limits, Recipe, ShotSettings
from oldfilm.schemas.regions import Region
from oldfilm.schemas.scan import Rate
from oldfilm.schemas.timecode import PATTERN
from oldfilm.stages import QUALITY_CHECKS, SETTINGS
from oldfilm.stages.settings import File, FileOrAuto, FileOrOff, Pictures, Points

_NONE = Annotated[None, SkipJsonSchema()]
"""Python may give None. A form would show it as a second kind of value, so there it is left out."""


def _without_line_break(given: Any) -> Any:
    """A field takes several lines, so Enter, or a paste, leaves a line break at its end."""
    return re.sub(r"\s*[\r\n]\s*\Z", "", given) if isinstance(given, str) else given


_Text = Annotated[str, BeforeValidator(_without_line_break)]


def _text_like(pattern: str, expected: str, *, blank: bool = True) -> Any:
    """Text that the server checks, and that a call from Python need not match.

    The server would answer a plain pattern with that pattern, and repeat what was typed. This way
    it says that `expected` was expected.
    """
    matching: Any = {"pattern": f"^({pattern}){'?' if blank else ''}\\s*$"}
    return Annotated[_Text, Field(json_schema_extra={"if": matching, "else": {"const": expected}})]


# A worker's own folder is temporary, so a path must be whole. An address must hold no credentials.
_PLACE = r"[/~].*|s3://[\w.-]+(/.*)?", "A whole path, such as /scans/reel or s3://film/reel"

PlaceText: Any = _text_like(*_PLACE, blank=False)
PlaceOrBlank: Any = _text_like(*_PLACE) | _NONE
PlacesOrBlank = list[PlaceText] | _NONE
TextOrBlank = _Text | _NONE
ShotsText: Any = _text_like("all|[0-9, -]*", "Numbers such as 3,7-9, or all") | _NONE
CountOrBlank = PositiveInt | _NONE
DaysOrBlank = Annotated[float, Field(ge=0, le=100_000)] | _NONE
EMPTY: Any = {}
"""The default of a form within a form. The UI submits defaults, so those must meet the schema."""
NO_ITEMS: Any = []
Gpu = Literal["auto", "require", "off"]
QualityCheck = Literal[*QUALITY_CHECKS]  # type: ignore[valid-type]


class _Form(BaseModel):
    """A form within a form. The UI submits every field, so each is empty until it is filled in."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        typed = {name: _without_line_break(value) for name, value in given.items()}
        return {name: value for name, value in typed.items() if value not in ("", None, [], ())}


def _form_of(settings: type[BaseModel], about: str, /, **kinds: Any) -> Any:
    fields: dict[str, Any] = {}
    for position, (name, field) in enumerate(settings.model_fields.items()):
        kind: Any = field.annotation
        if type(None) in (choices := get_args(kind)):
            kind = Union[*(each for each in choices if each is not type(None))]
        kind = Annotated[kind, *field.metadata, Field()]
        kind, default = kinds.get(name, kind), field.default
        usual = (
            f" By default {default}."
            if type(default) in (str, int, float) and default != ""
            else ""
        )
        # A default would be in the schema, and be submitted. A factory's is not.
        empty: Any = {} if field.is_required() else {"default_factory": lambda: None}
        described = Field(
            **empty,
            description=(field.description or getattr(field.annotation, "__doc__", "")) + usual,
            json_schema_extra={"position": position},
        )
        fields[name] = kind if field.is_required() else kind | _NONE, described
    return create_model(f"{settings.__name__}Form", __base__=_Form, __doc__=about, **fields)


_UNCHANGED = "A field that is left empty keeps the value that the reel last had."
_File = _text_like("[/~].*", "A whole path, such as /films/file")
_FileOrOff = _text_like("[/~].*|off", "A whole path, such as /films/file, or off")
_Point = _text_like("[0-9:;]+([, ]+[0-9]+){2}|off", "A frame, x and y, or off", blank=False)
_NO_YES = Literal["no", "yes"]
"""A switch cannot be left empty."""
_STAGE_FIELDS = {
    name: kind
    for name, setting in SETTINGS.items()
    for declared, kind in (
        (bool, _NO_YES),
        (File, _File),
        (FileOrOff, _FileOrOff),
        (FileOrAuto, _text_like("[/~].*|auto|off", "A whole path, auto or off")),
        (Points, list[_Point]),  # type: ignore[valid-type]
        (Pictures, list[_FileOrOff]),  # type: ignore[valid-type]
    )
    if setting.type == declared
}

CubesForm = _form_of(CubeSettings, _UNCHANGED, white=_File, dark=_File, crop=list[int])
_RegionForm = _form_of(
    Region,
    "A correction of part of some frames, in the scan's pixels.",
    box=list[int],
    polygon=list[list[float]],
    mask=_File,
    retouched=_File,
)
RecipeForm = _form_of(
    Recipe,
    _UNCHANGED,
    **_STAGE_FIELDS,
    fps=Rate,
    timecode=_text_like(PATTERN, "A timecode, such as 01:00:00:00"),
    edl=_FileOrOff,
    about=_form_of(About, _UNCHANGED),
    picture=_text_like("auto|whole|[0-9]+([, ]+[0-9]+){3}", "auto, whole or four numbers"),
    allow_gaps=_NO_YES,
    deliverables=list[Literal["prores", "prores4444", "dpx", "tiff", "off"]],
    cubes=CubesForm,
    shots=list[_form_of(ShotSettings, "Other settings for a range of frames.", **_STAGE_FIELDS)],  # type: ignore[misc]
    regions=list[_RegionForm],  # type: ignore[valid-type]
    limits=_form_of(Limits, _UNCHANGED),
)
RecipeGiven = RecipeForm | SkipJsonSchema[InstanceOf[Recipe]] | _NONE
"""The UI gives a form, and Python a recipe."""
CubesGiven = CubesForm | SkipJsonSchema[InstanceOf[CubeSettings]] | _NONE


class PairForm(BaseModel):
    """Two frames, cubes or reels of the same picture."""

    model_config = ConfigDict(extra="forbid", title="Good and faded")

    good: PlaceText = Field(description="The well-kept one.", json_schema_extra={"position": 0})
    faded: PlaceText = Field(description="The faded one.", json_schema_extra={"position": 1})


PairGiven = (
    PairForm
    | Annotated[
        list[PlaceText], Field(min_length=2, max_length=2, title="As a list, the good one first")
    ]
)


def filled_in(form: BaseModel | None) -> dict[str, Any]:
    """The settings that were given."""
    if isinstance(form, _Form):
        return form.model_dump(exclude_none=True)
    return form.model_dump(exclude_unset=True) if form else {}


def as_form(recipe: Recipe) -> dict[str, Any]:
    """What a recipe states, as the form would submit it."""
    stated = recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for settings in (stated, *stated.get("shots", ())):
        settings |= {n: "yes" if v else "no" for n, v in settings.items() if isinstance(v, bool)}
    if isinstance(recipe.picture, tuple):
        stated["picture"] = ", ".join(map(str, recipe.picture))
    for name in (n for n in stated if n in SETTINGS and SETTINGS[n].type == Points):
        stated[name] = ["{frame}, {x}, {y}".format(**point) for point in stated[name]] or ["off"]
    for shot in stated.get("shots", ()):
        shot |= {name: ["off"] for name, value in shot.items() if value == []}
    return stated
