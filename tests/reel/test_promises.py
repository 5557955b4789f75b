"""Any sequence of runs, decisions, kills and changes to the inbox keeps the design's promises."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import oldfilm
from oldfilm import OldfilmError, Recipe, ReelHeld, ReelWaiting, ScanError
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.rerun import Rerun, approving
from oldfilm.pipeline.publish.retention import retire
from oldfilm.pipeline.run import run_reel
from oldfilm.reel.state import pending_hold
from oldfilm.schemas.manifest import Manifest
from oldfilm.store.reel import Reel
from oldfilm.store.versions import provenance
from reels import BRIGHTENING, Stopped, Watched, modes_of, order, read, two_small_shots

KILLS = st.sampled_from([None] * 6 + ["ingest", "find shots", "check restored", "archive"])
ENDS = {ReelHeld: "held", ReelWaiting: "waiting", Stopped: "unfinished"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Archive(RuleBasedStateMachine):
    """One reel of two shots. The model is what its restorer has asked for, and was last told."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.inbox, self.work = self.folder / "inbox", self.folder / "work"
        self.inbox.mkdir()
        self.films = [two_small_shots(self.folder / f"{seed}.mkv", seed) for seed in (0, 5)]
        self.scan, self.film = Path(shutil.copy(self.films[0], self.inbox / "reel.mkv")), 0
        self.delivered, self.published = contents(self.inbox), {}
        self.modes, self.told, self.shown, self.approved = ["repair"] * 2, None, [], set()
        self.finished = set()

    def teardown(self):
        shutil.rmtree(self.folder)

    @property
    def status(self):
        return oldfilm.status("reel", self.work)[0]

    @property
    def is_swapped(self):
        return self.scan.read_bytes() != self.films[self.film].read_bytes()

    def take(self, request, kill=None, modes=None):
        executor = Watched(kill)
        if self.is_swapped and (self.published or Reel(self.work / "reel").length):
            with suppress(ScanError), registered(request):
                raise AssertionError("another film took the reel's name unasked")
            self.told = self.told and None
            return
        with registered(request) as reel:
            self.film = int(self.is_swapped) ^ self.film
            self.modes, self.review = modes or self.modes, reel.need(Manifest).review
            self.finished -= {0, 1} if request.redo or not reel.length else set()
            if request.beside is not None and pending_hold(reel):
                return
            try:
                package = run_reel(reel, executor)
            except (ReelHeld, ReelWaiting, Stopped) as stop:
                self.told = ENDS[type(stop)]
            else:
                self.told = "archived"
                assert modes_of(package, self.scan) == self.modes
        assert self.finished.isdisjoint(executor.treated), "finished work was done again"
        self.finished |= set(executor.treated)
        if self.status.waiting_for_review:
            self.shown.append(self.status.result)

    @initialize(strict=st.booleans(), review=st.booleans(), kill=KILLS)
    def first_run(self, strict, review, kill):
        self.run(strict, review, kill)

    @rule(strict=st.booleans(), review=st.sampled_from([None, True, False]), kill=KILLS)
    def run(self, strict, review, kill):
        request = order(self.scan, self.folder, limits={"defect_area": 0 if strict else 0.5})
        self.take(replace(request, review=review), kill)

    @rule(kill=KILLS)
    def night(self, kill):
        for request in Inbox(self.inbox, self.folder / "archive", self.work, 0).survey().orders:
            self.take(request, kill)

    @precondition(lambda self: len(self.status.shots) == 2)
    @rule(
        shots=st.sampled_from(["0", "1", "all"]),
        mode=st.sampled_from([None, *BRIGHTENING]),
        kill=KILLS,
    )
    def rerun(self, shots, mode, kill):
        modes = [mode if mode and shots in (str(n), "all") else m for n, m in enumerate(self.modes)]
        request = Rerun("reel", self.work, shots, Recipe(mode=mode) if mode else Recipe()).request()
        self.take(request, kill, modes)

    @precondition(lambda self: self.told == "held")
    @rule(kill=KILLS)
    def waive(self, kill):
        self.take(Rerun("reel", self.work, waive=["defect_area"], reason="rain").request(), kill)
        assert self.told != "held"

    @precondition(lambda self: self.shown)
    @rule(page=st.sampled_from([-1, -1, 0]), kill=KILLS)
    def approve(self, page, kill):
        result, before = self.shown[page], self.status
        try:
            request = approving("reel", self.work, "restorer", "", result)
        except OldfilmError:
            assert not (before.waiting_for_review and before.result == result)
        else:
            self.approved.add(result)
            self.take(request, kill)

    @rule(by_hand=st.booleans())
    def clear_the_store(self, by_hand):
        archived, reel = self.status.state == "archived", Reel(self.work / "reel")
        if by_hand and archived:
            shutil.rmtree(reel.folder, ignore_errors=True)
        elif reel.is_registered:
            with suppress(OldfilmError):  # The scan has changed.
                assert not retire(reel, 0) or archived

    @rule(change=st.sampled_from(["sidecar", "junk", "touch", "swap", "put back", "put back"]))
    def change_the_inbox(self, change):
        if change in ("swap", "put back"):
            shutil.copy(self.films[self.film ^ (change == "swap")], self.scan)
        else:
            name = {"sidecar": "reel.srt", "junk": "label.jpg", "touch": "reel.mkv"}[change]
            self.finished -= set() if (self.inbox / name).exists() else {0, 1}
            (self.inbox / name).touch()
        self.delivered = contents(self.inbox)

    @invariant()
    def the_scan_is_only_read(self):
        assert contents(self.inbox) == self.delivered

    @invariant()
    def status_says_what_the_last_run_did(self):
        assert self.told in (None, self.status.state) and self.status.since

    @invariant()
    def the_archive_only_gains_whole_checked_versions(self):
        packages = sorted(self.folder.glob("archive/reel/*"), key=lambda p: int(p.name[1:]))
        assert [p.name for p in packages] == [f"v{n + 1}" for n in range(len(packages))]
        assert all(contents(package) == kept for package, kept in self.published.items())
        for package in packages[len(self.published) :]:
            record = provenance(package)
            assert oldfilm.verify(package) == [] and all(v.passed for v in record.verdicts)
            made, given = read(package / "data/reel.mkv"), read(self.films[self.film])
            assert made.shape == given.shape and (made[:, 8:] == given[:, 8:]).all()
            assert not self.review or record.result in self.approved
            self.published[package] = contents(package)


TestArchive = Archive.TestCase
TestArchive.settings = settings(
    max_examples=int(os.environ.get("OLDFILM_EXAMPLES", 6)),
    stateful_step_count=12,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
