"""What the hand-written vector loops share: LLVM snippets, prefetching and aligned memory."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64  # bytes

_INT = ir.IntType(32)


def aligned_zeros(shape: tuple[int, ...], dtype: Any, alignment: int = CACHE_LINE) -> np.ndarray:
    size = int(np.prod(shape))
    spare = np.zeros(size + alignment, dtype)
    return spare[-spare.ctypes.data % alignment // spare.itemsize :][:size].reshape(shape)


def address(context: Any, builder: Any, kind: Any, array: Any, at: Any, of: Any = None) -> Any:
    """A pointer to `array.flat[at]`: to that entry, or to a value of the LLVM type `of`."""
    entry = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return entry if of is None else builder.bitcast(entry, of.as_pointer())


def repeated(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, count)(None))


def _prefetcher(locality: int) -> Any:
    @intrinsic
    def fetch(_: Any, array: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            place = address(context, builder, array, values[0], values[1], ir.IntType(8))
            kind = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [place, _INT(0), _INT(locality), _INT(1)])  # to read, as data

        return types.void(array, types.int64), emit

    return fetch


# Each starts to load `array.flat[at]`, which need not exist.
prefetch = _prefetcher(3)  # into every cache
request = _prefetcher(2)  # as far as the second level
