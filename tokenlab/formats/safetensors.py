"""The safetensors format: eight bytes of length, a JSON header of that length, then raw numbers."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.files import explaining
from tokenlab.formats.text import in_place_of_file

MAX_HEADER = 100_000_000  # the format's own limit
STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}  # NumPy has no bfloat16
BLOCK = 1 << 20  # numbers converted at a time, so that no tensor is in memory twice


def read_tensors(path: str | os.PathLike[str], mapped: bool = False) -> dict[str, np.ndarray]:
    """Every tensor of the file, as float32. A mapped one is in memory once for all kernels."""
    with _opened(path) as (file, start, header):
        return {name: _tensor(file, start, entry, mapped) for name, entry in header.items()}


class StoredTable:
    """A file's one table. It stays on disk, and `table[ids]` or `table[a:b]` reads those rows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened(path) as (_, _, header):
            if [len(entry["shape"]) for entry in header.values()] != [2]:
                raise ValueError("it does not hold exactly one table")
        (entry,) = header.values()
        self.shape: tuple[int, int] = tuple(entry["shape"])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | list[int]) -> np.ndarray:
        if isinstance(rows, list):
            return np.concatenate([self[row : row + 1] for row in rows])
        first, end, _ = rows.indices(len(self))
        with _opened(self.path) as (file, start, header):
            (entry,) = header.values()
            start += first * self.shape[1] * np.dtype(STORED_AS[entry["dtype"]]).itemsize
            return _tensor(file, start, entry | {"shape": [end - first, self.shape[1]]}, False)

    @cached_property
    def whole(self) -> np.ndarray:
        (table,) = read_tensors(self.path, mapped=True).values()
        return table


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, int, dict[str, Any]]]:
    """The file, the place where its numbers start, and its checked header."""
    try:
        with explaining(path), Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            header = _header(file, size)
            _check_layout(header, size - file.tell())
            yield file, file.tell(), header
    except ValueError as error:
        raise TokenlabError(
            f"Cannot read {path} as safetensors: {error}. "
            "Download a whole file of F32, F16 or BF16 tensors."
        ) from error


def _header(file: BinaryIO, size: int) -> dict[str, Any]:
    if found := in_place_of_file(file.read(500)):
        raise ValueError(f"it is {found}")
    file.seek(0)
    first = file.read(8)
    if len(first) < 8:
        raise ValueError("it is cut off" if first else "it is empty")
    length = int.from_bytes(first, "little")
    if length > min(MAX_HEADER, size - 8):
        raise ValueError(f"it claims a header of {length:,} bytes, and has {size:,} in all")
    try:
        header = json.loads(file.read(length))
        return {name: entry for name, entry in header.items() if name != "__metadata__"}
    except (ValueError, AttributeError, RecursionError):
        raise ValueError("its header is not a JSON object") from None


def _check_layout(header: dict[str, Any], room: int) -> None:
    """Refuse a header that promises more than the file holds, before any memory is taken."""
    claimed = 0
    for name, entry in header.items():
        match entry:
            case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [begin, end]} if all(
                type(number) is int and number >= 0 for number in [*shape, begin, end]
            ):
                if dtype not in STORED_AS:
                    raise ValueError(f"tensor {name!r} has type {dtype!r}")
                if math.prod(shape) * np.dtype(STORED_AS[dtype]).itemsize != end - begin:
                    raise ValueError(f"the shape of tensor {name!r} does not fit its size")
                claimed += end - begin
                if max(end, claimed) > room:
                    raise ValueError(f"it is cut off before the end of tensor {name!r}")
            case _:
                raise ValueError(f"its header does not describe tensor {name!r}")


def _tensor(file: BinaryIO, start: int, entry: dict[str, Any], mapped: bool) -> np.ndarray:
    stored = np.dtype(STORED_AS[entry["dtype"]])
    start += entry["data_offsets"][0]
    if mapped and stored == np.float32:
        with suppress(OSError):  # some network drives cannot map a file
            return np.asarray(np.memmap(file, stored, "r", start, tuple(entry["shape"])))
    numbers = np.empty(math.prod(entry["shape"]), np.float32)
    file.seek(start)
    for at in range(0, len(numbers), BLOCK):
        part = numbers[at : at + BLOCK]
        block = np.frombuffer(file.read(len(part) * stored.itemsize), stored)
        if entry["dtype"] == "BF16":  # the upper half of a float32
            block = (block.astype(np.uint32) << 16).view(np.float32)
        part[:] = block
    numbers.flags.writeable = not mapped
    return numbers.reshape(entry["shape"])


def write_tensors(file: BinaryIO, tensors: Mapping[str, np.ndarray]) -> None:
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    file.write(header_for(shapes, {"__metadata__": {"format": "pt"}}))
    for tensor in tensors.values():
        file.write(tensor.astype("<f4").tobytes())


def header_for(shapes: Mapping[str, Sequence[int]], more: Mapping[str, Any] | None = None) -> bytes:
    """What stands before float32 tensors of these shapes."""
    entries, start = dict(more or {}), 0
    for name, shape in shapes.items():
        end = start + bytes_for(shape)
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
        start = end
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)  # so that the numbers start on a multiple of eight
    return len(header).to_bytes(8, "little") + header


def bytes_for(shape: Sequence[int]) -> int:
    return 4 * math.prod(shape)
