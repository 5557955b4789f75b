"""The review app's routes. Whoever serves it guards `/api` with the password."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from importlib.resources import files
from typing import Any

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from oldfilm.errors import Busy, OldfilmError, is_expected, printable, sentence
from oldfilm.pipeline.intake.rerun import forecast
from oldfilm.reel.corrections import read_picture
from oldfilm.reel.revision import check_revision, revision
from oldfilm.reel.state import state_of
from oldfilm.report import text
from oldfilm.review import content, pictures
from oldfilm.review.decisions import Asked, Corrections, Decision, keep_upload
from oldfilm.review.footage import Footage, footage_of
from oldfilm.review.listing import Reels
from oldfilm.review.runs import Runs
from oldfilm.schemas.manifest import SCAN, Manifest
from oldfilm.schemas.recipe import explain
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions

_MOST_ASKED, _MOST_UPLOADED = 8_000_000, 500_000_000
_JSON = TypeAdapter[Any](Any)
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class _Frame(Asked):
    seen: str
    frame: NonNegativeInt


class _View(_Frame, Corrections):
    side: int | None = Field(default=None, ge=16)
    before: str = SCAN


class _Click(_Frame):
    x: int = Field(ge=-100_000, le=100_000)
    y: int = Field(ge=-100_000, le=100_000)
    reach: int = Field(ge=0, le=1000)


class _Sought(Asked):
    seen: str
    typed: str = Field(max_length=40)
    frame: int = 0


class _Api:
    """Each public method answers `/api/METHOD?reel=NAME`, given that reel and the body."""

    def __init__(self, reels: Reels, runs: Runs) -> None:
        self._reels, self._runs = reels, runs
        self._footage, self._summary = lru_cache(8)(self._open), lru_cache(4096)(self._summarise)

    def _open(self, reel: Reel, seen: str) -> Footage | None:
        check_revision(reel, seen)
        return footage_of(reel, self._reels.archive)

    def _summarise(self, reel: Reel, seen: str) -> dict[str, Any]:
        footage = footage_of(reel, self._reels.archive)
        return content.summary(footage) | {"revision": seen} if footage else {}

    def _at[A: Asked](self, reel: Reel, kind: type[A], body: bytes) -> tuple[Footage, A]:
        asked: Any = kind.model_validate_json(body)
        footage = self._footage(reel, asked.seen)
        if not footage or asked.frame >= footage.timeline.length:
            raise OldfilmError(f"{reel.name} has no frame {asked.frame}.")
        return footage, asked

    def summary(self, reel: Reel, body: bytes) -> Any:
        return self._summary(reel, revision(reel))

    def state(self, reel: Reel, body: bytes) -> Any:
        """The revision is read first, so that what follows is never older."""
        seen, standing = revision(reel), self._reels.standing(reel.name)
        busy = {"busy": self._runs.is_busy(reel), "run": self._runs.progress(reel)}
        return {"revision": seen} | (standing._asdict() if standing else {}) | busy

    def reel(self, reel: Reel, body: bytes) -> Any:
        facts, manifest = self.state(reel, body), reel.get(Manifest)
        footage, known = self._footage(reel, facts["revision"]), manifest or state_of(reel)
        archive = known.destination if known else self._reels.archive
        versions = ArchiveVersions(archive / reel.name).versions() if archive else []
        approval = manifest.approval if manifest and facts["state"] == "archived" else None
        return facts | {
            "version": max(versions, default=None),
            "canAct": known is not None,
            "review": manifest.review if manifest else True,
            "decisions": text.decisions(footage.verdicts if footage else (), approval),
            "footage": footage and content.reel_content(footage),
        }

    def shot(self, reel: Reel, body: bytes) -> Any:
        footage, asked = self._at(reel, _Frame, body)
        return content.shot_content(footage, asked.frame)

    def find(self, reel: Reel, body: bytes) -> Any:
        """The frame with a number or a timecode."""
        footage, sought = self._at(reel, _Sought, body)
        try:
            typed = sought.typed.strip()
            return int(typed) if typed.isdecimal() else footage.timeline.info.frame_at(typed)
        except ValueError as error:
            raise OldfilmError(f"That is no frame of this reel, as {error}") from error

    def frame(self, reel: Reel, body: bytes) -> bytes:
        footage, view = self._at(reel, _View, body)
        added = [drawn.region(self._reels.work) for drawn in view.regions]
        shown = view.frame, view.side, view.before
        return pictures.frame_parts(footage, *shown, added, view.withdrawn)

    def repair(self, reel: Reel, body: bytes) -> Any:
        footage, click = self._at(reel, _Click, body)
        return pictures.repair_at(footage, click.frame, click.x, click.y, click.reach)

    def export(self, reel: Reel, body: bytes) -> bytes:
        footage, asked = self._at(reel, _Frame, body)
        return pictures.for_retouching(footage, asked.frame)

    def upload(self, reel: Reel, body: bytes) -> Any:
        """The body is the file's name, a line break, and the file."""
        name, _, data = body.partition(b"\n")
        if not (footage := self._footage(reel, revision(reel))):
            raise OldfilmError(f"{reel.name} has no frames to retouch.")
        file = keep_upload(self._reels.work, shown := name[-200:].decode(errors="replace"), data)
        try:
            read_picture(file, footage.area.picture)
        except OldfilmError as error:
            file.unlink()
            raise OldfilmError(str(error).replace(str(file), shown)) from error
        return file.name

    def forecast(self, reel: Reel, body: bytes) -> Any:
        return forecast(Decision.model_validate_json(body).request(reel))

    def decide(self, reel: Reel, body: bytes) -> Any:
        return self._runs.start(reel, Decision.model_validate_json(body))


def make_app(reels: Reels, runs: Runs) -> Starlette:
    api = _Api(reels, runs)

    def listing(request: Request, body: bytes) -> Any:
        rows = [standing._asdict() for standing in reels.standings()]
        return {"work": str(reels.work), "reels": rows}

    def of_reel(name: str) -> Route:
        def act(request: Request, body: bytes) -> Any:
            return getattr(api, name)(reels.find(request.query_params.get("reel", "")), body)

        most = _MOST_UPLOADED if name == "upload" else _MOST_ASKED
        return Route(f"/api/{name}", _endpoint(act, most), methods=["POST"])

    routes = [of_reel(name) for name in vars(_Api) if name[0] != "_"]
    routes.append(Route("/api/reels", _endpoint(listing, _MOST_ASKED), methods=["POST"]))
    routes.append(Route("/api/hello", _answer("The password is right."), methods=["POST"]))
    shared = (files("oldfilm.report") / name for name in ("elements.js", "viewer.js"))
    for file in (*(files("oldfilm.review") / "static").iterdir(), *shared):
        page = Response(file.read_bytes(), 200, _HEADERS, _TYPES[file.name.rpartition(".")[2]])
        routes.append(Route(f"/{file.name}".removesuffix("index.html"), page, methods=["GET"]))
    return Starlette(routes=routes)


def _endpoint(
    act: Callable[[Request, bytes], Any], most: int
) -> Callable[[Request], Awaitable[Response]]:
    """Run `act` on a thread. What a user can put right is answered with its sentence."""

    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                return _answer({"error": f"That is over {most // 10**6} MB, and was refused."}, 413)
        try:
            return _answer(await run_in_threadpool(act, request, bytes(body)))
        except ValidationError as error:
            return _answer({"error": f"{explain(error)}."}, 422)
        except Exception as error:
            if not is_expected(error):
                raise
            said = {"error": printable(sentence(error))}
            return _answer(said, 409 if isinstance(error, Busy) else 400)

    return endpoint


def _answer(value: Any, status: int = 200) -> Response:
    if isinstance(value, bytes):
        return Response(value, status, _HEADERS, "application/octet-stream")
    return Response(_JSON.dump_json(value), status, _HEADERS, "application/json")
