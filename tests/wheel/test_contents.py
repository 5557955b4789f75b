"""What the wheel holds, and what it asks for."""

from email import message_from_bytes
from zipfile import ZipFile


def contents(wheel):
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_it_holds_the_whole_package_and_nothing_else(wheel, clone):
    expected = {
        f"oldfilm/{path.relative_to(clone).as_posix().removeprefix('oldfilm/')}": path.read_bytes()
        for home in ("oldfilm", "flows", "schemas", "tasks")
        for path in (clone / home).rglob("*")
        if path.is_file()
    }
    found = {name: data for name, data in contents(wheel).items() if ".dist-info/" not in name}
    assert found.keys() == expected.keys()
    assert [name for name in found if found[name] != expected[name]] == []
    assert sum(name.endswith(".safetensors") for name in found) == 6


def test_it_has_its_licence_and_credits_and_a_lower_bound_on_each_dependency(wheel):
    found = {name.partition(".dist-info/")[2]: data for name, data in contents(wheel).items()}
    assert found.keys() >= {"licenses/LICENSE", "licenses/CREDITS.md"}
    needs = message_from_bytes(found["METADATA"]).get_all("Requires-Dist")
    assert [need for need in needs if ">=" not in need.partition(";")[0]] == []


def test_a_git_url_installs_the_same_files(wheel, wheel_from_git):
    ours, theirs = contents(wheel), contents(wheel_from_git)
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if ours[name] != theirs[name]] == []
