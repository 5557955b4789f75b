"""The files that a package must hold, going by its provenance."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator

from oldfilm.schemas.manifest import Shot
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import STAGES, Colourise

PRORES = {"prores4444": "4444.mov", "prores": "mov"}
"""The ending of each deliverable that is a video."""


def has_edit_lists(info: ScanInfo) -> bool:
    """Timecode counts up to 99 frames a second."""
    return bool(info.fps and info.fps <= 99 and not info.cubes)


def lut_name(shot: Shot) -> str:
    return f"luts/{shot.start:06}-{shot.stop - 1:06}.cube"


def unlike_provenance(payload: dict[str, str], record: Provenance) -> Iterator[str]:
    """What a payload, given as each file's SHA-256 by its composed name, lacks or has wrong."""
    deliverables = record.recipe.get("deliverables", ())
    expected = dict.fromkeys(_files(record, deliverables), "")
    expected |= {f"sidecars/{file.name}": file.sha256 for file in record.source.sidecars}
    # Earlier releases named these by their whole paths, and carried only the key frames.
    expected |= {n: value for n, value in (record.codebooks | record.files).items() if n[0] != "/"}
    for file, sha256 in expected.items():
        name = unicodedata.normalize("NFC", f"data/{file}")
        if name not in payload:
            yield f"{name} is missing"
        elif sha256 and payload[name] != sha256:
            yield f"{name} is not the file that provenance records"
    counts = Counter(name.rpartition("/")[0] for name in payload)
    for folder in sorted({*deliverables, *["exr"] * record.info.picture.floating} - PRORES.keys()):
        if (count := counts[f"data/{folder}"]) != record.frames:
            yield f"data/{folder} has {count} of the {record.frames} frames"
    if any(event.layer == Colourise.layer for event in record.events) and not counts["data/keys"]:
        yield "data/keys is missing"


def _files(record: Provenance, deliverables: Collection[str]) -> Iterator[str]:
    layers = [verdict.layer for verdict in record.verdicts]
    traces = [stage.trace for stage in STAGES if stage.layer in layers]
    yield "report.html"
    if "approval" in record.model_fields_set:  # The first release wrote neither.
        yield "premis.xml"
    yield from (f"measurements/{layer}.csv" for layer in layers)
    yield from (lut_name(e.shot) for e in record.events if e.treatment.get("codebook") == "auto")
    if "edl" in record.recipe and has_edit_lists(record.info):  # Earlier releases had neither.
        yield from (f"{record.reel}.edl", f"{record.reel}.otio")
    if "edl" in record.recipe and record.info.fps:
        yield "measurements/pieces.json"
    if record.info.fps:
        endings = [
            "mp4",
            *(PRORES[name] for name in deliverables if name in PRORES),
            *(f"{trace}.mkv" for trace in traces),
        ]
        endings += [] if record.info.picture.floating else ["mkv", "framemd5"]
        yield from (f"{record.reel}.{ending}" for ending in endings)
    for cube in record.info.cubes.names if record.info.cubes else ():
        endings = ["hdr", "img", "png", *(f"{trace}.png" for trace in traces)]
        yield from (f"cubes/{cube}.{ending}" for ending in endings)
