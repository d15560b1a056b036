"""Refusals that come before Gradio, which would fetch the addresses that visitors name and read bodies of any size."""

import json
import re
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spac.ui import limits
from spac.ui.cache import Cache

_UPLOAD = "/gradio_api/upload"
_CALL = re.compile(r"/gradio_api/(queue/join|cancel|reset|call/\w+)/?")
_EDITOR = re.compile("/gradio_api/component_server/?")
_FILE = re.compile(r"/gradio_api/file[=/](.*)", re.DOTALL)
_UNUSED = re.compile(r"/gradio_api/(proxy=|deep_link|custom_component)")
_FORM_BYTES = 4096  # the headers round an uploaded file


class RequestFilter:
    """ASGI middleware. Visitors may read the page, upload, and call its functions on files in the cache."""

    def __init__(self, app: ASGIApp, cache: Cache) -> None:
        self._app, self._cache = app, cache

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            checked = await self._admit(scope, receive) if scope["type"] == "http" else receive
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code)(scope, receive, send)
        else:
            await self._app(scope, checked, send)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        route = scope["path"].removeprefix(scope.get("root_path", ""))
        if scope["method"] in ("GET", "HEAD", "OPTIONS") and not _UNUSED.match(route):
            if named := _FILE.match(route):
                self._require_cached(named[1])
            return _bounded(receive, limits.REQUEST_BYTES)
        if route == _UPLOAD:
            await run_in_threadpool(self._cache.sweep)
            return _bounded(receive, limits.UPLOAD_BYTES + _FORM_BYTES)
        # Only JSON, as any site's form can send the other types to a server on the user's own machine.
        is_editor = _EDITOR.fullmatch(route) and Request(scope).headers.get("content-type") == "application/json"
        if not (is_editor or _CALL.fullmatch(route)):
            raise HTTPException(403, "This app does not offer that.")
        body = await Request(scope, _bounded(receive, limits.EDIT_BYTES if is_editor else limits.REQUEST_BYTES)).body()
        try:
            json.loads(body, object_hook=self._check_object)
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, "The request is not JSON.") from error
        return _replaying(body, receive)

    def _check_object(self, value: dict[str, object]) -> None:
        if "path" in value:
            self._require_cached(str(value["path"]))

    def _require_cached(self, path: str) -> None:
        if not self._cache.holds(path):
            raise HTTPException(403, "Upload the file itself. This app opens no paths or addresses.")
        if not Path(path).exists():  # Gradio's own answer would spell out the path
            raise HTTPException(410, "This file has been deleted from the server. Upload it or make it again.")


def _bounded(receive: Receive, most_bytes: int) -> Receive:
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise HTTPException(413, f"The request is larger than {most_bytes:,} bytes.")
        return message

    return counting


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
