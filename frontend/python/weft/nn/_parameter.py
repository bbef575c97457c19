"""`Parameter`."""

from typing import Any, Self

from weft._core import Tensor

__all__ = ["Parameter"]


class Parameter(Tensor):
    """A tensor that a module registers when it is assigned to an attribute.

    `Parameter(data=None, requires_grad=True)` shares `data`. A subclass passes those two on to
    `super().__new__` if it overrides that, and otherwise to `super().__init__`.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        parameter = super().__new__(cls)
        if cls.__new__ is not Parameter.__new__:
            parameter._share(*args, **kwargs)
        return parameter

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if type(self).__new__ is Parameter.__new__:
            self._share(*args, **kwargs)

    def _share(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        super().__init__()
        if data is not None:
            self.data = data
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(self.detach().clone(), self.requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
