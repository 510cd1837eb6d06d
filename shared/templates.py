"""The one stored and sent form of every algorithm's templates."""

from collections.abc import Iterable
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from doorward.shared.algorithm import Algorithm, T


def pack_template(template: Iterable[NDArray[Any]]) -> bytes:
    """A msgpack list of `[dtype, shape, bytes]`, one for each array."""
    return bytes(msgpack.packb([(array.dtype.str, array.shape, array.tobytes()) for array in template]))


def unpack_arrays(packed: bytes) -> list[NDArray[Any]]:
    # Copied, so that arrays are writable like fresh ones: numba compiles anew for read-only arrays.
    return [
        np.frombuffer(data, dtype).reshape(shape).copy() for dtype, shape, data in msgpack.unpackb(packed)
    ]


def unpack_template(algorithm: Algorithm[Any, T], packed: bytes) -> T:
    return algorithm.template_type(*unpack_arrays(packed))
