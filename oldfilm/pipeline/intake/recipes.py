"""Finding the recipe that lies by a scan, and reading one from a disk or from S3."""

from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.media.discovery.folders import entries_if_allowed, suffix_of
from oldfilm.media.discovery.listing import RECIPES, Listing
from oldfilm.media.discovery.numbering import folded
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.schemas.location import S3, location
from oldfilm.schemas.recipe import Recipe, files_named
from oldfilm.schemas.recipe_file import read_recipe
from oldfilm.store.files import copy, scratch
from oldfilm.store.paths import Place, resolve_location
from oldfilm.store.s3_cache import FileTree


def recipes_within(listing: Listing | None) -> list[Path]:
    """The recipes in a reel's own folder, where a file is a sidecar and so must never change."""
    if not listing:
        return []
    stems = {folded(name) for name in ("recipe", listing.name, listing.files[0].parent.name)}
    return [f for f in listing.sidecars if suffix_of(f) in RECIPES and folded(f.stem) in stems]


def recipe_by(scan: Listing | CubeScan, tree: FileTree) -> Recipe | None:
    """`REEL.yaml` beside a scan, or the recipe in its own folder."""
    if isinstance(scan, Listing):
        own, found = scan.folder or scan.files[0], recipes_within(scan)
    else:
        own, found = scan.path, []
    names = {folded(name + ending) for name in (scan.name, own.name) for ending in RECIPES}
    found += [file for file in entries_if_allowed(own.parent)[0] if folded(file.name) in names]
    if len(found) > 1:
        raise OldfilmError(
            f"{tree.place(found[0])} and {tree.place(found[1])} are both recipes for "
            f"{scan.name}: keep only the second."
        )
    return recipe_at(tree.place(found[0])) if found else None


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
