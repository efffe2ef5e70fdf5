"""Opening files: reads that stay within the file, and writes that replace it atomically."""

import contextlib
import errno
import io
import os
import pickle
import stat
from collections.abc import Iterator
from typing import IO, Any

from surefoot import _checks, errors

Path = str | os.PathLike[str]
File = Path | IO[bytes]
_PATHS = (str, bytes, os.PathLike)


class CheckpointError(errors.ValueError, pickle.UnpicklingError):
    """A file is damaged, is no checkpoint, or asks for something that is not allowed."""

    __module__ = "surefoot.serialization"


class Refusal(Exception):
    """What is wrong with a file, worded to follow its name."""


def damaged(cause: str) -> Refusal:
    return Refusal(f"is damaged: {cause}")


def brief(text: object) -> str:
    """Text from a file, cut to a length that suits a message."""
    if not isinstance(text, str):
        return f"<{type(text).__name__}>"
    return repr(text if len(text) <= 120 else f"{text[:120]}...")


def name_of(call: str, argument: str, f: Any, method: str) -> str:
    """The path of `f`, if it has one. It must be a path, or a binary file that has `method`."""
    if isinstance(f, _PATHS):
        path = os.fsdecode(f)
        try:
            spelling = os.fsencode(path)
        except UnicodeEncodeError:
            spelling = b""
        if not spelling or b"\0" in spelling:
            raise errors.ValueError(f"{call}: {argument} must name a file, got {brief(path)}")
        return path
    if isinstance(f, io.TextIOBase) or not hasattr(f, method):
        raise _checks.wrong_type(call, argument, "a path or a file opened in binary mode", f)
    is_able = getattr(f, "readable" if method == "read" else "writable", lambda: True)
    if getattr(f, "closed", False) or not is_able():
        raise errors.ValueError(f"{call}: {argument} must be open to {method}")
    name = getattr(f, "name", "")
    return name if isinstance(name, str) else ""


class Source:
    """A file from its current position on. No read allocates more than the file holds."""

    def __init__(self, file: IO[bytes], mapped: bool = False) -> None:
        try:
            self._start = file.tell()
            file.seek(0, os.SEEK_END)
            self.size = file.tell() - self._start
            file.seek(self._start)
        except (AttributeError, OSError):
            raise Refusal("is not seekable; read it into an io.BytesIO first") from None
        self._file, self._position = file, 0
        self.mapping: memoryview | None = None
        if mapped and self.size > 0:
            import mmap

            self.mapping = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = min(max(offset + (0, self._position, self.size)[whence], 0), self.size)
        self._file.seek(self._start + self._position)
        return self._position

    def read(self, count: int = -1) -> bytes:
        left = self.size - self._position
        count = count if 0 <= count < left else left
        data = self._file.read(count)
        while len(data) < count and (more := self._file.read(count - len(data))):
            data += more
        self._position += len(data)
        return data

    def readline(self) -> bytes:
        line = self._file.readline(4096)
        self._position += len(line)
        return line

    def require(self, count: int, what: str) -> None:
        """Refuse the file unless `count` more bytes follow."""
        if count > (left := self.size - self._position):
            raise Refusal(f"is truncated or damaged: {what} needs {count} bytes, but {left} remain")


@contextlib.contextmanager
def reading(call: str, f: Any, mapped: bool = False) -> Iterator[Source]:
    """Open `f`, and name it in each refusal."""
    is_path = isinstance(f, _PATHS)
    if mapped and not is_path:
        raise _checks.wrong_type(call, "f", "a path when mmap=True", f)
    name = os.fsdecode(f) if is_path else getattr(f, "name", None)
    try:
        with open(f, "rb") if is_path else contextlib.nullcontext(f) as file:
            yield Source(file, mapped)
    except Refusal as refusal:
        shown = f"'{name}'" if isinstance(name, str) else f"the {type(f).__name__}"
        raise CheckpointError(f"{call}: {shown} {refusal}") from refusal.__cause__
    except errors.OutOfMemoryError as error:
        error.args = (f"{call}: {str(error).partition(': ')[2]}",)
        raise


class Output:
    """Counts what is written, and hides `seek`, so that every kind of file gets the same bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def write(self, data: bytes) -> int:
        done = self._file.write(data)
        while isinstance(self._file, io.RawIOBase) and done < len(data):
            done += self._file.write(data[done:])
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        getattr(self._file, "flush", lambda: None)()


@contextlib.contextmanager
def writing(call: str, f: Any) -> Iterator[Output]:
    """Write to an open file, or replace the file at a path."""
    if not isinstance(f, _PATHS):
        yield Output(f)
        return
    try:
        with replacing(f) as file:
            yield Output(file)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"{call}: {error.strerror}", os.fsdecode(f)) from None


@contextlib.contextmanager
def replacing(path: Any) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on disk."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    is_special = old is not None and not stat.S_ISREG(old.st_mode)
    if is_special or not os.path.basename(path):  # a device or a pipe; `open` refuses a folder
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(os.fsdecode(path))
    if old is not None and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), target)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    mode = 0o666 if old is None else stat.S_IMODE(old.st_mode)
    try:
        with open(temporary, "xb", opener=lambda at, flags: os.open(at, flags, mode)) as file:
            if old is not None:
                with contextlib.suppress(OSError, AttributeError):
                    os.chown(temporary, old.st_uid, old.st_gid)
                with contextlib.suppress(OSError):  # some file systems have no modes
                    os.chmod(temporary, mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    with contextlib.suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
