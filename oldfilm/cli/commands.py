"""What each command calls and prints. A docstring here is the command's help."""

import json
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import oldfilm
from oldfilm.errors import OldfilmError


def _recipe(arguments: Namespace) -> Any:
    """The settings that were given as flags."""
    from oldfilm.schemas.recipe import CubeSettings, Recipe, make_recipe

    def given(model: Any) -> dict[str, Any]:
        flags = {name: getattr(arguments, name, None) for name in model.model_fields}
        return {name: value for name, value in flags.items() if value is not None}

    return make_recipe(**given(Recipe), cubes=given(CubeSettings))


def _direct_recipe(arguments: Namespace) -> Any:
    """A direct command's recipe, which must have what its stage cannot do without."""
    command, switch = getattr(arguments, "needs", (None, None))
    if command and switch and not (arguments.recipe or getattr(arguments, switch.name)):
        command.error(f"{switch.flag} is required, unless a --recipe gives it")
    return _recipe_and_file(arguments)


def _print_facts(facts: dict[str, Any], as_json: bool) -> None:
    lines = (f"{name:20}{'none' if value is None else value}" for name, value in facts.items())
    print(json.dumps(facts) if as_json else "\n".join(lines))


def _print_package(package: Any) -> None:
    print(f"package: {package}\nreport:  {package / 'data' / 'report.html'}")


def demo(arguments: Namespace) -> None:
    """Make a small unsteady, dirty, faded reel, and run the whole pipeline on it."""
    _print_package(package := oldfilm.demo(arguments.out))
    work = package.parents[2] / "work"
    print(f"To watch it and correct it: {shlex.join([_program(), 'review', '--work', str(work)])}")


def _program() -> str:
    """This command as it must be typed: its environment need not be on the PATH."""
    is_found = shutil.which("oldfilm") or Path(sys.argv[0]).name != "oldfilm"
    return "oldfilm" if is_found else sys.argv[0]


def _recipe_and_file(arguments: Namespace) -> Any:
    if not arguments.recipe:
        return _recipe(arguments)
    from oldfilm.pipeline.intake.recipes import recipe_at

    return _recipe(arguments).over(recipe_at(arguments.recipe))


def _options(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


_WORKERS = "scheduler", "gpu"
_NIGHT = "work", "settle", "marker", "require_checksums", "deadline", "keep_days", "review"


def run(arguments: Namespace) -> None:
    """Restore a scan, check it, and archive it. Run it again to redo only what failed."""
    recipe = _recipe_and_file(arguments)
    options = _options(arguments, "work", "name", "supersede", "review", *_WORKERS)
    _print_package(oldfilm.run(arguments.scan, arguments.archive, recipe=recipe, **options))


def nightly(arguments: Namespace) -> None:
    """Take every settled reel in a hot folder to the archive, and say how each was left."""
    options = _options(arguments, *_NIGHT, *_WORKERS) | {"recipe": _recipe_and_file(arguments)}
    night = oldfilm.nightly(arguments.inbox, arguments.archive, **options)
    lines = [f"{outcome.state:9}{outcome}" for outcome in night.news]
    lines += [f"{'stray':9}{stray} {reason}" for stray, reason in night.reasons.items()]
    print(night.model_dump_json() if arguments.json else "\n".join([*lines, str(night)]))
    if night.troubled:
        raise OldfilmError(
            "Some reels need attention: the summary says why, and "
            "`oldfilm status REEL` says what to do about one that is held."
        )


def rerun(arguments: Namespace) -> None:
    """Redo a reel's failed shots, or chosen ones with other settings, and archive it."""
    choices = _options(arguments, "work", "shots_chosen", "keep", "waive", "reason", "by", "review")
    choices |= _options(arguments, "remove_regions")
    choices |= {"shots": choices.pop("shots_chosen", None), "recipe": _recipe_and_file(arguments)}
    if arguments.dry_run:
        print(*oldfilm.plan_rerun(arguments.reel, **choices), sep="\n")
    else:
        _print_package(oldfilm.rerun(arguments.reel, **choices, **_options(arguments, *_WORKERS)))


def approve(arguments: Namespace) -> None:
    """Publish a reel that waits for review."""
    _print_package(
        oldfilm.approve(arguments.reel, **_options(arguments, "work", "by", "note", "result"))
    )


def serve(arguments: Namespace) -> None:
    """Start a Prefect server, its UI, a worker and the review app. Ctrl-C stops them all."""
    options = _options(arguments, "port", "inbox", "archive", "cron", *_NIGHT, *_WORKERS)
    oldfilm.serve(**options, recipe=_recipe_and_file(arguments))


def review(arguments: Namespace) -> None:
    """Start the review app, to watch reels, correct them and sign them off. Ctrl-C stops it."""
    oldfilm.review_app(**_options(arguments, "work", "archive", "port"))


def inspect(arguments: Namespace) -> None:
    """Describe a scan. Given one file, it describes that file alone."""
    _print_facts(oldfilm.inspect(arguments.scan), arguments.json)


def shots(arguments: Namespace) -> None:
    """List a scan's shots. Frames count from 0, and `stop` is the frame after the last."""
    found = oldfilm.find_shots(arguments.scan)
    if arguments.json:
        print(json.dumps([dict(shot) for shot in found]))
        return
    print("shot   start    stop")
    for number, shot in enumerate(found):
        print(f"{number:4}{shot.start:8}{shot.stop:8}")


def stabilise(arguments: Namespace) -> None:
    """Take the gate weave out of a scan, to a file or folder. A steady shot is left as it is."""
    print(oldfilm.stabilise(arguments.scan, arguments.out, recipe=_direct_recipe(arguments)))


def restore(arguments: Namespace) -> None:
    """Restore a scan to a file or folder, with no server, checks or package."""
    print(oldfilm.restore(arguments.scan, arguments.out, recipe=_direct_recipe(arguments)))


def colourise(arguments: Namespace) -> None:
    """Colour a grey or tinted reel from key frames. A shot that no key fits is left as it is."""
    print(oldfilm.colourise(arguments.scan, arguments.out, recipe=_direct_recipe(arguments)))


def codebook(arguments: Namespace) -> None:
    """Learn how a film has faded from pairs of good and faded frames."""
    options = {
        name: getattr(arguments, name) for name in ("extend", "compact", "stride", "transfer")
    }
    options |= {"masks": arguments.mask, "cubes": _recipe(arguments).cubes}
    print(oldfilm.build_codebook(arguments.book, arguments.pair, **options))


def unfade(arguments: Namespace) -> None:
    """Bring back faded colour, with or without a codebook. In doubt, it warns and writes."""
    print(oldfilm.unfade(arguments.scan, arguments.out, recipe=_direct_recipe(arguments)))


def evaluate(arguments: Namespace) -> None:
    """Score a result by the papers' metrics, against a reference or by itself."""
    options = _options(arguments, "sample", "fetch", "weights")
    scores = oldfilm.evaluate(arguments.result, arguments.reference, arguments.out, **options)
    if not arguments.json:
        scores |= {name: f"none: {why}" for name, why in scores.pop("unavailable").items()}
    _print_facts(scores, arguments.json)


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
        state = "waiting for review" if reel.waiting_for_review else reel.state
        shots = f", {done} of {len(reel.shots)} shots done" if reel.shots else ""
        since = f", since {reel.since.astimezone():%Y-%m-%d %H:%M}" if reel.since else ""
        print(f"{reel.reel}: {state}{shots}{since}")
        for finding in reel.findings:
            print(f"  {finding}")
        if arguments.reel:
            for label in ("package", "report", "store"):
                if place := getattr(reel, label):
                    print(f"  {label + ':':9}{place}")
            for shot in reel.shots:
                print(f"  shot {shot.shot}, {shot}: {shot.state}")
            for step in reel.next_steps if reel.state != "running" else ():
                print(f"{step.purpose}:\n  {step.command}")


def verify(arguments: Namespace) -> None:
    """Check every file of a package against its checksums."""
    if problems := oldfilm.verify(arguments.package):
        print(*problems, sep="\n")
        raise OldfilmError(
            f"{arguments.package} is not as it was archived: recover it from another copy, "
            "or move it away and run the reel again."
        )
    print(f"{arguments.package} is intact")


def degrade(arguments: Namespace) -> None:
    """Give clean footage simulated dirt, scratches, flicker and wear."""
    a = arguments
    print(oldfilm.degrade(a.scan, a.out, a.mode, a.seed, a.fps))


def train(arguments: Namespace) -> None:
    """Train the restoration network on clean footage. Run it again to resume."""
    print(oldfilm.train(oldfilm.Plan.from_arguments(arguments)))
