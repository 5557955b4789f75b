"""Reading a recipe from a disk or from S3."""

from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.schemas.location import S3, location
from oldfilm.schemas.recipe import Recipe, files_named
from oldfilm.schemas.recipe_file import read_recipe
from oldfilm.store.files import copy, scratch
from oldfilm.store.paths import Place, resolve_location


def recipe_at(place: Place) -> Recipe:
    """Read a recipe. One in S3 is copied here, with the files that it names by relative paths."""
    file = resolve_location(place)
    if isinstance(file, Path):
        return read_recipe(file)
    root = scratch("recipes").resolve()

    def fetch(path: Path) -> None:
        for key, facts in file.fs.find(path.relative_to(root).as_posix(), detail=True).items():
            target, tag = root / key, root / ".tags" / key
            fresh = target.exists() and tag.exists() and tag.read_text() == facts["ETag"]
            if not fresh and not key.endswith("/") and ".." not in key.split("/"):
                copy(location(S3 + key), target)
                tag.parent.mkdir(parents=True, exist_ok=True)
                tag.write_text(facts["ETag"])

    try:
        fetch(here := root / file.path)
        for named in map(Path, files_named(read_recipe(here))):
            if named.is_relative_to(root):
                fetch(named)
        return read_recipe(here)  # A folder of key frames can now be listed.
    except OldfilmError as error:
        raise OldfilmError(str(error).replace(f"{root}/", S3)) from error
