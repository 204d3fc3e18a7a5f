"""Who may use the dashboard: whoever has its key, from a page of its own, under a name that is ours."""

import hmac
import ipaddress
from collections.abc import Awaitable, Callable, Collection

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, key: str, port: int, host_names: Collection[str], allows_addresses: bool) -> None:
        self._key = key.encode()
        self._cookie = f"teaqueue-{port}"  # Browsers share a host's cookies among all its ports.
        self._host_names = {name.lower() for name in host_names}
        self._allows_addresses = allows_addresses

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._intercept(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _is_key(self, offered: str) -> bool:
        return hmac.compare_digest(offered.encode(errors="replace"), self._key)

    def _is_our_host(self, header: str) -> bool:
        """A page elsewhere can point its own name at this address, but it cannot make that name one of ours."""
        name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
        try:
            return ipaddress.ip_address(name).is_loopback or self._allows_addresses
        except ValueError:
            return name.lower() in self._host_names

    def _intercept(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_our_host(host):
            return PlainTextResponse(
                "Unknown Host header. If the name is right, add it with --allow-host.\n", 400
            )
        if request.scope["path"] == "/healthz":
            return None
        if request.method == "GET" and self._is_key(offered := request.query_params.get("key", "")):
            response = RedirectResponse("/", 303)  # So that the key leaves the address bar.
            response.set_cookie(
                self._cookie,
                offered,
                httponly=True,
                samesite="lax",
                secure=request.scope["scheme"] == "https",
            )
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_bearer = scheme.lower() == "bearer" and self._is_key(bearer.strip())
        if not (has_bearer or self._is_key(request.cookies.get(self._cookie, ""))):
            text = "This needs the key, which is new after a restart. Open the link that `teaqueue web` printed.\n"
            return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
        origin = request.headers.get("origin")
        is_own = origin in (f"http://{host}", f"https://{host}") or (origin is None and has_bearer)
        if request.method not in ("GET", "HEAD") and not is_own:
            return PlainTextResponse("Actions must come from the dashboard's own pages.\n", 403)
        return None
