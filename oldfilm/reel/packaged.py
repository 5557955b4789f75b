"""A reel's settings as its package records them, and as they are recalled from there.

A package names no folder of the machine that made it. It carries the files that its stages read,
and its recipe names them by their places in the package.
"""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from oldfilm.progress import log
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Inputs, Manifest, digest
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.recipe import Recipe, map_files, without_folder
from oldfilm.store.files import copy, scratch


def packaged_names(inputs: Inputs) -> dict[str, str]:
    """Each file's place under `data/`. Its hash comes first, since two may share a name."""
    names = {}
    for path, setting in inputs.recipe.files.items():
        prefix = f"{inputs.files[str(path)][:16]}."
        names[str(path)] = f"{setting.folder}/{prefix}{path.name.removeprefix(prefix)}"
    return names


def recorded_settings(manifest: Manifest) -> dict[str, Any]:
    """The fields of provenance that hold the recipe and its files."""
    names, recipe = packaged_names(manifest), manifest.recipe.model_dump(mode="json")
    hashes = {name: manifest.files[path] for path, name in names.items()}
    codebooks = {name: value for name, value in hashes.items() if name.startswith("codebook/")}
    return {
        "recipe": map_files(recipe, lambda file: names.get(file) or without_folder(file)),
        "codebooks": codebooks,
        "files": {name: value for name, value in hashes.items() if name not in codebooks},
        "calibration": manifest.calibration,
        "beside": manifest.beside and map_files(manifest.beside, without_folder),
    }


def _local_data(package: Location) -> Path:
    here = package if isinstance(package, Path) else scratch("packages", digest(str(package)))
    return (here / "data").resolve()


def recorded_inputs(package: Location, record: Provenance, scan: Location) -> Inputs:
    """The recipe and files of a package. A file that it does not carry is sought by the scan."""
    hashes, data = record.codebooks | record.files, _local_data(package)

    def found(file: str) -> str:
        if file in hashes:
            return str(data / file)
        return str(scan.parent / file) if file[:2] == "./" and isinstance(scan, Path) else file

    settings = map_files(record.recipe, found)
    for name in list(settings):
        try:
            Recipe.model_validate({name: settings[name]})
        except ValidationError:
            log.warning("warning: %s has a `%s` that this version cannot use.", package, name)
            del settings[name]
    files = {found(file): value for file, value in hashes.items()}
    return Inputs(recipe=Recipe(**settings).resolved(), files=files, calibration=record.calibration)


def recalled_manifest(package: Location, record: Provenance, scan: Location) -> Manifest:
    """What a reel remembers when its work store is gone."""
    for name in () if isinstance(package, Path) else record.codebooks | record.files:
        target, source = _local_data(package) / name, package / "data" / name
        inside = target.resolve().is_relative_to(_local_data(package))
        if inside and not target.exists() and source.exists():
            copy(source, target)
    return Manifest(
        **dict(recorded_inputs(package, record, scan)),
        scan=scan,
        destination=package.parent.parent,
        info=record.info,
        beside=record.beside,
        review=record.approval is not None,
        waivers=record.waivers,
        approval=record.approval,
    )
