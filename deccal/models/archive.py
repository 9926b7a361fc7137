"""The model file: a zip of `model.json` and `arrays.bin`, sealed by a checksum. It holds no code."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deccal.core import limits
from deccal.core.errors import ModelFileError
from deccal.core.files import PathLike

FORMAT = 3
_SEAL = 64  # the zip's comment: SHA-256, in hex, of every byte before it
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, RuntimeError)
_DTYPES = {
    np.dtype(code).newbyteorder("<").str for code in ("?", "f2", "f4", "f8", *(k + n for k in "iu" for n in "1248"))
}


class Arrays:
    """Arrays end to end in one buffer. JSON holds each one's dtype, shape and offset."""

    def __init__(self, buffer: bytes = b"") -> None:
        self.buffer = bytearray(buffer)

    def put(self, array: NDArray[np.generic]) -> dict[str, object]:
        little = array.astype(array.dtype.newbyteorder("<"), copy=False)
        reference = {"dtype": little.dtype.str, "shape": list(array.shape), "offset": len(self.buffer)}
        self.buffer += little.tobytes()
        return reference

    def get(self, reference: Mapping[str, object], _: object = None) -> NDArray[np.generic]:
        dtype, shape, offset = (reference[key] for key in ("dtype", "shape", "offset"))
        if not (isinstance(dtype, str) and dtype in _DTYPES and isinstance(shape, list) and isinstance(offset, int)):
            raise ValueError("an array's description is malformed")
        return np.frombuffer(self.buffer, dtype, math.prod(shape), offset).reshape(shape).copy()


def packed(manifest: Mapping[str, object], arrays: Arrays, path: str) -> bytes:
    members: dict[str, bytes | bytearray] = {
        "model.json": json.dumps({"format": FORMAT, **manifest}).encode(),
        "arrays.bin": arrays.buffer,
    }
    _require_size(sum(map(len, members.values())), path)
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.comment = bytes(_SEAL)
        for name, content in members.items():
            # ZipInfo's fixed date makes the same model the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    body = zipped.getbuffer()[:-_SEAL]
    return b"".join([body, hashlib.sha256(body).hexdigest().encode()])


def read(path: PathLike) -> bytes:
    try:
        _require_size(Path(path).stat().st_size, path)
        return Path(path).read_bytes()
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error


def unpacked(content: bytes, path: str) -> tuple[dict[str, Any], Arrays]:
    if not content.startswith(b"PK"):
        raise ModelFileError(f"{path} is not a deccal model. Make one with `deccal fit` or model.save.")
    damaged = f"The model {path} is cut off or was altered after it was saved. Copy it again, or fit it again."
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "model.json" not in archive.namelist():
                raise ModelFileError(f"{path} has no model.json: it is damaged, or not a deccal model. Fit it again.")
            _require_size(sum(member.file_size for member in archive.infolist()), path)
            manifest = json.loads(_member(archive, "model.json"))
            if manifest["format"] > FORMAT:
                raise ModelFileError(
                    f"The model {path} has format version {manifest['format']}, newer than the {FORMAT} "
                    "that this deccal reads. Upgrade deccal."
                )
            if hashlib.sha256(memoryview(content)[:-_SEAL]).hexdigest().encode() != content[-_SEAL:]:
                raise ModelFileError(damaged)
            return manifest, Arrays(_member(archive, "arrays.bin"))
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(damaged) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that the zip declares, whatever its content unpacks to."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _require_size(size: int, path: PathLike) -> None:
    if size > limits.MODEL_BYTES:
        raise ModelFileError(
            f"The model {path} takes {size:,} bytes unpacked, more than the limit of {limits.MODEL_BYTES:,}. "
            "Split the values of `by` over several models."
        )
