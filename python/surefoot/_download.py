"""Fetching a file whole, and checking its digest."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

from surefoot import errors
from surefoot.serialization._files import replacing

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 1 << 32


class DownloadError(errors.Error, OSError):
    """A file could not be fetched, or what arrived was not that file."""


def _hasher(algorithm: str) -> Any:
    return hashlib.new(algorithm, usedforsecurity=False)


def matches(path: str, algorithm: str, prefix: str) -> bool:
    """Whether the file exists and its digest starts with `prefix`."""
    if not os.path.isfile(path):
        return False
    digest = _hasher(algorithm)
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return bool(digest.hexdigest().startswith(prefix))


def fetch(call: str, urls: Sequence[str], path: str, algorithm: str, prefix: str) -> None:
    """Make `path` the file from the first of `urls` whose digest starts with `prefix`."""
    import http.client
    import urllib.request

    if prefix and matches(path, algorithm, prefix):
        return
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    causes = []
    for url in urls:
        digest = _hasher(algorithm)
        try:
            with (
                urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
                replacing(path) as file,
            ):
                while chunk := response.read(1 << 20):
                    digest.update(chunk)
                    file.write(chunk)
                    if file.tell() > _MAX_BYTES:
                        raise ValueError(f"it is larger than {_MAX_BYTES} bytes")
                if missing := getattr(response, "length", None):
                    raise ValueError(f"the connection closed {missing} bytes before its end")
                if not digest.hexdigest().startswith(prefix):
                    raise ValueError(f"its {algorithm} must be {prefix}, got {digest.hexdigest()}")
            return
        except (OSError, ValueError, http.client.HTTPException) as error:
            getattr(error, "close", lambda: None)()  # an HTTP error holds its connection
            causes.append(f"{url} ({error})")
    raise DownloadError(
        f"{call}: could not download {' or '.join(causes)}. Check the connection, or put the file "
        f"at '{path}' yourself"
    )
