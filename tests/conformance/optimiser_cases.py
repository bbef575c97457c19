"""The protocols of `Optimizer` that subclasses and tools rely on. Each must agree with PyTorch."""

import copy


def _weight(T):
    return T.nn.Parameter(T.arange(1.0, 4.0))


def _step(optimiser, *weights):
    optimiser.zero_grad()
    sum(weight.square().sum() for weight in weights).backward()
    optimiser.step()


def hooks_run_once_around_a_step_and_its_base(T):
    class Logged(T.optim.SGD):
        def step(self, closure=None, note=""):
            log.append(f"step {note}")
            return super().step(closure)

    log, weight = [], _weight(T)
    optimiser = Logged([weight], lr=0.1)
    optimiser.register_step_pre_hook(lambda _, args, kwargs: (args, kwargs | {"note": "changed"}))
    with optimiser.register_step_post_hook(lambda *_: log.append(weight.tolist())):
        _step(optimiser, weight)
    _step(optimiser, weight)
    return [log[0], log[1], log[-1], weight]


def hooks_change_what_is_saved_and_loaded(T):
    log, weight = [], _weight(T)
    optimiser = T.optim.SGD([weight], lr=0.1)
    optimiser.register_state_dict_pre_hook(lambda _: log.append("second"))
    optimiser.register_state_dict_pre_hook(lambda _: log.append("first"), prepend=True)
    optimiser.register_state_dict_post_hook(lambda _, saved: saved | {"note": 5})
    optimiser.register_load_state_dict_pre_hook(lambda _, saved: log.append(saved.pop("note")))
    optimiser.register_load_state_dict_post_hook(lambda _: log.append("loaded"))
    saved = optimiser.state_dict()
    optimiser.load_state_dict(saved)
    return [log, saved["note"]]


def subclass_brings_its_state_up_to_date(T):
    class Newer(T.optim.Optimizer):
        def __setstate__(self, state):
            super().__setstate__(state)
            for group in self.param_groups:
                group["rate"] = group.pop("old_rate") * 2

    weight = _weight(T)
    before, after = Newer([weight], {"old_rate": 1}), Newer([weight], {})
    before.state[weight].update(step=2.5, history=[T.ones(2, dtype=T.float64), {"n": 3}])
    before.state["calls"] = 7
    after.load_state_dict(before.state_dict())
    return [after.param_groups[0]["rate"], after.state[weight], after.state["calls"]]


def loading_shares_no_option_with_the_checkpoint(T):
    optimiser = T.optim.Adam([_weight(T)])
    saved = optimiser.state_dict()
    saved["param_groups"][0]["milestones"] = [1]
    optimiser.load_state_dict(saved)
    optimiser.param_groups[0]["milestones"].append(2)
    return saved["param_groups"][0]["milestones"]


def group_is_the_dictionary_that_was_given(T):
    weight = _weight(T)
    group = {"params": weight}
    optimiser = T.optim.SGD([group], lr=0.1)
    group["lr"] = 0.25
    _step(optimiser, weight)
    return weight


def named_parameters_give_their_names(T):
    optimiser = T.optim.SGD(T.nn.Linear(2, 2).named_parameters(), lr=0.1)
    return optimiser.state_dict()["param_groups"][0]["param_names"]


def parameters_in_a_set_are_refused(T):
    T.optim.SGD([{"params": {_weight(T)}}], lr=0.1)


def deep_copy_goes_on_by_itself(T):
    weight = _weight(T)
    optimiser = T.optim.AdamW([weight], lr=0.1)
    _step(optimiser, weight)
    other_weight, other = copy.deepcopy((weight, optimiser))
    _step(other, other_weight)
    return [weight, other_weight, optimiser.state[weight], other.state[other_weight]]


def step_count_is_updated_in_place(T):
    weight = _weight(T)
    optimiser = T.optim.Adam([weight], lr=0.1)
    _step(optimiser, weight)
    count = optimiser.state[weight]["step"]
    count.add_(10)
    _step(optimiser, weight)
    return [count, weight]
