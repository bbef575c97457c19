"""The processes that make a loader's batches."""

import collections
import multiprocessing
import pickle
import random
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from weft import _core

__all__ = ["get_worker_info"]

# Gives the function from a request to its batch. That raises StopIteration once a stream has ended.
Fetcher = Callable[[], Callable[[Any], Any]]


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    return _info


def _packed(error: Exception) -> bytes:
    """With its traceback as a note, and as a RuntimeError if it cannot cross processes."""
    where = "".join(traceback.format_exception(error))
    error.add_note(f"In a worker of the DataLoader:\n{where}")
    try:
        return pickle.dumps((None, pickle.loads(pickle.dumps(error))))
    except Exception:
        return pickle.dumps((None, RuntimeError(where)))


def _serve(info: WorkerInfo, start: Any, fetcher: Fetcher, requests: Any, results: Any) -> None:
    global _info
    _info = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _core.set_num_threads(1)
    _core.default_generator.manual_seed(info.seed)
    random.seed(info.seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(info.seed % (1 << 32))
    fetch = None
    parent: Any = multiprocessing.parent_process()
    while parent.sentinel not in wait([requests._reader, parent.sentinel]):
        request = requests.get()
        try:
            if fetch is None and start is not None:
                start(info.id)
            fetch = fetch or fetcher()
            message = pickle.dumps((fetch(request), None))
        except Exception as error:
            message = _packed(error)
        results.send_bytes(message)


class _Worker:
    def __init__(self, context: Any, info: WorkerInfo, start: Any, fetcher: Fetcher) -> None:
        self.requests = context.Queue()
        self.results, theirs = context.Pipe(duplex=False)
        self.process = context.Process(
            target=_serve, args=(info, start, fetcher, self.requests, theirs), daemon=True
        )
        self.process.start()
        theirs.close()

    def receive(self, timeout: float) -> Any:
        if not wait([self.results, self.process.sentinel], timeout or None):
            raise RuntimeError(f"DataLoader: a batch took more than {timeout} seconds")
        try:
            batch, error = pickle.loads(self.results.recv_bytes())
        except EOFError:
            self.process.join()
            raise RuntimeError(
                f"DataLoader: a worker ended with status {self.process.exitcode}"
            ) from None
        if error is not None:
            raise error
        return batch

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.requests.cancel_join_thread()
        self.requests.close()


def _stop_all(workers: list[_Worker], owner: Any) -> None:
    # A later loader's worker has a copy of this one's, which are not its to stop.
    while workers and multiprocessing.current_process() is owner:
        workers.pop().stop()


class WorkerIterator:
    """One epoch. The workers take requests in turn, so batches come in their order."""

    def __init__(self, loader: Any, requests: Iterator[Any], fetcher: Fetcher) -> None:
        context = loader.multiprocessing_context
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        seed = int(_core.randint(1 << 62, (), generator=loader.generator))
        self._requests, self._loader = requests, loader
        self._expected: collections.deque[_Worker] = collections.deque()
        workers: list[_Worker] = []
        self._stop = weakref.finalize(self, _stop_all, workers, multiprocessing.current_process())
        for number in range(loader.num_workers):
            info = WorkerInfo(number, loader.num_workers, seed + number, loader.dataset)
            workers.append(_Worker(context, info, loader.worker_init_fn, fetcher))
        for worker in workers * (loader.prefetch_factor or 2):
            self._ask(worker)

    def _ask(self, worker: _Worker) -> None:
        for request in self._requests:
            worker.requests.put(request)
            self._expected.append(worker)
            return

    def __iter__(self) -> Iterator[Any]:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        while self._expected:
            worker = self._expected.popleft()
            try:
                batch = worker.receive(self._loader.timeout)
            except StopIteration:
                continue
            except Exception:
                self._ask(worker)
                raise
            self._ask(worker)
            return batch
        self._stop()
        raise StopIteration
