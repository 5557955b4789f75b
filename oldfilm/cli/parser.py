"""The commands and their flags. Nothing heavy is imported, so that help is instant."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from fractions import Fraction
from importlib.metadata import version

from oldfilm.cli import commands
from oldfilm.training.plan import Plan

_SCAN = "a video file, a folder of DPX, TIFF or PNG frames, or one of those frames"
_OUT = "a new file (.mkv is lossless), or without an extension a new folder of frames"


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


def _add_fps(command: ArgumentParser) -> None:
    about = "frames a second, such as 18 or 23.976, where the scan states none or a wrong one"
    command.add_argument("--fps", type=_rate, metavar="N", help=about)


def _add_work(command: ArgumentParser) -> None:
    about = "where stores are kept between runs (default: $OLDFILM_WORK, or your data folder)"
    command.add_argument("--work", metavar="DIR", help=about)


def _add_json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def _add_mode(command: ArgumentParser, about: str, *more: str, default: str | None) -> None:
    choices = ["repair", "enhance", *more]
    command.add_argument("--mode", type=str.lower, choices=choices, default=default, help=about)


def _add_in_out(command: ArgumentParser, about: str = _SCAN) -> None:
    command.add_argument("scan", metavar="IN", help=about)
    command.add_argument("out", metavar="OUT", help=_OUT)
    _add_fps(command)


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

    modes = "repair (the default) keeps grain; enhance also denoises and sharpens"

    command = add(commands.demo, "--out demo")
    command.add_argument("--out", default="demo", metavar="DIR", help="(default: demo)")

    command = add(commands.run, "scans/reel_01 --archive archive --fps 18")
    command.add_argument("scan", metavar="SCAN", help=_SCAN)
    command.add_argument("--archive", required=True, metavar="DEST", help="where packages go")
    _add_work(command)
    command.add_argument("--name", help="the reel's name (default: the scan's)")
    command.add_argument("--recipe", metavar="FILE", help="settings in YAML; flags override it")
    _add_fps(command)
    _add_mode(command, modes, "off", default=None)
    about = "accept a different scan under a name in use, as its next version"
    command.add_argument("--supersede", action="store_true", help=about)

    for act in (commands.inspect, commands.shots):
        command = add(act, "reel.mkv --json")
        command.add_argument("scan", metavar="SCAN", help=_SCAN)
        _add_json(command)

    command = add(commands.restore, "reel.mkv restored.mkv --mode enhance")
    _add_in_out(command)
    _add_mode(command, modes, default="repair")

    command = add(commands.status, "reel_01")
    command.add_argument("reel", nargs="?", metavar="REEL", help="(default: every reel)")
    _add_work(command)
    _add_json(command)

    command = add(commands.verify, "archive/reel_01/v1")
    command.add_argument("package", metavar="PACKAGE", help="one version's folder")

    command = add(commands.degrade, "clean.mp4 damaged.mkv --seed 3")
    _add_in_out(command)
    about = "repair: grain, dirt and flicker; enhance (the default): blur, noise and JPEG too"
    _add_mode(command, about, default="enhance")
    command.add_argument("--seed", type=_count, default=0, help="(default: 0)")

    Plan.add_arguments(add(commands.train, "footage runs/first --minutes 20 --workers 14"))
    return parser
