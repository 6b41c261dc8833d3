"""Write and read many bit streams at once, one for each message, least significant bit first.

Every call adds to each message, or takes from it, a number of fields of one width, of 32 bits at most.
Numbers and widths are given for each message or once for all.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.traces.runs import offsets_of

WIDTH_BITS = 5


class MessageError(InputError):
    """A message cannot be decoded."""

    def __init__(self, index: int, fault: str) -> None:
        super().__init__(index, fault)
        self.index, self.fault = index, fault

    def __str__(self) -> str:
        return f"Message {self.index + 1} {self.fault}."


def bit_length(values: Array) -> Array:
    return np.frexp(values)[1].astype(np.int64)


def number_bits(values: Array) -> Array:
    """What `Writer.number` takes."""
    return WIDTH_BITS + bit_length(values + 1) - 1


def _places(starts: Array, widths: Array | int, numbers: Array) -> Array:
    """The first bit of every field."""
    offsets = offsets_of(numbers)
    return np.repeat(starts - offsets[:-1] * widths, numbers) + np.arange(offsets[-1]) * _each(
        widths, numbers
    )


def _each(widths: Array | int, numbers: Array) -> Array | int:
    return widths if isinstance(widths, int) else np.repeat(widths, numbers)


class Writer:
    def __init__(self, messages: int) -> None:
        self._ends = np.zeros(messages, np.int64)
        self._fields: list[tuple[Array, Array, Array | int, Array]] = []
        self._marks: list[tuple[Array, Array, Array]] = []

    def fields(self, values: Array, widths: Array | int, numbers: Array | int = 1) -> None:
        each = np.broadcast_to(numbers, self._ends.shape)
        self._fields.append((values, self._ends, widths, each))
        self._ends = self._ends + each * widths

    def number(self, values: Array, present: Array | int = 1) -> None:
        """A whole number of any size: the width of value + 1, then its bits below the leading one."""
        widths, chosen = bit_length(values + 1) - 1, np.broadcast_to(present, values.shape) > 0
        self.fields(widths[chosen], WIDTH_BITS, present)
        self.fields((values + 1 - (1 << widths))[chosen], widths, present)

    def bitmap(self, places: Array, numbers: Array, sizes: Array) -> None:
        """`sizes` bits, of which `numbers` are set."""
        self._marks.append((places, self._ends, numbers))
        self._ends = self._ends + sizes

    def sizes(self) -> Array:
        """In bytes."""
        return (self._ends + 7) >> 3

    def messages(self) -> list[bytes]:
        offsets = offsets_of(self.sizes())
        starts = offsets[:-1] * 8
        words = np.zeros(offsets[-1] // 4 + 2, np.uint64)

        def put(values: Array | np.uint64, places: Array) -> None:
            np.add.at(words, places >> 5, values << (places & 31).view(np.uint64))

        for values, ends, widths, numbers in self._fields:
            put(values.astype(np.uint64), _places(starts + ends, widths, numbers))
        for places, ends, numbers in self._marks:
            put(np.uint64(1), np.repeat(starts + ends, numbers) + places)
        # A field starts in the low half of a word, and what reaches the high half belongs to the next.
        words[1:] |= words[:-1] >> 32
        content = words.astype("<u4").tobytes()
        return [content[start:stop] for start, stop in pairwise(offsets.tolist())]


class Reader:
    def __init__(self, messages: Sequence[bytes], first: int) -> None:
        """`first` is the index of the first message, for errors."""
        offsets = offsets_of(list(map(len, messages))) * 8
        content = b"".join([*messages, bytes(8)])
        self._words = np.ndarray(len(content) - 7, "<i8", content, strides=(1,)).astype(np.int64)
        self._next, self._ends, self._first = offsets[:-1], offsets[1:], first

    def require(self, passed: Array, fault: str = "is damaged, or is of another rung or shape") -> None:
        if not passed.all():
            raise MessageError(self._first + int(passed.argmin()), fault)

    def remaining(self) -> Array:
        return self._ends - self._next

    def fields(self, widths: Array | int, numbers: Array | int = 1) -> Array:
        each = np.broadcast_to(numbers, self._next.shape)
        starts, self._next = self._next, self._next + each * widths
        # Checked first, so that a message cannot claim more memory than its own size warrants.
        self.require((starts <= self._next) & (self._next <= self._ends))
        places = _places(starts, widths, each)
        return (self._words[places >> 3] >> (places & 7)) & _each((1 << widths) - 1, each)

    def optional(self, widths: Array | int, present: Array | int) -> Array:
        """One value for each message, which is 0 where the field is absent."""
        return self.fields(widths * present)

    def number(self, present: Array | int = 1) -> Array:
        widths = self.optional(WIDTH_BITS, present)
        return self.fields(widths) + (1 << widths) - 1

    def bitmap(self, numbers: Array, sizes: Array) -> Array:
        """The places of the bits that are set."""
        marks, offsets = np.flatnonzero(self.fields(1, sizes) != 0), offsets_of(sizes)
        self.require(np.diff(np.searchsorted(marks, offsets)) == numbers)
        return marks - np.repeat(offsets[:-1], numbers)
