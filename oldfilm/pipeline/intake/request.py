"""A request for a reel, and how it combines with what the reel remembers."""

from dataclasses import dataclass, field
from typing import Any

from oldfilm.schemas.manifest import Approval, Manifest, Shot, Waiver
from oldfilm.schemas.recipe import Recipe, files_named, map_files, without_folder
from oldfilm.schemas.regions import Region, merged
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.paths import Place


@dataclass(frozen=True)
class RunRequest:
    """A request to take one scan to the archive."""

    scan: Place
    archive: Place
    work: Place | None = None
    name: str | None = None
    recipe: Recipe = field(default_factory=Recipe)
    supersede: bool = False
    review: bool | None = None
    """None leaves it as the reel last had it."""
    default: Recipe = field(default_factory=Recipe)
    """For a reel that remembers no recipe."""
    beside: Recipe | None = None
    """A nightly run always gives one, if only an empty one."""
    looks_beside: bool = True
    """Whether to read `REEL.yaml` if there is no `beside`. A restorer's decision does not."""
    waivers: tuple[Waiver, ...] = ()
    approval: Approval | None = None
    redo: tuple[Shot, ...] = ()
    """Frames to treat again, finished or not."""
    withdrawn: tuple[Region, ...] = ()
    """Corrections that a restorer takes back."""
    seen: str | None = None
    """The revision of the reel on which this was decided. It is refused on any other."""

    def recipe_for(self, memory: Manifest | None, info: ScanInfo, *, archived: bool) -> Recipe:
        recipe = memory.recipe if memory else self.default
        before = memory.beside if memory else None
        # An earlier release recorded no reading, and the file may be older than its decisions.
        beside = None if archived and before is None else self.beside
        old = _as_read(before or {}, beside) if beside is not None else Recipe()
        clock = recipe.clock | _edits(old.clock, (beside or old).clock) | self.recipe.clock
        timed = Recipe(**clock).timed(info)
        earlier, recipe = recipe.timed(info), recipe.counted(timed)
        if beside is not None:
            recipe = _revised(recipe, old.counted(earlier), beside.counted(timed))
        recipe = self.recipe.counted(timed).over(recipe)
        regions = merged(memory.recipe.regions if memory else (), recipe.regions, self.withdrawn)
        return Recipe(regions=regions).over(recipe).resolved()

    def decisions(self, memory: Manifest | None) -> dict[str, Any]:
        """The manifest's fields besides the recipe."""
        kept = {name: getattr(memory, name) for name in _DECISIONS} if memory else {}
        given = {"beside": stated(self.beside), "review": self.review, "approval": self.approval}
        waivers = {"waivers": (*kept.get("waivers", ()), *self.waivers)}
        return kept | {name: value for name, value in given.items() if value is not None} | waivers


_DECISIONS = "beside", "review", "waivers", "approval", "supersedes"


def stated(recipe: Recipe | None) -> dict[str, Any] | None:
    return None if recipe is None else recipe.model_dump(mode="json", exclude_unset=True)


def _as_read(before: dict[str, Any], now: Recipe) -> Recipe:
    """An earlier reading of a recipe file. A package keeps only the names of its files."""
    whole = {without_folder(file): file for file in files_named(now)}
    return Recipe(**map_files(before, lambda file: whole.get(file, file)))


def _revised(recipe: Recipe, before: Recipe, after: Recipe) -> Recipe:
    """Apply only what has been edited in a file, which leaves a restorer's decisions standing."""
    edits = _edits(*(each.model_dump(exclude_unset=True) for each in (before, after)))
    withdrawn = {
        name: set(getattr(before, name)) - set(getattr(after, name))
        for name in ("shots", "add_cuts", "remove_cuts")
    }
    kept = {n: [x for x in getattr(recipe, n) if x not in gone] for n, gone in withdrawn.items()}
    was, now = ({region.unsigned for region in each.regions} for each in (before, after))
    kept["regions"] = [region for region in recipe.regions if region.unsigned not in was - now]
    kept["regions"] += [region for region in after.regions if region.unsigned not in was]
    recipe = Recipe.model_validate(edits | kept).over(recipe)
    old = set(before.shots)
    recipe = recipe.with_shots([shot for shot in after.shots if shot not in old])
    return recipe.with_cuts(
        set(after.add_cuts) - set(before.add_cuts), set(after.remove_cuts) - set(before.remove_cuts)
    )


def _edits(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _edits(before.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in after.items()
        if name not in before or before[name] != value
    }
