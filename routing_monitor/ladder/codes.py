"""The two codes of the wire format: one for expert ids and one for counts."""

import math
from functools import cache

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.ladder.bits import WIDTH_BITS, Reader, Writer, bit_length, number_bits
from routing_monitor.ladder.counts import Counts
from routing_monitor.traces.runs import offsets_of, positions, reduce_runs, spread

_LIST, _TABLE = 1, 2


@cache
def _grouping(experts: int) -> tuple[Array, int]:
    """Several ids share a field as the digits of one number, so 40 experts cost 5.33 bits and not 6."""
    base = max(experts, 2)
    widths = {size: (base**size - 1).bit_length() for size in range(1, 33) if base**size <= 2**32}
    size = min(widths, key=lambda size: max(widths[size] / size / math.log2(base), 1.03))
    return base ** np.arange(size), widths[size]


def _digit_places(numbers: Array, size: int) -> tuple[Array, Array | slice]:
    """Each message's number of groups, and where its ids lie among the groups' digits."""
    groups, offsets = -(-numbers // size), offsets_of(numbers)
    if size == 1:
        return groups, slice(None)
    return groups, positions(offsets) + spread(offsets_of(groups)[:-1] * size, offsets)


def write_ids(writer: Writer, ids: Array, numbers: Array, experts: int) -> None:
    powers, width = _grouping(experts)
    groups, places = _digit_places(numbers, len(powers))
    digits = np.zeros(groups.sum() * len(powers), np.int64)
    digits[places] = ids.ravel()
    writer.fields(digits.reshape(-1, len(powers)) @ powers, width, groups)


def read_ids(reader: Reader, numbers: Array, experts: int) -> Array:
    powers, width = _grouping(experts)
    values = reader.fields(width, -(-numbers // len(powers)))
    digits = values[:, None] // powers % experts
    return digits.ravel()[_digit_places(numbers, len(powers))[1]].astype(np.min_scalar_type(experts - 1))


def _list_layout(sizes: Array, totals: Array) -> tuple[Array, Array]:
    """Elias-Fano: how many low bits of each cell are written out, and the bitmap's size for the rest."""
    low = np.maximum(bit_length(sizes // np.maximum(totals, 1)) - 1, 0)
    return low, np.where(totals > 0, totals + ((sizes - 1) >> low), 0)


def write_counts(writer: Writer, counts: Counts) -> None:
    """Each message takes the shorter of a table of all its cells and a list of each cell once per count."""
    sizes, totals = counts.sizes, reduce_runs(np.add, counts.values, counts.offsets)
    widths = bit_length(counts.largest())
    low, marks = _list_layout(sizes, totals)
    tabled = (totals > 0) & (WIDTH_BITS + sizes * widths <= number_bits(totals) + totals * low + marks)
    listed = (totals > 0) & ~tabled
    writer.fields(listed * _LIST + tabled * _TABLE, 2)

    writer.fields(widths[tabled], WIDTH_BITS, tabled)
    writer.fields(counts.take(tabled).flat(), widths, sizes * tabled)

    writer.number(totals, listed)
    lists, totals = counts.take(listed), totals * listed
    cells, shifts = np.repeat(lists.cells, lists.values), np.repeat(low, totals)
    writer.fields(cells & ((1 << shifts) - 1), low, totals)
    writer.bitmap((cells >> shifts) + positions(offsets_of(totals)), totals, marks * listed)


def read_counts(reader: Reader, sizes: Array) -> Counts:
    forms = reader.fields(2)
    tabled = forms == _TABLE

    widths = reader.optional(WIDTH_BITS, tabled)
    reader.require((widths > 0) == tabled)
    tables = Counts.from_flat(sizes[tabled], reader.fields(widths, sizes * tabled))

    totals = reader.number(forms == _LIST)
    low, marks = _list_layout(sizes, totals)
    reader.require((totals == 0) | (sizes > 0))
    # The bitmap follows the low bits, which may be of no width: a message must hold it before they are read.
    reader.require(marks <= reader.remaining())
    offsets, cells = offsets_of(totals), reader.fields(low, totals)
    cells |= (reader.bitmap(totals, marks) - positions(offsets)) << np.repeat(low, totals)
    reader.require((totals == 0) | (reduce_runs(np.maximum, cells, offsets) < sizes))
    lists = Counts.tally(sizes[~tabled], cells + np.repeat(offsets_of(sizes * ~tabled)[:-1], totals))

    return Counts.join([lists, tables]).take(np.argsort(np.argsort(tabled, kind="stable")))
