"""The edit list that lies beside a scan."""

from contextlib import suppress
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.media.discovery.companions import titles_of
from oldfilm.media.discovery.numbering import folded
from oldfilm.media.edl import ENDINGS
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Manifest, digest
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.files import copy, names_in, scratch


def list_beside(scan: Location, name: str) -> Location | None:
    """`REEL.edl` or `REEL.otio`, beside a scan or in its own folder."""
    titles = [scan.name, name] if scan.is_dir() else [scan.stem, scan.name, name]
    wanted = [t + e for title in titles for t in sorted(titles_of(title))[::-1] for e in ENDINGS]
    for folder in (scan.parent, scan):
        with suppress(OSError, OldfilmError):  # Its owner need not let us list the folder above.
            there = {folded(each): each for each in names_in(folder)}
            if found := next((there[each] for each in wanted if each in there), None):
                return folder / found
    return None


def with_list_beside(recipe: Recipe, scan: Location, name: str) -> Recipe:
    """The recipe with the list that now lies beside the scan, unless it names another or is off."""
    known, found = recipe.edl, list_beside(scan, name)
    if known == "off":
        return recipe
    if found is None:  # One that was refused may since have been taken away.
        is_gone = known and not known.exists() and known.parent in (scan.parent, scan)
        return Recipe(edl="").over(recipe).resolved() if is_gone else recipe
    # A package, and a copy from S3, put a hash before the name.
    if known and found.name not in (known.name.partition(".")[2], *[known.name] * (known == found)):
        return recipe
    if not isinstance(found, Path):
        copy(found, found := scratch("edit-lists") / f"{digest(str(found))[:16]}.{found.name}")
    return Recipe(edl=found).over(recipe).resolved()


def with_new_list(manifest: Manifest, name: str) -> Manifest:
    """What a reel remembers, with any list that has come since. Only a rerun asks for this."""
    if manifest.info.cubes:
        return manifest
    recipe = with_list_beside(manifest.recipe, manifest.scan, name)
    return manifest.model_copy(update={"recipe": recipe})
