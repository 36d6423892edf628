"""Who may talk to the page, and how much they may send."""

import base64
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # Faces stay out of the browser's cache.
}


class Guard:
    def __init__(self, app: ASGIApp, password: str | None, megabytes: int) -> None:
        self._app, self._password, self._megabytes = app, password, megabytes
        self._too_large = f"the upload is past the limit of {megabytes} MB; use the command for it"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._megabytes * 10**6:
                raise HTTPException(413, self._too_large)
            return message

        async def labelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, counted, labelled)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # Without this, another site could point a name of its own at this machine.
        renamed = (
            self._password is None and host.rsplit(":", 1)[0].strip("[]") not in LOOPBACK_NAMES
        )
        foreign = origin is not None and urlsplit(origin).netloc != host
        asked_by_other = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if renamed or foreign or (asked_by_other and scope["path"] != "/"):
            return JSONResponse({"error": "requests from other sites are refused"}, 403)
        if self._password is not None and not self._knows_password(
            headers.get("authorization", "")
        ):
            return JSONResponse(
                {"error": "a password is needed"},
                401,
                {"WWW-Authenticate": 'Basic realm="Lineament", charset="UTF-8"'},
            )
        if int(headers.get("content-length", 0)) > self._megabytes * 10**6:
            return JSONResponse({"error": self._too_large}, 413)
        return None

    def _knows_password(self, authorisation: str) -> bool:
        try:
            given = base64.b64decode(authorisation.removeprefix("Basic ")).partition(b":")[2]
        except ValueError:
            return False
        return secrets.compare_digest(given, str(self._password).encode())
