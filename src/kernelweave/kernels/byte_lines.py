"""Sum minima of bytes across many columns at once: the inner loop of the proximity kernels.

Numba widens byte arithmetic to 64 bits, so the few vector operations needed are spelled out in
LLVM's portable vector types.
"""

# Numba itself supplies the first argument of an intrinsic.
# mypy: disable-error-code="call-arg, var-annotated"

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

TILE = 256  # columns whose lines are stored together
GROUP = 4  # lines that are added as bytes; their weights must sum to at most 255
_LANES = 64
_AHEAD = 4 * GROUP  # lines are fetched this long before they are needed
_BATCH = 256 * GROUP  # lines that 16-bit sums can hold

_BYTES = ir.VectorType(ir.IntType(8), _LANES)
_SHORTS = ir.VectorType(ir.IntType(16), _LANES // 2)
_INTS = ir.VectorType(ir.IntType(32), _LANES)


def empty_lines(n_tiles: int, n_lines: int) -> np.ndarray:
    """Zero bytes of shape (n_tiles, n_lines, TILE)."""
    return _aligned_zeros(n_tiles * n_lines * TILE).reshape(n_tiles, n_lines, TILE)


def add_lines(
    table: np.ndarray,
    first_tile: int,
    offsets: np.ndarray,
    lines: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add max(0, min(weight, line) - floors[k]) to `totals[row, k]`, for each line of each row.

    A row owns `offsets[row]:offsets[row + 1]`: whole groups, each led by its largest weight.
    `floors` rises from zero.
    """
    sums = _aligned_zeros(len(floors) * TILE * 2).view(np.uint16)
    _add_lines(table, first_tile, offsets, lines, weights, floors, sums, totals)


def _aligned_zeros(size: int) -> np.ndarray:
    spare = np.zeros(size + _LANES, np.uint8)
    return spare[-spare.ctypes.data % _LANES :][:size]


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("byte_vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTES)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _with_scalar(builder: Any, operation: str, vector: Any, byte: Any) -> Any:
    single = builder.insert_element(_BYTES(None), byte, ir.IntType(32)(0))
    repeated = builder.shuffle_vector(single, single, _INTS(None))
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_BYTES, [_BYTES] * 2), f"llvm.{operation}.v{_LANES}i8"
    )
    return builder.call(function, [vector, repeated])


@intrinsic
def _load_capped(_: Any, array: Any, at: Any, cap: Any) -> Any:
    """min(array.flat[at : at + _LANES], cap)"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], _BYTES)
        return _with_scalar(builder, "umin", builder.load(address, align=1), values[2])

    return _Vector()(array, types.int64, types.uint8), emit


@intrinsic
def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])

    return types.void(array, types.int64), emit


@intrinsic
def _above(_: Any, vector: Any, floor: Any) -> Any:
    """max(0, vector - floor)"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _with_scalar(builder, "usub.sat", *values)

    return vector(vector, types.uint8), emit


@intrinsic
def _accumulate(_: Any, sums: Any, at: Any, group: Any) -> Any:
    """Add a tuple of vectors to `sums[at : at + _LANES]`, without unpacking the bytes.

    The first half gains (even byte + 256 * odd byte) modulo 2^16, the second half the odd bytes.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        total = builder.bitcast(
            reduce(builder.add, cgutils.unpack_tuple(builder, values[2])), _SHORTS
        )
        odd = builder.lshr(total, _SHORTS([8] * _SHORTS.count))
        address = _address(context, builder, sums, values[0], values[1], _SHORTS)
        for half, gain in enumerate((total, odd)):
            place = builder.gep(address, [ir.IntType(32)(half)])
            builder.store(builder.add(builder.load(place, align=2), gain), place, align=2)

    return types.void(sums, types.int64, group), emit


@intrinsic
def _drain(_: Any, sums: Any, at: Any, totals: Any, to: Any) -> Any:
    """Move what `_accumulate` gathered into `totals.flat[to : to + _LANES]`, in column order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source = _address(context, builder, sums, values[0], values[1], _SHORTS)
        halves = [builder.gep(source, [ir.IntType(32)(half)]) for half in range(2)]
        mixed, odd = (builder.load(half, align=2) for half in halves)
        even = builder.sub(mixed, builder.shl(odd, _SHORTS([8] * _SHORTS.count)))
        order = _INTS([lane // 2 + lane % 2 * _SHORTS.count for lane in range(_LANES)])
        gain = builder.zext(builder.shuffle_vector(even, odd, order), _INTS)
        target = _address(context, builder, totals, values[2], values[3], _INTS)
        builder.store(builder.add(builder.load(target, align=4), gain), target, align=4)
        for half in halves:
            builder.store(_SHORTS(None), half, align=2)

    return types.void(sums, types.int64, totals, types.int64), emit


@njit(cache=True, nogil=True)
def _add_lines(
    table: np.ndarray,
    first_tile: int,
    offsets: np.ndarray,
    lines: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    for tile in range(first_tile, len(table)):
        base = tile * table.shape[1] * TILE
        for row in range(len(totals)):
            for start in range(offsets[row], offsets[row + 1], _BATCH):
                stop = start + _BATCH if start + _BATCH < offsets[row + 1] else offsets[row + 1]
                n_kernels = len(floors)
                for group in range(start // GROUP, stop // GROUP):
                    i = np.uint64(group * GROUP)
                    j, k, m = i + np.uint64(1), i + np.uint64(2), i + np.uint64(3)
                    at0, at1 = base + lines[i] * TILE, base + lines[j] * TILE
                    at2, at3 = base + lines[k] * TILE, base + lines[m] * TILE
                    w0, w1, w2, w3 = weights[i], weights[j], weights[k], weights[m]
                    if group * GROUP + _AHEAD < offsets[-1]:
                        for step in range(GROUP):
                            later = base + lines[i + np.uint64(_AHEAD + step)] * TILE
                            for lane in range(0, TILE, _LANES):
                                _prefetch(table, later + lane)
                    while w0 <= floors[n_kernels - 1]:
                        n_kernels -= 1
                    for lane in range(0, TILE, _LANES):
                        a = _load_capped(table, at0 + lane, w0)
                        b = _load_capped(table, at1 + lane, w1)
                        c = _load_capped(table, at2 + lane, w2)
                        d = _load_capped(table, at3 + lane, w3)
                        _accumulate(sums, lane, (a, b, c, d))
                        for kernel in range(1, n_kernels):
                            f = floors[kernel]
                            gains = _above(a, f), _above(b, f), _above(c, f), _above(d, f)
                            _accumulate(sums, kernel * TILE + lane, gains)
                for kernel in range(len(floors)):
                    for lane in range(0, TILE, _LANES):
                        column = (row * len(floors) + kernel) * totals.shape[2] + tile * TILE + lane
                        _drain(sums, kernel * TILE + lane, totals, column)
