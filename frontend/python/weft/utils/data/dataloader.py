"""`DataLoader`."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from weft import _core, _types
from weft.utils.data._collate import default_collate as default_collate
from weft.utils.data._collate import default_convert
from weft.utils.data._workers import WorkerIterator
from weft.utils.data.dataset import IterableDataset, Subset, TensorDataset
from weft.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader"]

_T = TypeVar("_T", covariant=True)
_Fetch = Callable[[Any], Any]


def _batch_of(dataset: Any, collate: _Fetch, indices: Any) -> Any:
    """The rows of plain tensors are gathered at once, which is one op for each."""
    getter = type(dataset).__getitem__
    if getter is Subset.__getitem__ and not hasattr(dataset, "__getitems__"):
        return _batch_of(dataset.dataset, collate, [dataset.indices[k] for k in indices])
    if (
        getter is TensorDataset.__getitem__
        and collate is default_collate
        and type(indices[0]) is int
    ):
        rows = _core.tensor(indices, dtype=_types.int64)
        return [tensor[rows].contiguous() for tensor in dataset.tensors]
    if getattr(dataset, "__getitems__", None):
        return collate(dataset.__getitems__(indices))
    return collate([dataset[index] for index in indices])


def _fetcher(dataset: Any, collate: _Fetch, is_batched: bool, size: int, drop_last: bool) -> _Fetch:
    if isinstance(dataset, IterableDataset):
        stream = iter(BatchSampler(dataset, size, drop_last) if is_batched else dataset)
        return lambda _: collate(next(stream))
    if is_batched:
        return functools.partial(_batch_of, dataset, collate)
    return lambda index: collate(dataset[index])


class _Iterator:
    def __init__(self, loader: "DataLoader[Any]", requests: Iterator[Any], fetch: _Fetch) -> None:
        self._loader, self._requests, self._fetch = loader, requests, fetch

    def __iter__(self) -> Iterator[Any]:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        return self._fetch(next(self._requests))


class DataLoader(Generic[_T]):
    """`pin_memory`, `persistent_workers` and `in_order` are accepted, and change nothing."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: _Fetch | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: _core.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        orders = bool(shuffle) + (sampler is not None) + (batch_sampler is not None)
        if orders > (not is_stream):
            raise ValueError(
                "give at most one of shuffle, sampler and batch_sampler; an IterableDataset, none"
            )
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError(
                "a batch_sampler decides the batches, so give no batch_size or drop_last"
            )
        if num_workers < 0 or timeout < 0:
            raise ValueError("num_workers and timeout cannot be negative")
        if sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        self.batch_size = batch_size if batch_sampler is None else None
        if self.batch_size is not None:
            batch_sampler = BatchSampler(sampler, self.batch_size, drop_last)
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.drop_last, self.generator, self.pin_memory = drop_last, generator, pin_memory
        self.num_workers, self.timeout, self.worker_init_fn = num_workers, timeout, worker_init_fn
        self.multiprocessing_context, self.prefetch_factor = (
            multiprocessing_context,
            prefetch_factor,
        )

    def _requests(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._requests())

    def __iter__(self) -> Iterator[Any]:
        is_stream = isinstance(self.dataset, IterableDataset)
        requests = itertools.repeat(None) if is_stream else iter(self._requests())
        batching = (self.batch_sampler is not None, self.batch_size or 1, self.drop_last)
        fetcher = functools.partial(_fetcher, self.dataset, self.collate_fn, *batching)
        if self.num_workers > 0:
            return WorkerIterator(self, requests, fetcher)
        return _Iterator(self, requests, fetcher())
