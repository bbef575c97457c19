"""`DataParallel`. weft runs a module on one device, so it only wraps."""

from typing import Any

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
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("weft cannot train across processes. Use the module as it is.")
