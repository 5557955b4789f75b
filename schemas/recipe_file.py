"""Reading a recipe from YAML."""

import os
from collections import Counter
from math import inf
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from oldfilm.errors import OldfilmError
from oldfilm.schemas.recipe import Recipe, explain
from oldfilm.schemas.settings import setting_name

_LARGEST_FILE = 1_000_000


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, because YAML would read the mode `off` as false."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._size, self._sizes = 0.0, dict[Any, float]()

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count an alias as all that it stands for: nested ones multiply."""
        before, is_alias = self._size, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        self._size += self._sizes.get(node, inf) if is_alias else 1 + len(node.value)
        if self._size > 2 * _LARGEST_FILE:
            raise ValueError("its aliases stand for over 1 MB")
        self._sizes.setdefault(node, self._size - before)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        names = (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        for name, count in Counter(map(setting_name, names)).items():
            if count > 1:
                raise ValueError(f"'{name}' is set twice")
        return super().construct_mapping(node, deep)


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """Read a YAML recipe."""
    path = Path(path)
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is over 1 MB")
        if not path.is_file():
            raise ValueError("it is not a file")
        settings = yaml.load(path.read_bytes(), _TextLoader) or {}
        if not isinstance(settings, dict):
            raise ValueError("it should be lines such as 'mode: repair'")
        return Recipe.model_validate(settings, context=path.parent)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise OldfilmError(f"{path} is not a usable recipe: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return explain(error)
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.reader.ReaderError):
        return "it is not text in UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return getattr(error, "strerror", None) or str(error)
