"""Index the word pairs of the column images, and look up those of the row images.

A key is the k-th occurrence of a pair. Two images that share a key with weights w and w' gain
max(0, min(w, w') - floor) in the kernel whose R is `floor` below the largest. Common keys become
lines of bytes, one byte a column; rare keys list their columns. All sums are exact integers.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from kernelweave.kernels.byte_lines import GROUP, TILE, add_lines, empty_lines
from kernelweave.kernels.word_pairs import WordPairs

MAX_KERNELS = 4  # a rare key adds to all kernels at once, as 16-bit fields of one integer
_FIELD = 16
_FIELD_MAX = 2**_FIELD - 1
_COMMON = 32  # a key is common if more than one column in this many has it


class PairIndex(NamedTuple):
    first_keys: np.ndarray  # pair p has the keys first_keys[p]:first_keys[p + 1]
    line_of: np.ndarray  # by key; 0, an empty line, for a rare key
    lines: np.ndarray  # (n_tiles, n_lines, TILE) weights
    starts: np.ndarray  # a rare key owns starts[key]:starts[key + 1] of the postings
    postings: np.ndarray  # 256 * column + weight
    tail_pairs: np.ndarray  # sorted
    tail_columns: np.ndarray
    tails: np.ndarray


def build_index(found: WordPairs, n_pairs: int) -> PairIndex:
    n_columns = len(found.offsets) - 1
    n_tiles = -(-n_columns // TILE)
    first_keys = np.zeros(n_pairs + 1, np.uint32)
    _count_keys(found.pairs, found.repeats, first_keys[1:])
    np.cumsum(first_keys, out=first_keys)
    keys = first_keys.take(found.pairs) + found.repeats
    counts = np.bincount(keys, minlength=int(first_keys[-1]) + 1)
    common = counts * _COMMON > n_tiles * TILE
    ends = np.where(common, 0, counts).cumsum(dtype=np.uint32)
    order = np.argsort(found.tail_pairs)
    index = PairIndex(
        first_keys,
        common.cumsum(dtype=np.uint32) * common,
        empty_lines(n_tiles, int(common.sum()) + 1),
        ends,
        np.empty(ends[-1], np.uint32),
        found.tail_pairs[order],
        np.repeat(np.arange(n_columns), np.diff(found.tail_offsets))[order],
        found.tails[order],
    )
    _place(found.offsets, keys, found.weights, index)
    return index


def add_matches(
    index: PairIndex, found: WordPairs, floors: np.ndarray, first_tile: int, totals: np.ndarray
) -> None:
    """Add to `totals` (n_rows, n_kernels, n_tiles * TILE), at least from `first_tile` on."""
    gains = np.maximum(np.arange(256)[:, None] - floors, 0)
    by_weight = (gains << _FIELD * np.arange(len(floors))).sum(axis=1).astype(np.uint64)
    packed_gains = np.minimum.outer(by_weight[: found.tails.shape[1] + 1], by_weight)
    # Empty lines pad each group whose weights would overflow a byte, and the end of each row.
    room = (GROUP if index.tails.shape[1] > 64 else 2) * len(found.pairs) + GROUP * len(totals)
    offsets = np.zeros(len(totals) + 1, np.int64)
    lines, weights = np.empty(room, np.uint32), np.empty(room, np.uint8)
    rare = np.empty((3, np.diff(found.offsets).max() + 1), np.uint32)
    packed = np.zeros(totals.shape[2], np.uint64)
    _match_keys(index, found, packed_gains, rare, packed, offsets, lines, weights, totals)
    add_lines(index.lines, first_tile, offsets, lines, weights, floors, totals)
    first, last = (index.tail_pairs.searchsorted(found.tail_pairs, s) for s in ("left", "right"))
    _match_tails(index, found, first, last, floors, first_tile * TILE, totals)


@njit(cache=True, nogil=True)
def _count_keys(pairs: np.ndarray, repeats: np.ndarray, n_keys: np.ndarray) -> None:
    for i in range(len(pairs)):
        if repeats[i] >= n_keys[pairs[i]]:
            n_keys[pairs[i]] = repeats[i] + 1


@njit(cache=True, nogil=True)
def _place(offsets: np.ndarray, keys: np.ndarray, weights: np.ndarray, index: PairIndex) -> None:
    """`index.starts` comes in as the ends, and is counted down."""
    line_of, lines, starts, postings = index.line_of, index.lines, index.starts, index.postings
    for column in range(len(offsets) - 1):
        tile, lane = np.uint64(column // TILE), np.uint64(column % TILE)
        for i in range(np.uint64(offsets[column]), np.uint64(offsets[column + 1])):
            key = keys[i]
            if line_of[key]:
                lines[tile, line_of[key], lane] = weights[i]
            else:
                starts[key] -= 1
                postings[starts[key]] = column << 8 | weights[i]


@njit(cache=True, nogil=True)
def _match_keys(
    index: PairIndex,
    found: WordPairs,
    packed_gains: np.ndarray,
    rare: np.ndarray,
    packed: np.ndarray,
    common_offsets: np.ndarray,
    common_lines: np.ndarray,
    common_weights: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each row's rare keys to `totals`, and list its common keys for `add_lines`."""
    first_keys, line_of, _, starts, postings, _, _, _ = index
    offsets, pairs, repeats, weights, _, _, _ = found
    one, group = np.uint64(1), np.uint64(GROUP)
    n_common = np.uint64(0)
    for row in range(len(totals)):
        n_rare, in_group = np.uint64(0), 0
        for i in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            key, weight = np.uint64(first_keys[pairs[i]] + repeats[i]), weights[i]
            if key >= first_keys[pairs[i] + one]:
                continue
            in_group *= n_common % group != 0
            while in_group + weight > 255:
                common_lines[n_common] = common_weights[n_common] = 0
                n_common += one
                in_group *= n_common % group != 0
            # Written to both lists and kept in one: a branch here could not be predicted.
            is_common = line_of[key] != 0
            common_lines[n_common], common_weights[n_common] = line_of[key], weight
            rare[0, n_rare], rare[1, n_rare] = starts[key], starts[key + one]
            rare[2, n_rare] = weight
            n_common += np.uint64(is_common)
            n_rare += np.uint64(not is_common)
            in_group += weight * is_common
        while n_common % group:
            common_lines[n_common] = common_weights[n_common] = 0
            n_common += one
        common_offsets[row + 1] = n_common

        done = np.uint64(0)
        while done < n_rare:
            room = _FIELD_MAX
            while done < n_rare and rare[2, done] <= room:
                weight = rare[2, done]
                for j in range(np.uint64(rare[0, done]), np.uint64(rare[1, done])):
                    posting = postings[j]
                    packed[np.uint32(posting >> 8)] += packed_gains[weight, np.uint8(posting)]
                room -= weight
                done += one
            for kernel in range(totals.shape[1]):
                shift = np.uint64(_FIELD * kernel)
                for column in range(len(packed)):
                    totals[row, kernel, column] += np.uint16(packed[column] >> shift)
            for column in range(len(packed)):
                packed[column] = 0


@njit(cache=True, nogil=True)
def _match_tails(
    index: PairIndex,
    found: WordPairs,
    first: np.ndarray,
    last: np.ndarray,
    floors: np.ndarray,
    first_column: int,
    totals: np.ndarray,
) -> None:
    """Intersect cumulative counts, as in the kernel's definition."""
    own, others, columns, offsets = found.tails, index.tails, index.tail_columns, found.tail_offsets
    for row in range(len(totals)):
        for i in range(offsets[row], offsets[row + 1]):
            for j in range(first[i], last[i]):
                if columns[j] < first_column:
                    continue
                total, start = np.uint32(0), np.uint64(0)
                for kernel in range(len(floors) - 1, -1, -1):
                    stop = np.uint64(own.shape[1] - floors[kernel])
                    for rank in range(start, stop):
                        a, b = own[i, rank], others[j, rank]
                        total = np.uint32(total + (a if a < b else b))
                    totals[row, kernel, columns[j]] += total
                    start = stop
