"""Get one file from the network, and give up soon where nobody answers.

huggingface_hub fetches the hub's files. We fetch what it cannot: files from other hosts, and one
tensor out of a model. Each of those has a checksum, which tells whether all went well.
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from unittest.mock import patch
from urllib.request import getproxies

import httpx

from tokenlab.errors import Unavailable
from tokenlab.progress import progress
from tokenlab.sources.catalog import TEMPLATES, Download, File, content, hub_address
from tokenlab.sources.connections import ADDRESS_SECONDS, http_client, is_this_machine, proxy_for

MAX_UNPINNED = 256_000_000  # bytes, for a file whose size we do not know
SILENCE_SECONDS = 10.0  # HF_HUB_DOWNLOAD_TIMEOUT changes this
RETRY_SECONDS = 15.0  # we stop trying when nothing new has come for so long
PAUSES = (0.2, 0.4, 0.8)
NO_ANSWER = (httpx.ConnectError, httpx.ProxyError, httpx.TimeoutException)
T = TypeVar("T")

# The files and hosts that have failed, so that a dead network costs one wait, not one a cell.
_failed: dict[str, Unavailable] = {}


class Absent(Unavailable):
    """The home has no such file."""


class Refused(Unavailable):
    """A login may help at once, so this failure is not remembered."""


def try_anew() -> None:
    """Forget every failure, so that the network is asked again."""
    _failed.clear()


def download_file(download: Download, file: File, target: AbstractContextManager[BinaryIO]) -> None:
    """Write the file to the target, which may refuse it."""
    url = download.address(file)
    with _client(url, download) as client, target as out:
        if download.repository:
            answer = _patiently(lambda: _ask_hub(client, "HEAD", url))
            if not download.tensor:
                return _from_hub(download, file, answer, out)
            client.headers.update(_login_of(answer))
        out.write(download.tensor.header if download.tensor else b"")
        label = f"{Path(out.name).parent.name}/{file.name}"
        with progress(None, label, total=file.size, unit="B", unit_scale=True) as bar:
            _patiently(lambda: _receive(client, url, download.span(file), file, out, bar), out.tell)


def named_templates(download: Download) -> list[File]:
    """A repository's further chat templates. A mirror that lists no folders shows none."""
    url = f"{hub_address()}/api/models/{download.repository}/tree/{download.revision}/{TEMPLATES}"
    with (
        suppress(Absent, Refused, ValueError, TypeError, KeyError),
        _client(url, download) as client,
    ):
        paths = [entry["path"] for entry in _patiently(lambda: _ask_hub(client, "GET", url)).json()]
        return [File(path) for path in paths if re.fullmatch(rf"{TEMPLATES}/[\w. -]+\.jinja", path)]
    return []


@contextmanager
def _client(url: str, download: Download) -> Iterator[httpx.Client]:
    """Explains what fails in the block. What has failed before is not tried again."""
    for variable in ("TOKENLAB_OFFLINE", "HF_HUB_OFFLINE"):
        if _is_on(variable):
            raise Unavailable(f"{variable} forbids downloads.", "Unset it.")
    _raise_if_failed(url)
    patience = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    silence = (int(patience) if patience.isdecimal() else 0) or SILENCE_SECONDS
    try:
        with http_client(url, silence) as client:
            client.headers["Accept-Encoding"] = "identity"
            client.follow_redirects = True  # httpx keeps a token from any other host
            client.event_hooks = {"request": [lambda hop: _raise_if_failed(_host(hop))]}
            yield client
    except (Unavailable, httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        explained = error if isinstance(error, Unavailable) else _explained(error, download)
        if not isinstance(explained, Refused):
            _failed[_host(error.request) if isinstance(error, NO_ANSWER) else url] = explained
        raise explained from None


def _raise_if_failed(what: str) -> None:
    if error := _failed.get(what):
        raise error.with_traceback(None)


def _host(request: httpx.Request) -> str:
    return request.url.netloc.decode()


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def _patiently(step: Callable[[], T], received: Callable[[], int] = lambda: 0) -> T:
    """Try the step again after a mishap: three times, and anew whenever more was received."""
    furthest, since = received(), time.monotonic()
    pauses = list(PAUSES)
    while True:
        try:
            return step()
        except (httpx.TransportError, httpx.HTTPStatusError) as error:
            if received() > furthest:
                furthest, since = received(), time.monotonic()
                pauses = list(PAUSES)
            pause = pauses.pop(0) if pauses else inf
            if isinstance(error, httpx.HTTPStatusError):
                pause = max(pause, _wait_asked(error.response))
            limit = ADDRESS_SECONDS if isinstance(error, NO_ANSWER) else RETRY_SECONDS
            if time.monotonic() + pause > since + limit:
                raise
            time.sleep(pause)


def _wait_asked(response: httpx.Response) -> float:
    if response.status_code not in (408, 429) and not response.is_server_error:
        return inf
    reset = re.search(r"\br=0\s*;\s*t=(\d+)", response.headers.get("ratelimit", ""))
    seconds = reset[1] if reset else response.headers.get("retry-after", "")
    return float(seconds) if seconds.isdecimal() else 0


def _ask_hub(client: httpx.Client, method: str, url: str) -> httpx.Response:
    """Ask without the user's token, and with it only if that is refused.

    The library would send it at once, and would try a dead or a busy hub for minutes.
    """
    answer = client.request(method, url)
    if answer.url.netloc != client.base_url.netloc and answer.status_code in (403, 405):
        return answer  # where large files are stored, an address may be signed for GET only
    if answer.status_code in (401, 403, 429) and (token := _token_for(client.base_url)):
        logged_in = client.request(method, url, headers={"Authorization": f"Bearer {token}"})
        if answer.status_code != 429 or logged_in.status_code != 401:  # else waiting is enough
            answer = logged_in
    return answer.raise_for_status()


def _may_see_token(url: httpx.URL) -> bool:
    return url.scheme == "https" or is_this_machine(url)


def _token_for(url: httpx.URL) -> str | None:
    from huggingface_hub import get_token

    held_back = _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") or not _may_see_token(url)
    return None if held_back else get_token()


def _login_of(answer: httpx.Response) -> dict[str, str]:
    """The header with the token, if the first request on the way to this answer had one."""
    sent = [*answer.history, answer][0].request.headers.get("Authorization")
    return {"authorization": sent} if sent else {}


def _from_hub(download: Download, file: File, answer: httpx.Response, out: BinaryIO) -> None:
    import huggingface_hub as hub

    length = answer.headers.get("content-length", "")
    if not file.sha256 and length.isdecimal() and int(length) > MAX_UNPINNED:
        cause = f"{file.name} is larger than {MAX_UNPINNED // 10**6} MB."
        raise Unavailable(cause, "Check the repository.")

    def bar(total: int | None = None, initial: int = 0, **_: Any) -> Any:
        label = f"{download.repository}/{file.name}"
        return progress(None, label, total=total, initial=initial, unit="B", unit_scale=True)

    verbosity = hub.logging.get_verbosity()
    hub.logging.set_verbosity_error()  # its remarks would end up in a lesson's output
    try:
        # A folder of its own, so that nothing is kept before we have checked it.
        with tempfile.TemporaryDirectory() as scratch, _same_way_as(answer):
            path = hub.hf_hub_download(  # type: ignore[call-overload]
                download.repository,
                file.name,
                revision=download.revision,
                endpoint=hub_address(),
                token=False,
                headers=_login_of(answer),
                cache_dir=scratch,
                local_dir=scratch,
                tqdm_class=bar,
            )
            out.writelines(content(Path(path)))
    except Exception as error:  # they come from several libraries, which change with its version
        if isinstance(error, OSError) and error.errno:  # the disk's, and not the network's
            raise
        cause = f"{file.name} did not arrive whole ({type(error.__cause__ or error).__name__})."
        raise Unavailable(cause, "Check the connection, and any mirror in HF_ENDPOINT.") from None
    finally:
        hub.logging.set_verbosity(verbosity)


@contextmanager
def _same_way_as(answer: httpx.Response) -> Iterator[None]:
    """Shows the library the proxy that we took. It fails on socks://, and proxies this machine."""
    from huggingface_hub import close_session

    if not getproxies():
        yield
        return
    ways = {hop.url.host: proxy_for(hop.url) for hop in [*answer.history, answer]}
    proxy = next(filter(None, ways.values()), "")
    direct = ",".join(host for host in ways if not ways[host]) if proxy else "*"
    settings = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": direct}
    close_session()  # a session reads them when it opens
    try:
        with patch.dict(os.environ, settings):
            yield
    finally:
        close_session()


def _receive(
    client: httpx.Client, url: str, span: range, file: File, out: BinaryIO, bar: Any
) -> None:
    """Ask for the bytes of the span that are still missing."""
    first = span.stop - (file.size - out.tell())
    part = {"Range": f"bytes={first}-{span[-1]}"} if first else {}
    with client.stream("GET", url, headers=part) as response:
        # A server may ignore the range and send everything, so we cut here too.
        position = first if response.raise_for_status().status_code == 206 else 0
        for block in response.iter_bytes():
            bar.update(out.write(block[max(0, first - position) : span.stop - position]))
            position += len(block)
            if position >= span.stop:
                break


def _explained(error: Exception, download: Download) -> Unavailable:
    """The cause, and what to do. httpx's own words are left out where they may hold a secret."""
    if isinstance(error, httpx.HTTPStatusError):
        return _refusal(error.response, download.repository)
    mirror = " or set HF_ENDPOINT to a mirror" if download.repository else ""
    advice = f"Check the connection{mirror}."
    if isinstance(error, NO_ANSWER):
        way = " through the proxy" if proxy_for(error.request.url) else ""
        if _is_distrust(error):
            cause = f"{_host(error.request)} has an untrusted certificate{way} ({error})."
            return Unavailable(cause, "Set SSL_CERT_FILE.")
        return Unavailable(f"{_host(error.request)} cannot be reached{way} ({error}).", advice)
    if isinstance(error, httpx.RequestError) and not isinstance(error, httpx.LocalProtocolError):
        is_endless = isinstance(error, httpx.TooManyRedirects)
        what = "redirects without end" if is_endless else "was cut off"
        return Unavailable(f"the transfer from {error.request.url.host} {what}.", advice)
    return Refused("the address (HF_ENDPOINT) or the hub token is malformed.", "Correct it.")


def _is_distrust(error: BaseException | None) -> bool:
    """Whether a certificate was refused. The words cannot tell: Windows translates them."""
    while error and not hasattr(error, "verify_code"):
        error = error.__context__
    return error is not None


def _refusal(response: httpx.Response, repository: str) -> Unavailable:
    status, code = response.status_code, response.headers.get("x-error-code")
    answer = f"{response.url.host} answered with HTTP status {status}"
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    if not _may_see_token(response.url):
        log_in = "begin HF_ENDPOINT with https://, since no token is sent over plain HTTP"
    if code == "GatedRepo":
        page = f"https://huggingface.co/{repository}"
        return Refused(f"{repository} is gated.", f"Ask for access at {page}, and {log_in}.")
    if code == "RepoNotFound":
        cause = f"the hub has no public repository {repository}."
        return Refused(cause, f"Check its name, or {log_in}.")
    if status == 404:
        return Absent(f"{answer} for {response.url.path.rpartition('/')[2]}.", "Check the address.")
    if status == 401 and repository:
        why = "Your token may have expired" if _login_of(response) else "It wants a token"
        return Refused(f"{answer}. {why}.", f"To get in, {log_in}.")
    if response.is_client_error and status not in (408, 429):
        return Refused(f"{answer}.", "Check whether a firewall, a mirror or a token forbids it.")
    seconds = _wait_asked(response)
    wait = f"Wait {seconds:.0f} seconds" if 0 < seconds < inf else "Wait a while"
    if status == 429 and repository and not _login_of(response):  # a class shares one address
        return Unavailable(f"{answer}: too many requests.", f"{wait}, or {log_in}.")
    return Unavailable(f"{answer}.", f"{wait}.")
