"""Schedules of the learning rate, as in `torch.optim.lr_scheduler`."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from weft.optim._optimizer import Optimizer

_Each = float | Sequence[float]
_Function = Callable[[int], float]


def _for_each_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    values = (
        list(value) if isinstance(value, list | tuple) else [value] * len(optimizer.param_groups)
    )
    if len(values) != len(optimizer.param_groups):
        raise ValueError(
            f"{name} has {len(values)} values for {len(optimizer.param_groups)} groups"
        )
    return values


def _half_cosine(share: float) -> float:
    """From 1 down to 0."""
    return (1 + math.cos(math.pi * share)) / 2


class LRScheduler:
    """A subclass overrides `get_lr`. Making one takes the first step."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer
        for group in optimizer.param_groups if last_epoch == -1 else ():
            group.setdefault("initial_lr", float(group["lr"]))
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set(self, rates: Iterable[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = self._rates()

    def get_lr(self) -> list[float]:
        raise NotImplementedError(f"{type(self).__name__} does not override get_lr()")

    def get_last_lr(self) -> list[float]:
        return self._last_lr

    def _get_closed_form_lr(self) -> list[float]:
        """The rates at `last_epoch`, whatever they are now."""
        return self.get_lr()

    def step(self, epoch: Any = None) -> None:
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def state_dict(self) -> dict[str, Any]:
        """Without the optimiser, and without the user's functions."""
        left_out = ("optimizer", "lr_lambdas", "scale_fn", "_schedulers")
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        if hasattr(self, "_schedulers"):
            state["_schedulers"] = [each.state_dict() for each in self._schedulers]
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = {name: value for name, value in state_dict.items() if name != "lr_lambdas"}
        for each, own in zip(
            getattr(self, "_schedulers", ()), state.pop("_schedulers", ()), strict=True
        ):
            each.load_state_dict(own)
        vars(self).update(state)


_LRScheduler = LRScheduler


class _ByFactor(LRScheduler):
    """Each step multiplies the rates as they are, so several schedules can share an optimiser."""

    def _factor(self, epoch: int) -> float:
        """Over the initial rate."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        before = self._factor(epoch - 1) if epoch > 0 else 1
        return self._factor(epoch) / before if before else 1

    def get_lr(self) -> list[float]:
        resumes = self._is_initial and self.last_epoch > 0
        return [rate * (1 if resumes else self._change(self.last_epoch)) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [rate * self._factor(self.last_epoch) for rate in self.base_lrs]


class StepLR(_ByFactor):
    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch > 0 and epoch % self.step_size == 0 else 1


class MultiStepLR(_ByFactor):
    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = sorted(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(
            count for place, count in Counter(self.milestones).items() if place <= epoch
        )


class ExponentialLR(_ByFactor):
    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch > 0 else 1


class ConstantLR(_ByFactor):
    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_ByFactor):
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        if not 0 < start_factor <= 1:
            raise ValueError(f"start_factor is {start_factor}, but must be above 0 and at most 1")
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.start_factor + (self.end_factor - self.start_factor) * min(
            epoch / self.total_iters, 1
        )


class PolynomialLR(_ByFactor):
    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(max(1 - epoch / self.total_iters, 0), self.power)


class CosineAnnealingLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _get_closed_form_lr(self) -> list[float]:
        return [
            self.eta_min + (rate - self.eta_min) * _half_cosine(self.last_epoch / self.T_max)
            for rate in self.base_lrs
        ]

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        before, now = (_half_cosine((self.last_epoch - k) / self.T_max) for k in (1, 0))
        if before == 0:
            return [
                rate + (base - self.eta_min) * now
                for rate, base in zip(self._rates(), self.base_lrs, strict=True)
            ]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate in self._rates()]


class CosineAnnealingWarmRestarts(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        if T_0 <= 0 or T_mult < 1:
            raise ValueError(f"T_0 is {T_0} and T_mult {T_mult}, but both must be at least 1")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        self.T_cur, self.T_i = (
            self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch,
            self.T_0,
        )
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        return [
            self.eta_min + (rate - self.eta_min) * _half_cosine(self.T_cur / self.T_i)
            for rate in self.base_lrs
        ]


class LambdaLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Function | Sequence[_Function], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = _for_each_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def _scaled(self, rates: list[float]) -> list[float]:
        return [
            rate * own(self.last_epoch) for rate, own in zip(rates, self.lr_lambdas, strict=True)
        ]

    def get_lr(self) -> list[float]:
        return self._scaled(self.base_lrs)


class MultiplicativeLR(LambdaLR):
    def get_lr(self) -> list[float]:
        return self._rates() if self._is_initial else self._scaled(self._rates())


class _Cycle(LRScheduler):
    """It moves the momentum too, against the rate."""

    def _cycle_momentum(self, optimizer: Optimizer, cycles: bool, low: _Each, high: _Each) -> None:
        if cycles and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("the optimiser has no momentum to cycle. Pass cycle_momentum=False.")
        self.base_momentums = _for_each_group(optimizer, "base_momentum", low) if cycles else []
        self.max_momentums = _for_each_group(optimizer, "max_momentum", high) if cycles else []

    def _lower_momentum(self, share: float) -> None:
        for group, low, high in zip(
            self.optimizer.param_groups, self.base_momentums, self.max_momentums, strict=False
        ):
            momentum = high - (high - low) * share
            group.update(
                {"betas": (momentum, *group["betas"][1:])}
                if "betas" in group
                else {"momentum": momentum}
            )


class CyclicLR(_Cycle):
    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _Each,
        max_lr: _Each,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _Each = 0.8,
        max_momentum: _Each = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if mode not in ("triangular", "triangular2", "exp_range") and scale_fn is None:
            raise ValueError(f"CyclicLR has no mode {mode!r}")
        for group, rate in zip(
            optimizer.param_groups, _for_each_group(optimizer, "base_lr", base_lr), strict=True
        ):
            group["lr"] = rate if last_epoch == -1 else group["lr"]
        self.max_lrs = _for_each_group(optimizer, "max_lr", max_lr)
        self.total_size = step_size_up + (
            step_size_up if step_size_down is None else step_size_down
        )
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_fn, self.scale_mode = mode, gamma, scale_fn, scale_mode
        self._cycle_momentum(optimizer, cycle_momentum, base_momentum, max_momentum)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        done, part = divmod(self.last_epoch / self.total_size, 1)
        height = (
            part / self.step_ratio
            if part <= self.step_ratio
            else (1 - part) / (1 - self.step_ratio)
        )
        if self.scale_fn is not None:
            height *= self.scale_fn(done + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**done if self.mode == "triangular2" else self.gamma**self.last_epoch
        self._lower_momentum(height)
        return [
            low + (high - low) * height
            for low, high in zip(self.base_lrs, self.max_lrs, strict=True)
        ]


class OneCycleLR(_Cycle):
    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _Each,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: _Each = 0.85,
        max_momentum: _Each = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        if self.total_steps <= 0 or anneal_strategy not in ("cos", "linear"):
            raise ValueError("OneCycleLR needs a count of steps, and the strategy cos or linear")
        rise = pct_start * self.total_steps - 1
        # Each is a step, the rate over the initial one, and how far the momentum is down.
        self.corners = [
            (0.0, 1.0, 0),
            (rise, div_factor, 1),
            *[(2 * rise, 1.0, 0)] * three_phase,
            (self.total_steps - 1, 1 / final_div_factor, 0),
        ]
        self.anneal_strategy = anneal_strategy
        for group, rate in zip(
            optimizer.param_groups, _for_each_group(optimizer, "max_lr", max_lr), strict=True
        ):
            group["initial_lr"] = rate / div_factor
        self._cycle_momentum(optimizer, cycle_momentum, base_momentum, max_momentum)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(f"OneCycleLR was made for {self.total_steps} steps, and has had more")
        phase = sum(self.last_epoch > corner[0] for corner in self.corners[1:-1])
        (first, *start), (last, *end) = self.corners[phase : phase + 2]
        share = (self.last_epoch - first) / (last - first)
        left = _half_cosine(share) if self.anneal_strategy == "cos" else 1 - share
        factor, drop = (b + (a - b) * left for a, b in zip(start, end, strict=True))
        self._lower_momentum(drop)
        return [rate * factor for rate in self.base_lrs]


class SequentialLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"{len(schedulers)} schedules need one milestone fewer, not {len(milestones)}"
            )
        self.optimizer, self._schedulers, self._milestones = (
            optimizer,
            list(schedulers),
            list(milestones),
        )
        self.last_epoch = last_epoch + 1
        # Each took a step when it was made.
        self._set(group["initial_lr"] for group in optimizer.param_groups)
        self._step_back(self._schedulers)
        self._initial_step()

    def _step_back(self, schedulers: list[LRScheduler]) -> None:
        for each in schedulers:
            if hasattr(each, "_schedulers"):
                self._step_back(each._schedulers)
            else:
                each.last_epoch -= 1

    def _initial_step(self) -> None:
        self._schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def step(self, epoch: Any = None) -> None:
        self.last_epoch += 1
        current = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        current.step(*[0] * (self.last_epoch in self._milestones))
        self._last_lr = self._rates()


class ChainedScheduler(LRScheduler):
    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        self.optimizer, self._schedulers = optimizer or schedulers[0].optimizer, list(schedulers)
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        self.step()

    def step(self, epoch: Any = None) -> None:
        for each in self._schedulers:
            each.step()
        self._last_lr = self._rates()


class ReduceLROnPlateau(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: _Each = 0,
        eps: float = 1e-8,
    ) -> None:
        if factor >= 1 or mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise ValueError(
                "the factor must be below 1, the mode min or max, and the threshold_mode rel or abs"
            )
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.min_lrs, self.eps = _for_each_group(optimizer, "min_lr", min_lr), eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def _is_better(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def step(self, metrics: Any, epoch: Any = None) -> None:  # type: ignore[override]
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._is_better(float(metrics)):
            self.best, self.num_bad_epochs = float(metrics), 0
        if self.cooldown_counter > 0:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = (
                max(rate * self.factor, least)
                for rate, least in zip(rates, self.min_lrs, strict=True)
            )
            rates = [
                new if old - new > self.eps else old for old, new in zip(rates, lower, strict=True)
            ]
        self._set(rates)
