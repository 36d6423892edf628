"""The page's routes. It serves its own three files, the examples, and each owner's results."""

import asyncio
import contextlib
import mimetypes
import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lineament.app.page.examples import examples
from lineament.app.page.guard import Guard
from lineament.app.page.jobs import Answer, Job, Jobs
from lineament.app.page.restoring import RestoreForm, blend, restore_uploads
from lineament.app.page.simulating import SimulateForm, simulate_upload
from lineament.errors import LineamentError
from lineament.networks.recogniser import Recogniser
from lineament.networks.store import Networks

_COOKIE = "lineament"
_STATIC = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}


class Page:
    def __init__(self, networks: Networks, judge: Recogniser | None) -> None:
        self._networks, self._judge, self.jobs = networks, judge, Jobs()

    def static(self, request: Request) -> Response:
        name, kind = _STATIC[request.url.path]
        response = Response((files(__package__) / "static" / name).read_bytes(), media_type=kind)
        if request.url.path == "/" and _COOKIE not in request.cookies:
            response.set_cookie(_COOKIE, secrets.token_urlsafe(24), httponly=True, samesite="lax")
        return response

    def example(self, request: Request) -> Response:
        return _file(examples(), request.path_params["name"])

    async def start(self, request: Request) -> Response:
        owner = request.cookies.get(_COOKIE)
        if not owner:
            raise HTTPException(403, "the page needs its cookie; allow it and reload")
        async with request.form() as form:
            work = self._work(request.path_params["task"], form)
            uploads = tempfile.TemporaryDirectory(prefix="lineament-")
            try:
                await run_in_threadpool(_keep, form, Path(uploads.name))
                return JSONResponse({"job": self.jobs.start(owner, uploads, work)})
            except BaseException:
                uploads.cleanup()
                raise

    def state(self, request: Request) -> Response:
        job = self._job(request)
        return JSONResponse(
            {
                "activity": job.activity,
                "error": job.error,
                "result": job.answer and job.answer.content,
            }
        )

    def result(self, request: Request) -> Response:
        answer, name = self._job(request).answer, request.path_params["name"]
        held = answer.files if answer else {}
        with contextlib.suppress(ValueError):
            if match := re.fullmatch(r"(\d+)-at-([\d.]+)\.png", name):
                held = {name: blend(held, int(match[1]), float(match[2]))}
        return _file(held, name)

    def _job(self, request: Request) -> Job:
        job = self.jobs.find(request.cookies.get(_COOKIE, ""), request.path_params["job"])
        if job is None:
            raise HTTPException(404, "this result is gone; run it again")
        return job

    def _work(self, task: str, form: FormData) -> Callable[[Path], Answer]:
        fields: dict[str, object] = {
            key: value for key, value in form.items() if isinstance(value, str) and value
        }
        try:
            if task == "simulate":
                return partial(
                    simulate_upload,
                    SimulateForm.model_validate(fields),
                    self._networks,
                    self._judge,
                )
            if "box" in fields:
                fields["box"] = str(fields["box"]).split(",")
            if task == "restore":
                return partial(restore_uploads, RestoreForm.model_validate(fields), self._networks)
        except ValidationError as error:
            first = error.errors()[0]
            raise HTTPException(400, f"{first['loc'][0]}: {first['msg']}") from error
        raise HTTPException(404)


def _keep(form: FormData, folder: Path) -> None:
    """Each upload under its own name, less whatever a file system would take for a path."""
    for kind in ("pictures", "camera"):
        (folder / kind).mkdir()
        for upload in form.getlist(kind):
            if isinstance(upload, UploadFile) and upload.filename:
                name = re.sub(r"[\x00-\x1f/\\:]", "_", upload.filename).lstrip(".")
                name = name.encode(errors="replace")[-150:].decode(errors="ignore") or "upload"
                try:
                    with (folder / kind / name).open("xb") as file:
                        shutil.copyfileobj(upload.file, file)
                except OSError as error:
                    raise HTTPException(400, f"{name}: {error.strerror}") from error


def _file(held: dict[str, bytes], name: str) -> Response:
    if name not in held:
        raise HTTPException(404)
    return Response(
        held[name], media_type=mimetypes.guess_type(name)[0] or "application/octet-stream"
    )


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": str(error)}, 400)


def make_app(
    networks: Networks,
    judge: Recogniser | None = None,
    password: str | None = None,
    megabytes: int = 500,
) -> Starlette:
    page = Page(networks, judge)

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async def tidy() -> None:
            while True:
                await asyncio.sleep(60)
                page.jobs.forget_old()

        task = asyncio.create_task(tidy())
        yield
        task.cancel()

    return Starlette(
        routes=[
            *(Route(path, page.static) for path in _STATIC),
            Route("/examples/{name}", page.example),
            Route("/start/{task}", page.start, methods=["POST"]),
            Route("/jobs/{job}", page.state),
            Route("/jobs/{job}/{name}", page.result),
        ],
        middleware=[Middleware(Guard, password, megabytes)],
        exception_handlers={HTTPException: _explain, LineamentError: _explain},
        lifespan=lifespan,
    )
