"""Making `import torch` give weft, for the whole process."""

import importlib.abc
import importlib.machinery
import multiprocessing
import os
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import weft

# The release of PyTorch that weft is tested against.
_VERSION = "2.14.1"
# Where PyTorch's submodules are, if not under the same name. A path that starts so is cut there.
_HOMES = {
    "nn.modules": "nn",
    "nn.parameter": "nn",
    "optim.optimizer": "optim._optimizer",
    "random": "_random",
    "autograd.function": "autograd",
}


class _Version(str):
    """It compares by its numbers, as PyTorch's does."""

    def _order(self, other: Any) -> int:
        ours, theirs = (
            [int(n) for n in (v.split("+")[0].split(".") if isinstance(v, str) else v)]
            for v in (self, other)
        )
        return (ours > theirs) - (ours < theirs)

    def __lt__(self, other: Any) -> bool:
        return self._order(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._order(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._order(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._order(other) >= 0


def _module_at(path: str) -> Any:
    for start, home in _HOMES.items():
        path = home if f"{path}.".startswith(f"{start}.") else path
    if path.startswith("distributions."):
        path = path if path.endswith((".constraints", ".transforms")) else "distributions"
    found: Any = weft
    for name in path.split("."):
        found = getattr(found, name, None)
    return found if isinstance(found, ModuleType) else None


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not name.startswith("torch."):
            return None
        if _module_at(name.removeprefix("torch.")) is None:
            raise ModuleNotFoundError(f"weft has no {name}", name=name)
        return importlib.machinery.ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        real = sys.modules[module.__name__] = _module_at(module.__name__.removeprefix("torch."))
        # Only a package can have submodules.
        vars(real).setdefault("__path__", [])


def _save(obj: Any, f: Any, *, _save: Any = weft.save, **options: Any) -> None:
    options.pop("_use_new_zipfile_serialization", None)
    if not isinstance(f, str | os.PathLike) or os.fspath(f).endswith(
        (".pt", ".pth", ".pth.tar", ".ckpt")
    ):
        options.setdefault("format", "pytorch")
    _save(obj, f, **options)


def install() -> None:
    sys.modules["torch"] = weft
    sys.meta_path.insert(0, _Importer())
    version = SimpleNamespace(cuda=None, hip=None, __version__=_VERSION)
    vars(weft).update(
        __version__=_Version(_VERSION),
        version=version,
        save=_save,
        multiprocessing=multiprocessing,
        random=weft._random,
        mps=weft.backends.mps,
        xpu=weft.backends.xpu,
    )
    vars(weft.nn).update(modules=weft.nn, parameter=weft.nn)
