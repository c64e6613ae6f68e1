"""Bodies with a Content-Encoding."""

import io
import zlib
from collections.abc import Mapping
from typing import IO

from app.errors import InvalidRequestError, TooLargeError
from ptarl_core.tables import peek

_BLOCK = 2**16


def is_encoded(headers: Mapping[str, str], file: IO[bytes]) -> bool:
    encoding = headers.get("content-encoding", "").strip().lower()
    # A proxy may unpack a body and leave its header.
    return encoding == "deflate" or (
        encoding in ("gzip", "x-gzip") and peek(file, 2) == b"\x1f\x8b"
    )


def inflate(file: IO[bytes], max_bytes: int, limit_name: str) -> bytes:
    if len(data := inflate_start(file, max_bytes + 1)) > max_bytes:
        raise TooLargeError(
            f"Unpacked, the body is over the limit of {max_bytes} bytes ({limit_name}). Send less."
        )
    return data


def inflate_start(file: IO[bytes], size: int) -> bytes:
    """Its first `size` bytes, or all if it has fewer."""
    file.seek(0)
    unpacked, inflater = io.BytesIO(), None
    try:
        while packed := file.read(_BLOCK):
            while packed:
                if inflater is None or inflater.eof:  # gzip may have several members
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header
                unpacked.write(inflater.decompress(packed, size - unpacked.tell()))
                if unpacked.tell() == size:
                    return unpacked.getvalue()
                packed = inflater.unused_data.lstrip(b"\0")
    except zlib.error:
        inflater = None
    if inflater is None or not inflater.eof:
        raise InvalidRequestError(
            "The body is cut short, or is not what its Content-Encoding says. Send it again."
        )
    return unpacked.getvalue()
