"""PyTorch's zip format: `data.pkl` holds the objects, and `data/<key>` each storage's bytes."""

import contextlib
import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from surefoot import _types
from surefoot._tensor import Tensor
from surefoot.serialization import _memory
from surefoot.serialization._files import Output, Refusal, Source, brief, damaged
from surefoot.serialization._loader import Loader

MAGIC = b"PK\x03\x04"
_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the magic, and the lengths of the name and the extras
_ZIP64_EXTRA = 20
# Compressed members may expand to the larger of a size and a multiple of the file's size.
_EXPANDED_BYTES, _EXPANDED_PICKLE_BYTES, _EXPANSION = 64 << 20, 1 << 20, 32


def write(output: Output, pickled: bytes, storages: dict[str, Tensor]) -> None:
    with zipfile.ZipFile(cast(IO[bytes], output), "w") as archive:

        def member(name: str, size: int) -> IO[bytes]:
            info = zipfile.ZipInfo(f"archive/{name}")
            is_large = size >= zipfile.ZIP64_LIMIT
            header = _LOCAL_HEADER.size + len(info.filename) + 4 + _ZIP64_EXTRA * is_large
            padding = -(output.tell() + header) % _ALIGNMENT  # so that the data can be mapped
            info.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            return archive.open(info, "w", force_zip64=is_large)

        for name, data in ("data.pkl", pickled), ("byteorder", b"little"), ("version", b"3\n"):
            with member(name, len(data)) as file:
                file.write(data)
        for key, elements in storages.items():
            with member(f"data/{key}", elements.nbytes) as file:
                _memory.write(elements, file.write)


class _Archive:
    """The members of a zip file, none of which claims more than the file can hold."""

    def __init__(self, source: Source) -> None:
        self._source = source
        try:
            members = zipfile.ZipFile(cast(IO[bytes], source)).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
            raise Refusal("is truncated or damaged: its zip directory cannot be read") from error
        roots = [each.filename for each in members if each.filename.partition("/")[2] == "data.pkl"]
        if len(roots) != 1:
            held = f", starting with {brief(members[0].filename)}" if members else ""
            raise Refusal(
                f"is not a checkpoint: it is a zip archive of {len(members)} files{held}, and "
                "needs exactly one <folder>/data.pkl"
            )
        root = roots[0].removesuffix("data.pkl")
        members = [each for each in members if each.filename.startswith(root)]
        self._members = {each.filename.removeprefix(root): each for each in members}
        if len(self._members) != len(members):
            raise damaged("two of its members have the same name")
        if sum(each.compress_size for each in members) > source.size:
            raise damaged("its members claim more bytes than the file has")
        self._limit("members", sum(each.file_size for each in members), _EXPANDED_BYTES)
        self._limit("pickle", self._members["data.pkl"].file_size, _EXPANDED_PICKLE_BYTES)

    def _limit(self, what: str, size: int, allowed: int) -> None:
        if size > (allowed := max(allowed, _EXPANSION * self._source.size)):
            raise Refusal(
                f"is compressed too far: its {what} would expand to {size} bytes, and the limit "
                f"for a file of its size is {allowed}"
            )

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def _seek(self, name: str) -> zipfile.ZipInfo:
        if (info := self._members.get(name)) is None:
            raise damaged(f"it lacks the member {brief(name)}")
        if info.flag_bits & 1 or info.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise Refusal(f"has a member, {brief(name)}, that is encrypted or not deflated")
        self._source.seek(info.header_offset)
        header = self._source.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
        magic, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        if magic != MAGIC or (not info.compress_type and info.compress_size != info.file_size):
            raise damaged(f"the header of the member {brief(name)} is wrong")
        self._source.seek(name_length + extra_length, io.SEEK_CUR)
        self._source.require(info.compress_size, f"the member {brief(name)}")
        return info

    @contextlib.contextmanager
    def _open(self, info: zipfile.ZipInfo) -> Iterator[Callable[[int], bytes]]:
        """A function that reads the member at hand, whose checksum is tested at the end."""
        inflater = zlib.decompressobj(-zlib.MAX_WBITS) if info.compress_type else None
        checksum, left = 0, info.compress_size

        def inflate(inflater: Any, count: int) -> bytes:
            nonlocal left
            data = bytearray()
            while len(data) < count and not inflater.eof:
                if not (packed := inflater.unconsumed_tail):
                    packed = self._source.read(min(left, 1 << 18))
                    left -= len(packed)
                data += (more := inflater.decompress(packed, count - len(data)))
                if not packed and not more:
                    break
            return bytes(data)

        def get(count: int) -> bytes:
            nonlocal checksum
            data = inflate(inflater, count) if inflater else self._source.read(count)
            if len(data) != count:
                raise damaged(f"the member {brief(info.filename)} is shorter than it claims")
            checksum = zlib.crc32(data, checksum)
            return data

        try:
            yield get
        except zlib.error as error:
            raise damaged(f"the member {brief(info.filename)} cannot be decompressed") from error
        if info.CRC not in (0, checksum):  # PyTorch can be told to write no checksums
            raise damaged(f"the member {brief(info.filename)} fails its checksum")

    def read(self, name: str) -> bytes:
        with self._open(info := self._seek(name)) as get:
            return get(info.file_size)

    def vector(self, key: str, count: int, dtype: _types.dtype, big_endian: bool) -> Tensor:
        info = self._seek(f"data/{key}")
        if info.file_size != count * dtype.itemsize:
            raise damaged(
                f"storage {brief(key)} needs {count * dtype.itemsize} bytes for {count} "
                f"{dtype._name} elements, but has {info.file_size}"
            )
        is_plain = not info.compress_type and not big_endian
        if is_plain and (vector := _memory.mapped(self._source, count, dtype)) is not None:
            return vector
        with self._open(info) as get:
            return _memory.fill(_memory.allocate(count, dtype), get, big_endian)


def read(source: Source, loader: Loader) -> Any:
    archive = _Archive(source)
    if "constants.pkl" in archive:
        raise Refusal("is a TorchScript program, which Surefoot cannot run; save its state_dict()")
    order = archive.read("byteorder") if "byteorder" in archive else b"little"
    if order not in (b"little", b"big"):
        raise damaged(f"its byte order must be little or big, got {order[:16]!r}")
    loader.big_endian = order == b"big"
    return loader.unpickle(
        io.BytesIO(pickled := archive.read("data.pkl")),
        len(pickled),
        lambda key, count, dtype: archive.vector(key, count, dtype, loader.big_endian),
    )
