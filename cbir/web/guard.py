"""What every request must pass: its Host, its Origin, the token, and a limit on its size."""

import base64
import hashlib
import re
import secrets

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbir.web import uploads
from cbir.web.replies import refusal

MAX_JSON_BYTES = 1_000_000
MAX_DRAWING_BYTES = 16_000_000
"""For outlines, and for long lists of ids."""
_DRAWINGS = ("/api/structures", "/api/structures/carry", "/api/labels", "/api/audit/verdicts")
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_POLICY = (
    "default-src 'none'; script-src 'self' 'sha256-{}'; style-src 'self'; font-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    """The token is never put in a cookie, since a browser sends a host's cookies to all of its ports."""

    def __init__(self, app: ASGIApp, token: str, host: str, page: str) -> None:
        """The `page` has one inline script, its import map, which the policy lets in by its hash."""
        digest = hashlib.sha256(page.partition('<script type="importmap">')[2].partition("</script>")[0].encode())
        policy = _POLICY.format(base64.b64encode(digest.digest()).decode())
        self._headers = [(b"content-security-policy", policy.encode()), *_HEADERS]
        self._app, self._token, self._hosts = app, token.encode(), {*_LOOPBACK, host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, path = HTTPConnection(scope), scope["path"]
        static = path.startswith("/static/")
        limit = MAX_DRAWING_BYTES if path in _DRAWINGS else MAX_JSON_BYTES
        limit = uploads.MAX_BYTES if path in ("/api/uploads", "/api/search/file") else limit

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-cache" if static else b"no-store")
                message["headers"] = [*message["headers"], *self._headers, caching]
            await send(message)

        handler = self._objection(request, public=static or path == "/health", limit=limit) or self._app
        await handler(scope, _limited(receive, limit), send_with_headers)

    def _objection(self, request: HTTPConnection, public: bool, limit: int) -> Response | None:
        # Any port will do: a container's may be published as another.
        host = request.headers.get("host", "").lower()
        if re.sub(r":\d+\Z", "", host) not in self._hosts:
            return refusal(403, "This Host is not the explorer's. Use the link that `cbir serve` printed.")
        if request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return refusal(403, "Requests from other sites are refused.")
        if not public and not self._has_token(request):
            reason = "The token is missing or out of date. Open the link that `cbir serve` printed."
            response = PlainTextResponse(reason, 401) if request.scope["path"] == "/" else refusal(401, reason)
            response.headers["www-authenticate"] = "Bearer"
            return response
        length = request.headers.get("content-length", "")
        return refusal(413, _too_large(limit)) if length.isdecimal() and int(length) > limit else None

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        return secrets.compare_digest(given.encode(), self._token)


def _limited(receive: Receive, limit: int) -> Receive:
    """Count a body as it arrives, since it need not declare its length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting


def _too_large(limit: int) -> str:
    return f"The request is larger than the limit of {limit / 1e6:g} MB."
