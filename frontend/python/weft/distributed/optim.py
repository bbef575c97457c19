"""An optimiser whose state is divided among the ranks."""

from collections.abc import Callable, Mapping
from typing import Any

from weft._core import _distributed as core
from weft.distributed._job import get_global_rank, get_rank
from weft.distributed._objects import gather_object
from weft.optim._optimizer import Optimizer, Parameters


def _options(group: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in group.items() if name not in ("params", "param_names")}


class ZeroRedundancyOptimizer(Optimizer):
    """Each rank updates a share of the parameters with `optimizer_class`, and sends those on."""

    def __init__(
        self,
        params: Parameters,
        optimizer_class: Callable[..., Optimizer],
        process_group: Any = None,
        parameters_as_bucket_view: bool = False,
        overlap_with_ddp: bool = False,
        **defaults: Any,
    ) -> None:
        super().__init__(params, defaults)
        self.process_group = process_group
        self._owners = core.divide_parameters(self._parameters(), process_group)
        self._numbers = [
            k for k, owner in enumerate(self._owners) if owner == get_rank(process_group)
        ]
        own = {id(self._parameters()[k]) for k in self._numbers}
        groups = [
            _options(group) | {"params": [x for x in group["params"] if id(x) in own]}
            for group in self.param_groups
        ]
        self.optim = optimizer_class(groups, **defaults)
        self.defaults = self.optim.defaults
        self._copy_options(self.optim, self)
        self._whole: dict[str, Any] | None = None

    @staticmethod
    def _copy_options(source: Optimizer, target: Optimizer) -> None:
        if len(source.param_groups) != len(target.param_groups):
            raise RuntimeError("a sharded optimiser cannot take more groups of parameters")
        for given, own in zip(source.param_groups, target.param_groups, strict=True):
            own.update(_options(given))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        self._copy_options(self, self.optim)
        self._whole = None
        loss = self.optim.step(closure)
        core.share_parameters(self._parameters(), self._owners, self.process_group)
        return loss

    def consolidate_state_dict(self, to: int = 0) -> None:
        """Every rank calls it. Until the next step, the rank `to` can then call `state_dict`."""
        own = {self._numbers[k]: state for k, state in self.optim.state_dict()["state"].items()}
        parts: list[Any] = []
        gather_object(own, parts, get_global_rank(self.process_group, to), self.process_group)
        states = dict(sorted(item for part in parts for item in part.items()))
        self._whole = super().state_dict() | {"state": states} if parts else None

    def state_dict(self) -> dict[str, Any]:
        """What one optimiser of all the parameters would give."""
        if self._whole is None:
            raise RuntimeError("state_dict: have every rank call consolidate_state_dict() first")
        return self._whole

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """It may have been saved by any number of ranks, or by an optimiser that is not sharded."""
        whole, groups = state_dict["state"], state_dict["param_groups"]
        counts = [[len(group["params"]) for group in each] for each in (groups, self.param_groups)]
        if counts[0] != counts[1]:
            raise ValueError(f"load_state_dict: groups of {counts[0]} tensors are not {counts[1]}")
        names = [name for group in groups for name in group["params"]]
        own = {names[k] for k in self._numbers}
        self.optim.load_state_dict(
            {
                "state": {name: state for name, state in whole.items() if name in own},
                "param_groups": [
                    _options(group) | {"params": [name for name in group["params"] if name in own]}
                    for group in groups
                ],
            }
        )
        self._copy_options(self.optim, self)
