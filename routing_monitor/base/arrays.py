"""Named arrays in `.npz` files: the same bytes for the same arrays, and safe to open when untrusted."""

import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from routing_monitor.base.errors import InputError
from routing_monitor.base.files import replacing

Array: TypeAlias = NDArray[Any]

DAMAGED_ZIP = (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
MAX_UNPACKED_BYTES = 2**31
"""The most that one file may hold once unpacked."""


def save_arrays(path: Path, arrays: Mapping[str, Array], *, compress: bool = True) -> None:
    # np.savez stamps each member with the system that wrote it, which would change the digest.
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name in sorted(arrays):
            member = zipfile.ZipInfo(f"{name}.npy")
            member.create_system = 3
            content = io.BytesIO()
            np.lib.format.write_array(content, np.asarray(arrays[name], order="C"), (1, 0), False)
            archive.writestr(member, content.getbuffer(), method, compresslevel=1)


def parse_array(content: bytes) -> Array:
    """Read one `.npy`, read-only, without believing its header about how much memory to take."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufU":
        raise ValueError(f"arrays of {dtype} are not read")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"a header claims the shape {shape}, which its data does not fill")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C")


def load_arrays(path: Path) -> dict[str, Array]:
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
            return {m.filename.removesuffix(".npy"): parse_array(archive.read(m)) for m in members}
    except (*DAMAGED_ZIP, OSError, SyntaxError, TypeError, TokenError) as error:
        raise InputError(f"{path.name} is not a readable file of arrays: {error}.") from error
