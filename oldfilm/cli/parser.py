"""The commands and their flags. Nothing heavy is imported, so that help is instant."""

import re
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
    _ArgumentGroup,
)
from collections.abc import Callable
from fractions import Fraction
from importlib.metadata import version
from typing import Any, Literal, get_args, get_origin

from oldfilm.cli import commands
from oldfilm.stages import SETTINGS, Colourise, Restore, Stabilise, Stage, Unfade
from oldfilm.stages.settings import File, FileOrAuto, FileOrOff, Model, Pictures, Points, Setting
from oldfilm.training.plan import Plan

_SCAN = "a video, a folder of DPX, Cineon, TIFF, EXR, PNG or JPEG frames, or one of those frames"
_INBOX = "the folder that scans arrive in, or s3://BUCKET/FOLDER"
_OUT = "a new file (.mkv is lossless), or without an extension a new folder of frames"
_FLAGS: dict[Any, dict[str, Any]] = {
    File: {"metavar": "FILE"},
    FileOrOff: {"metavar": "FILE"},
    FileOrAuto: {"metavar": "FILE"},
    Points: {"action": "append", "metavar": "FRAME,X,Y"},
    Pictures: {"action": "extend", "nargs": "+", "metavar": "IMAGE"},
    Model: {"metavar": "MODEL"},
    float: {"metavar": "N"},
    bool: {"action": BooleanOptionalAction},
}


def _rate(text: str) -> Fraction:
    from oldfilm.schemas.scan import parse_rate

    try:
        return parse_rate(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number from 0 up.")
    return int(text)


def _amount(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", text):
        raise ArgumentTypeError(f"'{text}' is not a number from 0 to 99999.")
    return float(text)


def _frames(text: str) -> list[int | str]:
    """Frame numbers, or timecodes for the recipe to read."""
    return [w if re.search("[:;]", w) else _count(w) for w in text.replace(",", " ").split()]


def _add_fps(command: ArgumentParser) -> None:
    about = "frames a second, such as 18 or 23.976, where the scan states none or a wrong one"
    command.add_argument("--fps", type=_rate, metavar="N", help=about)


def _add_transfer(command: ArgumentParser) -> None:
    about = "how the scan is coded, where its tag is missing or wrong"
    command.add_argument("--transfer", type=str.lower, choices=["log", "display"], help=about)


def _add_work(command: ArgumentParser) -> None:
    about = "where stores are kept between runs (default: $OLDFILM_WORK, or your data folder)"
    command.add_argument("--work", metavar="DIR", help=about)


def _add_json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def _add_setting(command: ArgumentParser, setting: Setting, **options: Any) -> None:
    """The flag of a stage's setting. The recipe reads its text."""
    if get_origin(setting.type) is Literal:
        options = {"type": str.lower, "choices": get_args(setting.type)} | options
    usual = f" (default: {setting.default})" if type(setting.default) in (str, int, float) else ""
    about = (setting.about[0].lower() + setting.about[1:].removesuffix(".") + usual).replace(
        "%", "%%"
    )
    options = _FLAGS.get(setting.type, {}) | options
    command.add_argument(setting.flag, dest=setting.name, help=about, **options)


def _add_stage(command: ArgumentParser, kind: type[Stage]) -> None:
    """The flags of a stage's own command, which cannot switch it off."""
    switch, *others = kind.settings()
    if get_origin(switch.type) is Literal:
        _add_setting(command, switch, choices=[c for c in get_args(switch.type) if c != "off"])
    elif switch.type == FileOrAuto:
        _add_setting(command, switch._replace(default="auto"))
    elif switch.type is not bool:
        _add_setting(command, switch)
        command.set_defaults(needs=(command, switch))
    for setting in others:
        _add_setting(command, setting)
    _add_recipe_file(command, "settings in YAML, as for a run; flags override it")


def _add_recipe_file(command: ArgumentParser, about: str) -> None:
    command.add_argument("--recipe", metavar="FILE", help=about)
    about = "the area to treat: auto (the default), whole, or LEFT,TOP,WIDTH,HEIGHT in pixels"
    command.add_argument("--picture", metavar="AREA", help=about)
    _add_transfer(command)
    about = "of the first frame, such as 01:00:00:00, where the scan has none"
    command.add_argument("--timecode", metavar="TIMECODE", help=about)
    about = "the cuts, as CMX 3600 or OpenTimelineIO, or off (a run's default: REEL.edl beside it)"
    command.add_argument("--edl", metavar="FILE", help=about)


def _add_in_out(command: ArgumentParser, about: str = _SCAN) -> None:
    command.add_argument("scan", metavar="IN", help=about)
    command.add_argument("out", metavar="OUT", help=_OUT)
    _add_fps(command)


def _add_cube_rendering(command: ArgumentParser) -> None:
    cubes = _add_cubes(command)
    about = "the light that cubes are rendered under (default: d65)"
    cubes.add_argument("--lamp", type=str.lower, choices=["d65", "xenon"], help=about)


def _add_cubes(command: ArgumentParser) -> _ArgumentGroup:
    cubes = command.add_argument_group("hyperspectral cubes")
    for name in ("white", "dark"):
        about = f"the {name} reference for raw counts (default: one found beside the cube)"
        cubes.add_argument(f"--{name}", metavar="CUBE", help=about)
    corners = "LEFT", "TOP", "WIDTH", "HEIGHT"
    cubes.add_argument("--crop", type=_count, nargs=4, metavar=corners, help="in pixels")
    cubes.add_argument("--bin", type=_count, metavar="N", help="average squares of N by N pixels")
    return cubes


def _add_recipe(
    command: ArgumentParser, about: str = "settings in YAML; flags override it"
) -> None:
    _add_recipe_file(command, about)
    _add_fps(command)
    about = "accept a sequence that lacks frames, and record which"
    command.add_argument("--allow-gaps", action="store_true", default=None, help=about)
    for setting in SETTINGS.values():
        _add_setting(command, setting)
    _add_cube_rendering(command)


def _add_running(command: ArgumentParser, review: Any = BooleanOptionalAction) -> None:
    _add_work(command)
    about = "wait for `oldfilm approve` before publishing; a reel remembers this"
    command.add_argument("--review", action=review, default=None, help=about)
    about = "an existing Dask scheduler (default: $OLDFILM_SCHEDULER, or workers on this machine)"
    command.add_argument("--scheduler", metavar="ADDRESS", help=about)
    about = "auto (the default) uses GPUs where there are any; require fails without one"
    command.add_argument("--gpu", choices=["auto", "require", "off"], help=about)


def _add_archive(command: ArgumentParser, required: bool = True) -> None:
    about = "where packages go: a folder, or s3://BUCKET/FOLDER"
    command.add_argument("--archive", required=required, metavar="DEST", help=about)


def _add_night(command: ArgumentParser) -> None:
    _add_running(command, review="store_true")
    night = command.add_argument_group("the night")
    about = "how long a reel's files must have lain unchanged (default: 600)"
    night.add_argument("--settle", type=_amount, metavar="SECONDS", help=about)
    about = "wait for a file with this ending beside each reel: done, for REEL.done"
    night.add_argument("--marker", metavar="ENDING", help=about)
    about = "wait until a checksum list names all of a reel's picture files"
    night.add_argument("--require-checksums", action="store_true", help=about)
    about = "start no shot after a time such as 06:30, or a length such as 8h"
    night.add_argument("--deadline", metavar="WHEN", help=about)
    about = "clear a work store N days after its reel was archived (default: never)"
    night.add_argument("--keep-days", type=_amount, metavar="N", help=about)
    _add_recipe(command, "settings for new reels; REEL.yaml beside a reel overrides them")


def _add_reel(command: ArgumentParser) -> None:
    command.add_argument("reel", metavar="REEL", help="its name, as `oldfilm status` lists it")
    about = "who decides, for the record (default: your user name)"
    command.add_argument("--by", metavar="NAME", help=about)


def _add_rerun(command: ArgumentParser) -> None:
    _add_reel(command)
    about = "such as 3,7-9, or all; a stage's flags go to them (default: the failed)"
    command.add_argument("--shots", dest="shots_chosen", metavar="SHOTS", help=about)
    command.add_argument("--keep", action="store_true", help="keep those shots as scanned")
    for verb, about in (
        ("add", "start shots at these frames or timecodes"),
        ("remove", "drop false cuts"),
    ):
        frames: dict[str, Any] = {"type": _frames, "action": "extend", "metavar": "FRAMES"}
        command.add_argument(f"--{verb}-cut", dest=f"{verb}_cuts", help=about, **frames)
    about = "take back these corrections, by their numbers in the report"
    numbers: dict[str, Any] = {"type": _count, "action": "extend", "nargs": "+", "metavar": "N"}
    command.add_argument("--remove-region", dest="remove_regions", help=about, **numbers)
    about = "accept the present failures of a quality check, such as sound_overrun"
    command.add_argument("--waive", action="append", metavar="CHECK", help=about)
    command.add_argument("--reason", metavar="TEXT", help="why; the package records it")
    command.add_argument("--dry-run", action="store_true", help="only say what would be done")
    _add_running(command)
    _add_recipe(command)


class _Pairs(Action):
    def __call__(self, parser: ArgumentParser, given: Namespace, paths: Any, *_: Any) -> None:
        if len(paths) % 2:
            parser.error("--pair takes a good and a faded file, or several such pairs")
        given.pair = [*given.pair, *zip(paths[::2], paths[1::2], strict=True)]


def _add_codebook_build(command: ArgumentParser) -> None:
    command.add_argument("verb", choices=["build"], metavar="build")
    command.add_argument("book", metavar="BOOK", help="the new codebook; BOOK.png shows its pairs")
    about = "the same picture unfaded and faded: two frames, two cubes or two reels"
    names = "GOOD FADED", "GOOD FADED"
    command.add_argument("--pair", action=_Pairs, nargs="+", default=[], metavar=names, help=about)
    about = "a picture that is white where the faded frame is to be left out; one for each pair"
    command.add_argument("--mask", action="append", default=[], metavar="IMAGE", help=about)
    command.add_argument("--extend", metavar="OLD", help="a codebook to start from")
    command.add_argument("--compact", type=_count, metavar="N", help="keep N centroids")
    about = "take codewords from every Nth column (default: 1 for one pair, 5 for more)"
    command.add_argument("--stride", type=_count, metavar="N", help=about)
    _add_transfer(command)
    _add_cubes(command)


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "oldfilm",
        description="Restore a film scan unattended, check the result, and archive it.",
        epilog="example: oldfilm run reel.mkv --archive archive",
    )
    parser.add_argument("--version", action="version", version=f"oldfilm {version('oldfilm')}")
    group = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(act: Callable[[Namespace], None], example: str) -> ArgumentParser:
        command = group.add_parser(
            act.__name__,
            help=act.__doc__,
            description=act.__doc__,
            epilog=f"example:\n  oldfilm {act.__name__} {example}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.set_defaults(act=act)
        return command

    command = add(commands.demo, "--out demo")
    command.add_argument("--out", default="demo", metavar="DIR", help="(default: demo)")

    command = add(commands.run, "scans/reel_01 --archive archive --fps 18")
    command.add_argument("scan", metavar="SCAN", help=_SCAN)
    _add_archive(command)
    command.add_argument("--name", help="the reel's name (default: the scan's)")
    about = "accept a different scan under a name in use, as its next version"
    command.add_argument("--supersede", action="store_true", help=about)
    _add_running(command)
    _add_recipe(command)

    command = add(commands.nightly, "/scans --archive /archive --deadline 06:30")
    command.add_argument("inbox", metavar="INBOX", help=_INBOX)
    _add_archive(command)
    _add_json(command)
    _add_night(command)

    _add_rerun(add(commands.rerun, "reel_01 --shots 3,7 --mode off"))

    command = add(commands.approve, "reel_01 --note 'seen whole'")
    _add_reel(command)
    about = "the result that you reviewed, as its report names it (default: whichever waits)"
    command.add_argument("--result", metavar="HASH", help=about)
    command.add_argument("--note", metavar="TEXT", help="anything else for the record")
    _add_work(command)

    command = add(commands.serve, "--inbox /scans --archive /archive --cron '0 22 * * *'")
    command.add_argument("--port", type=_count, help="of the UI, on loopback (default: 4200)")
    command.add_argument("--inbox", help=f"{_INBOX}; it switches the nightly schedule on")
    _add_archive(command, required=False)
    command.add_argument("--cron", help="the schedule, in local time (default: '0 22 * * *')")
    _add_night(command)

    command = add(commands.review, "--work demo/work")
    _add_work(command)
    about = "also list this archive's packages, which the work folder need not know"
    command.add_argument("--archive", metavar="DEST", help=about)
    command.add_argument("--port", type=_count, help="on loopback (default: 4201)")

    for act in (commands.inspect, commands.shots):
        command = add(act, "reel.mkv --json")
        command.add_argument("scan", metavar="SCAN", help=_SCAN)
        _add_json(command)

    command = add(commands.stabilise, "reel.mkv steady.mkv --camera lock")
    _add_in_out(command)
    _add_stage(command, Stabilise)

    command = add(commands.restore, "reel.mkv restored.mkv --mode enhance")
    _add_in_out(command)
    _add_stage(command, Restore)

    command = add(commands.colourise, "grey.mkv colour.mkv --key street.png parlour.png")
    _add_in_out(command)
    _add_stage(command, Colourise)

    _add_codebook_build(add(commands.codebook, "build pink.codebook --pair good.tif faded.tif"))

    command = add(commands.unfade, "faded.mkv unfaded.mkv")
    _add_in_out(command, "an image, a reel, an ENVI cube, or a folder of cubes")
    _add_stage(command, Unfade)
    _add_cube_rendering(command)

    command = add(commands.evaluate, "unfaded.png reference.png --out charts")
    command.add_argument("result", metavar="RESULT", help="an image, a reel or a cube")
    about = "the truth, of the same size"
    command.add_argument("reference", nargs="?", metavar="REFERENCE", help=about)
    about = "a new folder for a colour map, histograms and the guided mask"
    command.add_argument("--out", metavar="DIR", help=about)
    about = "frames for LPIPS, NIQE and BRISQUE to see, or 0 for all (default: 8)"
    command.add_argument("--sample", type=_count, default=8, metavar="N", help=about)
    command.add_argument("--fetch", action="store_true", help="download metrics' missing weights")
    _add_setting(command, SETTINGS["weights"])
    _add_json(command)

    command = add(commands.status, "reel_01")
    command.add_argument("reel", nargs="?", metavar="REEL", help="(default: every reel)")
    _add_work(command)
    _add_json(command)

    command = add(commands.verify, "archive/reel_01/v1")
    command.add_argument("package", metavar="PACKAGE", help="one version's folder")

    command = add(commands.degrade, "clean.mp4 damaged.mkv --seed 3")
    _add_in_out(command)
    about = "repair: grain, dirt and flicker; enhance (the default): blur, noise and JPEG too"
    modes = "repair", "enhance"
    command.add_argument("--mode", type=str.lower, choices=modes, default="enhance", help=about)
    command.add_argument("--seed", type=_count, default=0, help="(default: 0)")

    Plan.add_arguments(add(commands.train, "footage runs/first --minutes 20 --workers 14"))
    return parser
