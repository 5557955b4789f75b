"""What each command calls and prints. A docstring here is the command's help."""

import json
from argparse import Namespace
from pathlib import Path

import oldfilm
from oldfilm.errors import OldfilmError


def _print_package(package: Path) -> None:
    print(f"package: {package}\nreport:  {package / 'data' / 'report.html'}")


def demo(arguments: Namespace) -> None:
    """Make a small damaged reel, and run the whole pipeline on it."""
    _print_package(oldfilm.demo(arguments.out))


def run(arguments: Namespace) -> None:
    """Restore a scan, check it, and archive it. Run it again to redo only what failed."""
    from oldfilm.schemas.recipe import make_recipe

    recipe = make_recipe(fps=arguments.fps, mode=arguments.mode)
    if arguments.recipe:
        recipe = recipe.over(oldfilm.read_recipe(Path(arguments.recipe)))
    options = {name: getattr(arguments, name) for name in ("work", "name", "supersede")}
    _print_package(oldfilm.run(arguments.scan, arguments.archive, recipe=recipe, **options))


def inspect(arguments: Namespace) -> None:
    """Describe a scan. Given one file, it describes that file alone."""
    facts = oldfilm.inspect(arguments.scan)
    lines = (f"{name:20}{'none' if value is None else value}" for name, value in facts.items())
    print(json.dumps(facts) if arguments.json else "\n".join(lines))


def shots(arguments: Namespace) -> None:
    """List a scan's shots. Frames count from 0, and `stop` is the frame after the last."""
    found = oldfilm.find_shots(arguments.scan)
    if arguments.json:
        print(json.dumps([dict(shot) for shot in found]))
        return
    print("shot   start    stop")
    for number, shot in enumerate(found):
        print(f"{number:4}{shot.start:8}{shot.stop:8}")


def restore(arguments: Namespace) -> None:
    """Restore a scan to a file or folder, with no server, checks or package."""
    print(oldfilm.restore(arguments.scan, arguments.out, arguments.mode, arguments.fps))


def status(arguments: Namespace) -> None:
    """Show the state of every reel, or of one reel's shots."""
    reels = oldfilm.status(arguments.reel, arguments.work)
    if arguments.json:
        records = [reel.model_dump(mode="json") for reel in reels]
        print(json.dumps(records[0] if arguments.reel else records))
        return
    if not reels:
        print("no reels in the work folder")
    for reel in reels:
        done = sum(shot.state == "done" for shot in reel.shots)
        print(f"{reel.reel}: {reel.state}, {done} of {len(reel.shots)} shots done")
        for finding in reel.findings:
            print(f"  {finding}")
        if arguments.reel:
            for label in ("package", "report", "store"):
                if place := getattr(reel, label):
                    print(f"  {label + ':':9}{place}")
            for shot in reel.shots:
                print(f"  shot {shot.shot}, {shot}: {shot.state}")


def verify(arguments: Namespace) -> None:
    """Check every file of a package against its checksums."""
    if problems := oldfilm.verify(arguments.package):
        print(*problems, sep="\n")
        raise OldfilmError(f"{arguments.package} is damaged: recover it from another copy.")
    print(f"{arguments.package} is intact")


def degrade(arguments: Namespace) -> None:
    """Give clean footage simulated dirt, scratches, flicker and wear."""
    a = arguments
    print(oldfilm.degrade(a.scan, a.out, a.mode, a.seed, a.fps))


def train(arguments: Namespace) -> None:
    """Train the restoration network on clean footage. Run it again to resume."""
    print(oldfilm.train(oldfilm.Plan.from_arguments(arguments)))
