"""Where the page is served, and who may reach it."""

import errno
import secrets
import socket
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from lenscap.errors import LenscapError


def parse_address(text: str) -> str:
    try:
        return str(ip_address("127.0.0.1" if text.strip().lower() == "localhost" else text.strip().strip("[]")))
    except ValueError:
        raise LenscapError(
            f"--host `{text}` is not an IP address. Give one of this machine's, or 0.0.0.0 for all of them."
        ) from None


def token_for(address: str) -> str | None:
    """A new secret for an address that other machines can reach."""
    return None if ip_address(address).is_loopback else secrets.token_urlsafe(16)


def listen(address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        cause = {
            errno.EADDRINUSE: "is in use, perhaps by another live view. Stop that, or choose another with --port",
            errno.EACCES: "is reserved. Choose one above 1023 with --port",
        }.get(error.errno or 0, "cannot be opened. Check that --host is an address of this machine")
        raise LenscapError(f"Port {port} on {address} {cause}.") from error


def page_url(address: str, port: int, token: str | None) -> str:
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={token}" if token else "")


def guard(token: str | None, public: frozenset[str]) -> Middleware:
    """Refuse other sites' pages, names that only point here (DNS rebinding) and, given a token, all who lack it.

    Any port will do in the Host header, so that the page works through `ssh -L`. `public` paths need no token.
    """
    names = {"localhost", "127.0.0.1", "::1"}
    if token:
        machine = socket.gethostname().lower()
        names |= {machine, f"{machine.partition('.')[0]}.local"}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in names and name != request.get_extra_info("sockname", [None])[0]:
            raise web.HTTPForbidden(text="lenscap does not answer to this host name. Use the address that it printed.")
        if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}":
            raise web.HTTPForbidden(text="lenscap does not answer pages from other sites.")
        offered = request.query.get("token", "").encode(errors="replace")
        if token and request.path not in public and not secrets.compare_digest(offered, token.encode()):
            raise web.HTTPForbidden(text="The token is missing or old. Use the whole address that lenscap printed.")
        return await handler(request)

    return check
