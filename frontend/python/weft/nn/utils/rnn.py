"""Batches of sequences of several lengths."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from weft import _core
from weft._core import Tensor


class PackedSequence(NamedTuple):
    """The first element of every sequence, then the second, and so on, with the longest first."""

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        data = self.data.to(*args, **kwargs)
        order, back = (
            None if each is None else each.to(data.device)
            for each in (self.sorted_indices, self.unsorted_indices)
        )
        return PackedSequence(data, self.batch_sizes, order, back)


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    return PackedSequence(
        *_core._pack_sequences(input, _core.as_tensor(lengths), batch_first, enforce_sorted)
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    packed = (sequence.data, sequence.batch_sizes, sequence.unsorted_indices)
    return _core._unpack_sequences(*packed, batch_first, padding_value, total_length)


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    return _core._pad_sequences(list(sequences), batch_first, padding_value, padding_side)


def pack_sequence(sequences: list[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    return pack_padded_sequence(
        pad_sequence(sequences), [len(each) for each in sequences], False, enforce_sorted
    )


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:length] for row, length in zip(rows, lengths.tolist(), strict=True)]


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
