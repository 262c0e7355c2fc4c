"""Ollama's server: read its address, ask it, and say what to do when that fails."""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import httpx

from tokenlab import browser
from tokenlab.chat.tools import plain
from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.sources.connections import http_client

# Whatever stands before the last @ may be a password, and whatever follows a ? may be a key.
_ADDRESS = re.compile(r"(\s*[\"']?\w+://)?(.*@)?([^?#]*)(.*)", re.DOTALL)


class Address(NamedTuple):
    """An address as it was typed, right or wrong, in four parts. Any of them may be empty."""

    scheme: str  # http://
    login: str  # name:password@
    place: str  # host:port/path
    query: str  # ?key=value

    @classmethod
    def of(cls, text: str) -> "Address":
        found = _ADDRESS.fullmatch(text)
        assert found  # every text matches
        return cls(*found.groups(default=""))

    def hidden(self) -> "Address":
        """With stars for what may be secret: notebooks are handed in, and shown on projectors."""
        return self._replace(login=self.login and "***@", query=self.query and "?***")


def server_url(host: str) -> httpx.URL:
    """Read an address as Ollama reads OLLAMA_HOST: host, host:port, :port or a URL."""
    address = Address.of(str(host).strip().strip("\"'"))
    cause = f"{''.join(address.hidden())!r:.200} is not an address."
    if re.search("[/?#]", address.login):  # a part of the password would be taken for the host
        cause += " Before the @, / must be written as %2F, ? as %3F and # as %23."
        raise TokenlabError(cause, "Correct host= or OLLAMA_HOST.", setting="host")
    place, _, path = address.place.partition("/")
    if place.count(":") > 1 and "[" not in place:
        place = f"[{place}]"  # a bare IPv6 address
    if not place or place.startswith(":"):
        place = f"127.0.0.1{place}"
    port = place.rpartition("]")[2].partition(":")[2]
    if not address.scheme and not port:
        place = f"{place.removesuffix(':')}:11434"
    try:
        url = httpx.URL(f"{address.scheme or 'http://'}{address.login}{place}/{path}")
        if url.scheme not in ("http", "https") or not 0 <= (url.port or 0) < 65536 or address.query:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        advice = "Set host= or OLLAMA_HOST to host, host:port or a URL with no ? in it."
        raise TokenlabError(cause, advice, setting="host") from None
    # A server listens on "every address"; a client has to pick one.
    return url.copy_with(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.host, url.host))


def shown(url: httpx.URL) -> str:
    """The address with no name and no password."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"


def not_ollama(url: httpx.URL, sign: str) -> Unavailable:
    return Unavailable(
        f"The server at {shown(url)} does not answer as Ollama does ({sign}).",
        "Check OLLAMA_HOST, and start Ollama with `ollama serve`.",
        setting="host",
    )


def answers(
    url: httpx.URL, path: str, body: dict[str, Any] | None, timeout: float
) -> Generator[dict[str, Any], None, None]:
    """Each line of the server's answer, as it arrives."""
    try:
        content = None if body is None else json.dumps(body, allow_nan=False, default=plain)
    except (TypeError, ValueError) as error:
        raise TokenlabError(f"Ollama takes plain JSON, and this request is not: {error}.") from None
    method = "POST" if content else "GET"
    headers = {"Content-Type": "application/json"}
    try:
        with (
            http_client(url, timeout) as client,
            client.stream(method, path, content=content, headers=headers) as response,
        ):
            if "json" not in response.headers.get("Content-Type", ""):
                raise not_ollama(url, f"status {response.status_code}, and no JSON")
            for line in _lines(response.iter_bytes()):
                yield _checked(line, response.status_code, url, (body or {}).get("model"))
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        if browser.SITE:
            raise Unavailable(
                f"This page cannot reach an Ollama at {shown(url)}.", reach_from_a_page()
            ) from None
        raise Unavailable(
            f"No Ollama answers at {shown(url)}.",
            "Install it from ollama.com and start it with `ollama serve`, or set OLLAMA_HOST to "
            f"where it runs. The connection gave: {error}",
            setting="host",
        ) from None
    except httpx.TimeoutException:
        raise Unavailable(
            f"Ollama at {shown(url)} timed out: it sent nothing for {timeout:g} s.",
            "A large model is slow to load, so try again, or raise timeout=.",
            setting="timeout",
        ) from None
    except httpx.HTTPError:
        raise cut_off(url) from None


def reach_from_a_page() -> str:
    return (
        "A page in a browser cannot start Ollama or read its files. It can ask an Ollama on your "
        f"computer, if you start that with OLLAMA_ORIGINS set to {browser.origin()} and your "
        "browser allows it. The reply then appears all at once."
    )


def cut_off(url: httpx.URL) -> Unavailable:
    return Unavailable(
        f"The answer from {shown(url)} was cut off before its end.",
        "Check that `ollama serve` is still running there, and ask again.",
    )


def _checked(line: bytes, status: int, url: httpx.URL, model: str | None) -> dict[str, Any]:
    try:
        answer = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        if status == 200 and line.startswith(b'{"') and not line.endswith(b"\n"):
            raise cut_off(url) from None
        raise not_ollama(url, f"status {status}, and a line that is not JSON") from None
    # Once a stream has begun its status is 200, so an error can only come as one more line.
    if isinstance(answer, dict) and isinstance(answer.get("error"), str):
        reason = " ".join(answer["error"].split())[:300]
        if status == 404 and "model" in reason:
            raise Unavailable(
                f"Ollama has no model {model!r:.200}.", f"Get it with `ollama pull {model!s:.200}`."
            )
        if status == 200:
            raise TokenlabError(f"Ollama failed in mid-reply: {reason}.", "See its log; ask again.")
        if status != 404:
            raise TokenlabError(f"Ollama refused the request (status {status}): {reason}.")
    if status != 200 or not isinstance(answer, dict):
        raise not_ollama(url, f"status {status}, and JSON of another kind")
    return answer


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only \\n ends a line. httpx's iter_lines also cuts at U+0085, which a reply can hold."""
    line = bytearray()
    for chunk in chunks:
        for piece in chunk.splitlines(keepends=True):
            line += piece
            if piece.endswith(b"\n"):
                if line.strip():
                    yield bytes(line)
                line.clear()
    if line.strip():
        yield bytes(line)
