"""The authentication middleware. Every request passes here before Streamlit sees it."""

from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from graders.errors import StoreError
from graders.hashing import digest
from graders.models.endpoint import is_loopback
from studies.annotation.invitations import LINK_PARAMETER, holder
from studies.explorer.source import open_source
from studies.store.invitations import Invitation

# It tells the pages how a visitor came in, and overwrites whatever the request itself claims.
LOCAL_HEADER = "x-gstudy-local"
TOKEN_HEADER = "x-gstudy-invitation"
STUDY_HEADER = "x-gstudy-study"

NOT_INVITED = (
    "This study is open by invitation. Open the personal link that you were sent. If it no longer works, "
    "ask the study's owner for a new one."
)
_NOT_LOCAL = (
    "This app answers only at 127.0.0.1 and localhost. To serve it under another name or through a proxy, "
    "start it with --sign-in."
)
_FOREIGN_PAGE = "A page on another site cannot use this app. A proxy must pass on the Host header as it came."

_OWNERS_ONLY = "Only the study's owner can upload or download files."

_FILE_ROUTES = ("/_stcore/upload_file/", "/media/")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_COOKIE_SECONDS = 90 * 24 * 60 * 60
_RESPONSE_HEADERS = {
    # Should some text ever be read as markup, the browser still fetches nothing from elsewhere.
    "content-security-policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
        "frame-ancestors 'none'; form-action 'self'"
    ),
    "referrer-policy": "same-origin",
}


class Authentication:
    """ASGI middleware. A server on this machine alone is open; any other asks for an invitation."""

    def __init__(self, app: ASGIApp, *, path: Path, sign_in: bool) -> None:
        self._app = app
        self._path = path
        self._sign_in = sign_in
        # Browsers share cookies between ports, so each study has its own.
        self._study = digest(str(path))[:12]
        self._cookie = f"gstudy-{self._study}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        local = not self._sign_in and is_loopback(st.get_option("server.address"))
        token = request.cookies.get(self._cookie, "")
        answer = _foreign(request, local) or (None if local else await self._uninvited(request, token))
        if answer:
            await (answer if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        told = {LOCAL_HEADER: "yes" if local else "no", TOKEN_HEADER: token, STUDY_HEADER: self._study}
        MutableHeaders(scope=scope).update(told)
        await self._app(scope, receive, send_guarded)

    async def _uninvited(self, request: HTTPConnection, token: str) -> Response | None:
        path = request.scope["path"]
        if path.startswith("/static/") or path == "/_stcore/health":
            return None  # Streamlit's own files, which hold nothing of the study
        offered = request.query_params.get(LINK_PARAMETER)
        invitation = await run_in_threadpool(self._invitation, offered or token)
        if invitation is None:
            return PlainTextResponse(NOT_INVITED, 403)
        if invitation.role != "owner" and any(route in path for route in _FILE_ROUTES):
            return PlainTextResponse(_OWNERS_ONLY, 403)
        if not offered:
            return None
        # The secret moves from the address bar, where it would be shared with a view, into a cookie.
        welcome = RedirectResponse("./", 303)
        secure = request.scope["scheme"] == "https"
        welcome.set_cookie(self._cookie, offered, _COOKIE_SECONDS, secure=secure, httponly=True)
        return welcome

    def _invitation(self, token: str) -> Invitation | None:
        try:
            return holder(open_source(self._path).store, token) if token else None
        except StoreError:
            return None


def _foreign(request: HTTPConnection, local: bool) -> Response | None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if origin and origin.partition("://")[2] != host:
        return PlainTextResponse(_FOREIGN_PAGE, 403)
    if not local:
        return None
    try:
        named = urlsplit(f"//{host}").hostname
    except ValueError:
        named = None
    from_here = request.client is not None and is_loopback(request.client.host)
    if from_here and is_loopback(named) and not any(name in request.headers for name in _PROXY_HEADERS):
        return None
    return PlainTextResponse(_NOT_LOCAL, 403)
