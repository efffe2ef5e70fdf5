"""Downloading weights into the cache that PyTorch uses. Code is never fetched."""

import os
import re
import sys
from typing import Any
from urllib.parse import urlparse as urlparse  # libraries import it from here

from surefoot import _checks, _download, errors, serialization

__all__ = ["download_url_to_file", "get_dir", "load_state_dict_from_url", "set_dir"]

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # as in resnet18-f37072fd.pth
_Path = str | os.PathLike[str]
_chosen_dir: str | None = None


def _path(call: str, name: str, value: Any) -> str:
    return os.path.expanduser(_checks.path(call, name, value))


def get_dir() -> str:
    """The cache: what `set_dir` chose, else `$TORCH_HOME/hub`, else `~/.cache/torch/hub`."""
    cache = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    home = os.path.expanduser(os.environ.get("TORCH_HOME") or cache)
    return _chosen_dir or os.path.join(home, "hub")


def set_dir(d: _Path) -> None:
    """Choose the cache's folder."""
    global _chosen_dir
    _chosen_dir = _path("hub.set_dir", "d", d)


def _fetch(call: str, url: str, path: str, hash_prefix: str, progress: bool) -> None:
    if _checks.flag(call, "progress", progress):
        print(f"Downloading {url} to {path}", file=sys.stderr)
    _download.fetch(call, [url], path, "sha256", hash_prefix)


def download_url_to_file(
    url: str, dst: _Path, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Replace `dst` with the whole file at `url`, whose SHA-256 must start with `hash_prefix`.

    The file may have up to 4 GiB. `progress` announces it on standard error.
    """
    call = "hub.download_url_to_file"
    prefix = "" if hash_prefix is None else _checks.instance(call, "hash_prefix", hash_prefix, str)
    _fetch(call, _checks.instance(call, "url", url, str), _path(call, "dst", dst), prefix, progress)


def load_state_dict_from_url(
    url: str,
    model_dir: _Path | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """`load` the file from `model_dir`, downloading it if it is not there.

    With `check_hash`, its name must end in the start of its SHA-256, as in `name-f37072fd.pth`.
    """
    call = "hub.load_state_dict_from_url"
    name = os.path.basename(urlparse(_checks.instance(call, "url", url, str)).path)
    name = name if file_name is None else _path(call, "file_name", file_name)
    if name in ("", ".", ".."):
        raise errors.ValueError(f"{call}: url must end in a file's name, got {url!r}")
    default = os.path.join(get_dir(), "checkpoints")
    path = os.path.join(default if model_dir is None else _path(call, "model_dir", model_dir), name)
    if not os.path.isfile(path):
        found = HASH_REGEX.search(name)
        prefix = found[1] if found and _checks.flag(call, "check_hash", check_hash) else ""
        if check_hash and not prefix:
            raise errors.ValueError(f"{call}: check_hash needs a hash in the name, got {name!r}")
        _fetch(call, url, path, prefix, progress)
    return serialization.load(path, map_location=map_location, weights_only=weights_only)
