"""Archives' MediaConch policies, less the rules that describe those archives' own scans."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from media.reels import info_for, noise, picture
from oldfilm.media import write_master, write_prores, write_viewing_copy

SIZE = "Width|Height|DisplayAspectRatio"
MAKER = "Reversib"
# MediaInfo 23 gives the count as MaxSlicesCount, which the BFI's policy checks.
NYPL = "Video/CodecID is V_MS|Format_Settings_SliceCount"

pytestmark = pytest.mark.skipif(not shutil.which("mediaconch"), reason="needs mediaconch")


@pytest.fixture(scope="module")
def deliverables(tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("policies"), picture(160, 120, depth=10)
    for name, write in {
        "mkv": write_master,
        "mov": write_prores,
        "mp4": write_viewing_copy,
    }.items():
        write(folder / f"a.{name}", noise(shape), info_for(shape), None)
    return folder


def mediaconch(home, *arguments):
    command = [shutil.which("mediaconch"), "--Force", "-fx", *arguments]
    report = subprocess.run(command, capture_output=True, check=True, env={"HOME": str(home)})
    return ElementTree.fromstring(report.stdout)


def failures(policy, local):
    """The names of the rules for which a policy fails."""
    if policy.get("outcome") != "fail" or re.search(local, policy.get("name")):
        return []
    if policy.tag.endswith("rule"):
        return [policy.get("name")]
    parts = [failures(part, local) for part in policy if part.get("outcome")]
    return [] if policy.get("type") == "or" and not all(parts) else [n for p in parts for n in p]


@pytest.mark.parametrize(
    ("policy", "name", "local"),
    [
        ("bfi_rawcooked_mkv_policy", "a.mkv", f"{SIZE}|{MAKER}"),
        ("nypl_2024_film16_PM_silent", "a.mkv", f"{SIZE}|{MAKER}|{NYPL}"),
        ("bfi_prores_transcode_check", "a.mov", SIZE),
        ("nypl_2024_film_MZ_silent", "a.mov", SIZE),
        ("nypl_2024_film_SC", "a.mp4", SIZE),
    ],
)
def test_format_rules(samples, deliverables, policy, name, local):
    path = samples / "scans/policies" / f"{policy}.xml"
    result = mediaconch(deliverables, "-p", path, deliverables / name).find(".//{*}policy")
    assert result.get("outcome") in ("pass", "fail")
    assert failures(result, local) == []


def test_the_master_conforms_to_matroska_and_ffv1(deliverables):
    checks = mediaconch(deliverables, deliverables / "a.mkv").findall(".//{*}implementationChecks")
    assert {check.get("fail_count") for check in checks} == {"0"}
