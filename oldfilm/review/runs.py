"""The runs that the app starts. Each is the ordinary command, and so goes through its flow."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from oldfilm.errors import Busy
from oldfilm.pipeline.intake.register import registered
from oldfilm.reel.actions import REVIEW_URL
from oldfilm.reel.state import already_archived
from oldfilm.review.decisions import Decision
from oldfilm.store.lease import is_leased
from oldfilm.store.reel import Reel

_TAIL, _GRACE_SECONDS = 4000, 30


class _Run(NamedTuple):
    process: subprocess.Popen
    output: IO[bytes]
    by: str


class Runs:
    def __init__(self, address: str, flags: Sequence[str]) -> None:
        """`address` is the app's, for verdicts to link to. `flags` choose a rerun's workers."""
        self._address = address
        self._flags, self._runs = flags, dict[str, _Run]()
        self._locks = dict[str, threading.Lock]()

    def start(self, reel: Reel, decision: Decision) -> bool:
        """Record a decision, and start its run. False if it leaves nothing to do."""
        with self._locks.setdefault(reel.name, threading.Lock()):
            if self.is_busy(reel):
                raise Busy(f"A run is working on {reel.name}, so nothing was done: wait for it.")
            with registered(decision.request(reel), ahead=True) as taken:
                if already_archived(taken):
                    return False
            words = ["rerun", *self._flags]
            if decision.approve:
                words = ["approve", f"--result={decision.approve}"]
            words += [f"--work={reel.folder.parent}", "--", reel.name]
            output = tempfile.TemporaryFile()  # noqa: SIM115 - it is read while the run lasts
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "oldfilm", *words],
                env=os.environ | {REVIEW_URL: self._address},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            self._runs[reel.name] = _Run(process, output, decision.by)
            return True

    def is_busy(self, reel: Reel) -> bool:
        run = self._runs.get(reel.name)
        return bool(run and run.process.poll() is None) or is_leased(reel.folder)

    def progress(self, reel: Reel) -> dict[str, Any] | None:
        """Who started the reel's last run from here, what it last said, and whether it failed."""
        if not (run := self._runs.get(reel.name)):
            return None
        code, file = run.process.poll(), run.output.fileno()
        tail = os.pread(file, _TAIL, max(os.fstat(file).st_size - _TAIL, 0))
        lines = re.findall(r"[^\r\n]*\w[^\r\n]*", tail.decode(errors="replace"))
        said = lines[-1].removeprefix("oldfilm: ") if lines else ""
        return {"by": run.by, "said": said, "running": code is None, "failed": bool(code)}

    def stop(self) -> None:
        """End the runs as Ctrl-C would. Each goes on when it is next started."""
        for run in self._runs.values():
            run.process.terminate()
        for run in self._runs.values():
            with suppress(subprocess.TimeoutExpired):
                run.process.wait(_GRACE_SECONDS)
