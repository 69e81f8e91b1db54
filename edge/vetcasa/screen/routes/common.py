"""What the routes share: argument types, the checks of a request, and the body of a refusal."""

import json
import logging
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Body, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import Field, ValidationError
from starlette.requests import ClientDisconnect

from vetcasa.core.errors import InputError
from vetcasa.station import Station
from vetcasa.station.setup.labels import in_labels, label_of

JSON, UPLOAD = "application/json", "application/octet-stream"
MAX_JSON_MB, MAX_UPLOAD_MB = 1, 32
STATUS = {"input": 400, "absent": 404, "state": 409, "busy": 409, "unavailable": 503}

log = logging.getLogger(__name__)


async def _station(request: Request) -> Station:
    return request.app.state.station


T = TypeVar("T")
Posted = Annotated[T, Body(embed=True)]
"""A member of the request's JSON object."""
Seen = Posted[dict[str, Any] | None]
"""What the page showed when the change was begun. See `station.conflicts`."""
Upload = Annotated[bytes, Body(media_type=UPLOAD)]
StationDep = Annotated[Station, Depends(_station)]
Number = Annotated[int, Field(ge=1, le=2**62)]
Key = Annotated[str, Field(min_length=1, max_length=80)]


class StrictRoute(APIRoute):
    """Refuses unknown keys and long bodies, and words every error as the page expects."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, takes = super().get_route_handler(), self.dependant
        is_upload = any(each.name == "upload" for each in takes.body_params)

        async def checked(request: Request) -> Response:
            try:
                _refuse_unknown(request.query_params, takes.query_params)
                if request.method == "POST":
                    _refuse_unknown(await _read_body(request, is_upload), takes.body_params)
                return await handle(request)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                status, refusal = _refusal(error)
                return Response(json.dumps(refusal), status, media_type=JSON)

        return checked


def attachment(content: bytes, name: str, media_type: str) -> Response:
    """Send a file to download. `name` goes into a header as it is, so it must be plain ASCII."""
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)


def _refuse_unknown(given: Mapping[str, Any], known: list[Any]) -> None:
    if unknown := given.keys() - {each.name for each in known}:
        raise RequestValidationError([{"loc": ("", min(unknown)), "msg": "not a known key"}])


async def _read_body(request: Request, is_upload: bool) -> dict[str, Any]:
    # A form on another site can send neither of these types.
    expected, limit_mb = (UPLOAD, MAX_UPLOAD_MB) if is_upload else (JSON, MAX_JSON_MB)
    if request.headers.get("content-type", "").partition(";")[0] != expected:
        raise InputError("request", "has the wrong content type", f"send {expected}")
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit_mb << 20:
            raise InputError("request", f"is over {limit_mb} MB", "send a smaller file")
    request._body = bytes(content)  # where FastAPI's own read finds it
    try:
        return {} if is_upload else {**await request.json()}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("request", "is not a JSON object", "send one") from error


def _refusal(error: Exception) -> tuple[int, dict[str, str]]:
    if isinstance(error, RequestValidationError | ValidationError):
        fault = error.errors()[0]
        place = fault["loc"][isinstance(error, RequestValidationError) :]  # less "body" or "query"
        field, cause = ".".join(map(str, place)), fault["msg"].removeprefix("Value error, ")
        name = field
        if place[:1] == ("profile",):
            name, cause = label_of(place[1:]), in_labels(cause)
        message = f"{name}: {cause}" if name else cause
        return 400, {"message": message, "field": field, "cause": cause}
    if isinstance(error, InputError):
        return STATUS[error.code], {"message": str(error)}
    log.error("the screen's request failed", exc_info=error)
    return 500, {"message": "The analyzer met a fault of its own. Its log has the details."}
