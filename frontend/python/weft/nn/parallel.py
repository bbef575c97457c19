"""A module on many processes. Within one, it runs on one device, so `DataParallel` only wraps."""

import contextlib
from collections.abc import Iterator
from typing import Any

from weft import _core, _tree
from weft.nn._module import Module


class DataParallel(Module):
    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.device_ids, self.dim = module, device_ids, dim

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    return module(*(inputs if isinstance(inputs, tuple) else (inputs,)), **module_kwargs or {})


class DistributedDataParallel(Module):
    """Every rank gets the first one's weights, and from `backward()` the mean of their gradients.

    Unused parameters are always allowed, and gradients always arrive as views of their buckets.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Any = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        *,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        self.module, self.device_ids, self.process_group = module, device_ids, process_group
        self.broadcast_buffers = broadcast_buffers
        state = list(module.parameters()), list(module.buffers())
        megabytes = 25 if bucket_cap_mb is None else bucket_cap_mb
        self._averager = _core._distributed.make_averager(*state, process_group, megabytes)

    @property
    def require_backward_grad_sync(self) -> bool:
        syncs = bool(self._averager.set_sync(True))
        self._averager.set_sync(syncs)
        return syncs

    @require_backward_grad_sync.setter
    def require_backward_grad_sync(self, syncs: bool) -> None:
        self._averager.set_sync(bool(syncs))

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Within it, gradients just add up on each rank."""
        before = self._averager.set_sync(False)
        try:
            yield
        finally:
            self._averager.set_sync(before)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        self._averager.note_forward(list(self.module.buffers()) if self.broadcast_buffers else [])
        if self.device_ids:
            args, kwargs = _tree.map_tensors((args, kwargs), lambda x: x.to(self.device_ids[0]))
        return self.module(*args, **kwargs)
