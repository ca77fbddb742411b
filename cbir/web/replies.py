"""JSON replies, and errors as one plain line."""

from typing import Any

import pydantic_core
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from cbir import errors


class Json(JSONResponse):
    """Returned by a route, it skips FastAPI's encoder, which would take longer than a search."""

    def render(self, content: Any) -> bytes:
        return pydantic_core.to_json(content, inf_nan_mode="null", bytes_mode="base64", fallback=str)


def download(content: bytes, name: str, media_type: str) -> Response:
    return Response(content, media_type=media_type, headers={"content-disposition": f'attachment; filename="{name}"'})


def spreadsheet(text: str, name: str) -> Response:
    """Excel takes a table for UTF-8 only if it begins with a byte order mark, which plain ASCII has no need of."""
    return download(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"), name, "text/csv")


def refusal(status: int, reason: str) -> Json:
    line = " ".join(reason.split()).encode(errors="replace").decode()
    return Json({"detail": line[:1000]}, status)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.Error)
    async def ours(_: Request, error: errors.Error) -> Json:
        unavailable = isinstance(error, errors.ServerError | errors.ArchiveError)
        return refusal(503 if unavailable else 409 if isinstance(error, errors.OutdatedError) else 400, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Json:
        first = error.errors()[0]
        # pydantic's own words would quote the regular expression.
        reason = "This is not a valid value" if first["type"] == "string_pattern_mismatch" else first["msg"]
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {reason}")

    @app.exception_handler(OverflowError)
    @app.exception_handler(UnicodeEncodeError)
    async def unsendable(_request: Request, _error: Exception) -> Json:
        return refusal(400, "Neo4j takes no whole number beyond 64 bits, and no text that is not valid Unicode.")

    @app.exception_handler(Exception)
    async def unforeseen(_request: Request, _error: Exception) -> Json:
        return refusal(500, "The explorer met a fault of its own. Its terminal has the details.")
