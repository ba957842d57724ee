"""Who may use the console: one-time invitations, tokens, and the checks on every request."""

import hashlib
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

INVITATION_S = 3600
MAX_BODY_BYTES = 64 << 20
SIGN_IN_PATH = "/api/sign-in"
_SIGN_IN_BYTES = 1024

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
)
_PAGE_POLICY = _POLICY + "style-src 'self'; require-trusted-types-for 'script'"
# A report is a self-contained document, so it brings its own styles. It can bring no script.
_REPORT_POLICY = _POLICY + "style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _digest(secret: str) -> bytes:
    """Looking up a digest takes no time that depends on the secret."""
    return hashlib.sha256(secret.encode()).digest()


class Access:
    """In memory only: every invitation and token dies with the console."""

    def __init__(self) -> None:
        self._invitations: dict[bytes, float] = {}
        self._tokens: set[bytes] = set()

    def invite(self) -> str:
        code = secrets.token_urlsafe(18)
        self._invitations[_digest(code)] = time.monotonic() + INVITATION_S
        return code

    def exchange(self, code: str) -> str | None:
        """A token for an invitation, once."""
        expires_s = self._invitations.pop(_digest(code), None)
        if expires_s is None or time.monotonic() > expires_s:
            return None
        token = secrets.token_urlsafe(32)
        self._tokens.add(_digest(token))
        return token

    def admits(self, authorization: str) -> bool:
        return _digest(authorization.removeprefix("Bearer ")) in self._tokens


def refusal(status: int, code: str, detail: str) -> JSONResponse:
    return JSONResponse({"code": code, "detail": detail}, status)


class Guard:
    """Stands before every route, so that a new route is protected without asking to be."""

    def __init__(self, app: ASGIApp, access: Access, port: int, public: frozenset[str]) -> None:
        self._app = app
        self._access = access
        self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _REPORT_POLICY if scope["path"] == "/report" else _PAGE_POLICY
                MutableHeaders(scope=message).update(
                    {**_HEADERS, "Content-Security-Policy": policy}
                )
            await send(message)

        await (self._objection(scope) or self._app)(scope, receive, send_with_policy)

    def _objection(self, scope: Scope) -> JSONResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        reading = scope["method"] in ("GET", "HEAD")
        if headers.get("host") not in self._hosts:
            return refusal(421, "wrong-host", f"Open the console as http://{self._hosts[0]}/.")
        own = f"http://{headers['host']}"
        # Browsers name the origin of every POST, but not of a GET from the page itself.
        if headers.get("origin", own if reading else None) != own:
            return refusal(403, "wrong-origin", "Only the console's own pages may ask this.")
        if reading and path in self._public:
            return None  # the empty pages and their scripts, which hold no data
        if path != SIGN_IN_PATH and not self._access.admits(headers.get("authorization", "")):
            return refusal(401, "signed-out", "Open the address that `margent console` printed.")
        if reading:
            return None
        if headers.get("content-type") != "application/json":
            return refusal(415, "not-json", "Send JSON.")
        most = _SIGN_IN_BYTES if path == SIGN_IN_PATH else MAX_BODY_BYTES
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > most:
            return refusal(413, "too-large", "That is too large to send. Use the command line.")
        return None
