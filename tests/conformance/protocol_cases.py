"""What `Module`, the grad modes, `copy` and DLPack promise to code that extends or calls them."""

import collections
import copy
import functools

import numpy as np


def _ramp(T, *shape):
    return (T.arange(float(np.prod(shape))).view(shape) * 3 % 7 - 2).clone()


def _linear(T, inputs=2, outputs=2, shift=0):
    layer = T.nn.Linear(inputs, outputs)
    layer.weight.data = _ramp(T, outputs, inputs) + shift
    layer.bias.data = _ramp(T, outputs) - shift
    return layer


def _nested(T, module):
    return T.nn.Sequential(T.nn.ModuleDict({"inner": module}))


def _raises(kind, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind:
        return True
    return False


# Registries.


def registries_written_directly(T):
    layer, x = _linear(T), _ramp(T, 3, 2)
    source = _ramp(T, 2, 2).requires_grad_()
    layer._parameters["weight"] = source * 2
    layer(x).sum().backward()
    layer._buffers["shift"] = T.ones(2)
    layer._parameters["bias"] = None
    return [source.grad, layer(x), layer.shift, list(layer.state_dict())]


def registries_replaced_whole(T):
    net = T.nn.Sequential(_linear(T), T.nn.ReLU())
    children = collections.OrderedDict(only=_linear(T, shift=1))
    net._modules = children
    children["later"] = T.nn.Tanh()
    return [net(_ramp(T, 3, 2)), net.later is children["later"], hasattr(net, "0")]


def parameter_swapped_for_a_plain_tensor(T):
    layer = _linear(T)
    del layer._parameters["weight"]
    missing = not hasattr(layer, "weight")
    layer.weight = T.ones(2, 2)
    result = layer(_ramp(T, 3, 2))
    layer.weight = T.nn.Parameter(T.zeros(2, 2))
    return [missing, result, layer(_ramp(T, 3, 2)), list(layer.state_dict())]


def members_are_not_in_the_instance_dictionary(T):
    norm = T.nn.BatchNorm1d(2)
    names = ["weight", "running_mean"]
    return [[name in vars(norm), name in dir(norm)] for name in names]


def shallow_copy_shares_the_registries(T):
    layer = _linear(T)
    twin = copy.copy(layer)
    twin.bias = None
    return [layer.bias, layer(_ramp(T, 1, 2))]


def wrapper_that_falls_back_to_its_child(T):
    class Wrapper(T.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = _linear(T)

        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(self.inner, name)

    wrapper = Wrapper()
    return [wrapper.in_features, wrapper.weight, hasattr(wrapper, "absent")]


def assignment_goes_through_the_register_methods(T):
    calls = []

    class Watched(T.nn.Module):
        def register_parameter(self, name, param):
            calls.append(name)
            super().register_parameter(name, param)

        def register_buffer(self, name, tensor, persistent=True):
            calls.append((name, persistent))
            super().register_buffer(name, tensor, persistent)

        def add_module(self, name, module):
            calls.append(name)
            super().add_module(name, module)

    module = Watched()
    module.weight = T.nn.Parameter(T.ones(1))
    module.weight = None
    module.register_buffer("cache", T.ones(1), persistent=False)
    module.cache = T.zeros(1)
    module.register_module("child", T.nn.ReLU())
    module.other = T.nn.ReLU()
    return [calls, list(module.state_dict())]


def persistence_is_a_set_that_may_be_changed(T):
    module = T.nn.Module()
    for name in "abc":
        module.register_buffer(name, T.ones(1), persistent=False)
    module._non_persistent_buffers_set.discard("a")
    module.b = T.nn.Parameter(T.ones(1))
    del module.c
    return [list(module.state_dict()), sorted(module._non_persistent_buffers_set)]


def member_that_a_class_attribute_would_hide(T):
    class Hiding(T.nn.Module):
        scale = None

    return _raises(KeyError, setattr, Hiding(), "scale", T.nn.Parameter(T.ones(1)))


def walks_call_each_childs_own_methods(T):
    class Opaque(T.nn.Sequential):
        def named_modules(self, memo=None, prefix="", remove_duplicate=True):
            yield prefix, self

    shared = _linear(T)
    net = T.nn.Sequential(shared, Opaque(_linear(T)), shared)
    net[0].back = net
    once = [name for name, _ in net.named_parameters()]
    del net[0].back
    return [
        once,
        [name for name, _ in net.named_parameters("all", remove_duplicate=False)],
        [name for name, _ in net.named_modules({shared})],
    ]


def members_by_path(T):
    net = _nested(T, T.nn.BatchNorm1d(2))
    return [
        net.get_submodule("0.inner") is net[0]["inner"],
        net.get_parameter("0.inner.weight"),
        net.get_buffer("0.inner.running_var"),
        _raises(AttributeError, net.get_buffer, "0.inner.weight"),
        _raises(AttributeError, net.get_parameter, "0.inner.running_var"),
    ]


def containers_are_edited_in_place(T):
    results = []
    for net in (T.nn.Sequential(), T.nn.ModuleList()):
        net.extend([T.nn.ReLU(), _linear(T), T.nn.Tanh()])
        net.insert(1, T.nn.GELU())
        del net[0]
        results.append([type(net.pop(-1)).__name__, list(net.state_dict()), len(net)])
    table = T.nn.ModuleDict({"a": _linear(T), "b": _linear(T)})
    table.pop("a")
    return [results, "a" in table, hasattr(table, "a"), list(table.state_dict())]


def slice_keeps_the_containers_class(T):
    class Residual(T.nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    return Residual(_linear(T), T.nn.ReLU(), _linear(T))[:2](_ramp(T, 3, 2))


def next_base_class_is_initialised_on_request(T):
    class Tagged:
        def __init__(self, tag):
            self.tag = tag

    class Both(T.nn.Module, Tagged):
        call_super_init = True

    return [Both("x").tag, _raises(TypeError, T.nn.Module, 1)]


def printing_asks_the_module(T):
    class Named(T.nn.Module):
        def _get_name(self):
            return "Other"

        def extra_repr(self):
            return "one\ntwo"

    return repr(T.nn.Sequential(Named()))


# Calls and hooks.


def forward_hooks_with_their_options(T):
    class Scale(T.nn.Module):
        def forward(self, x, factor=1):
            return x * factor

    module, x = Scale(), _ramp(T, 2)
    module.register_forward_pre_hook(lambda m, args: args[0] + 1)
    module.register_forward_pre_hook(
        lambda m, args, kwargs: ((args[0] * 2,), {"factor": 3}), with_kwargs=True, prepend=True
    )
    module.register_forward_hook(lambda m, args, y: y * y)
    with module.register_forward_hook(
        lambda m, args, kwargs, y: y - kwargs["factor"], with_kwargs=True, prepend=True
    ) as handle:
        inside = [module(x), handle.id in module._forward_hooks]
    after = module(x)
    module._forward_pre_hooks.clear()
    module._forward_hooks[-1] = lambda m, args, y: -y
    return [inside, after, module(x), copy.deepcopy(module)(x)]


def hook_that_runs_although_forward_fails(T):
    layer, calls = _linear(T), []
    layer.register_forward_hook(lambda m, args, y: calls.append("plain"))
    layer.register_forward_hook(lambda m, args, y: calls.append(y is None), always_call=True)
    layer(T.ones(2))
    return [_raises(RuntimeError, layer, T.ones(3)), calls]


def backward_hooks_see_and_change_gradients(T):
    class Two(T.nn.Module):
        def forward(self, x, count, y):
            return x * y * count, "text", x + 1

    module, seen = Two(), []
    module.register_full_backward_pre_hook(lambda m, out: (out[0] * 2, None, out[2]))
    module.register_full_backward_hook(lambda m, inputs, out: seen.append((inputs, out)))
    module.register_full_backward_hook(lambda m, inputs, out: (inputs[0] + 1, None, None))
    x = _ramp(T, 3).requires_grad_()
    module(x, 2, T.ones(3))[0].square().sum().backward()
    return [seen, x.grad]


def backward_hook_of_a_first_layer(T):
    net, seen = T.nn.Sequential(_linear(T), _linear(T)), []
    for layer in net:
        layer.register_full_backward_hook(lambda m, inputs, out: seen.append((inputs, out)))
    for _ in range(2):
        net(_ramp(T, 3, 2)).square().sum().backward()
    return [seen, net[0].weight.grad]


def layers_call_their_overridden_steps(T):
    class Doubled(T.nn.Conv1d):
        def _conv_forward(self, x, weight, bias):
            return super()._conv_forward(x, T.ones_like(weight) * 2, None)

        def _call_impl(self, x):
            return super()._call_impl(x) + 1

    class AnyRank(T.nn.BatchNorm1d):
        def _check_input_dim(self, x):
            pass

        def reset_running_stats(self):
            self.running_mean.fill_(4)

    return [Doubled(1, 1, 2)(_ramp(T, 1, 1, 4)), AnyRank(2).eval()(_ramp(T, 1, 2, 2, 2))]


# State dicts.


def state_dict_calls_each_override_and_hook_in_order(T):
    calls = []

    class Noting(T.nn.Linear):
        _version = 7

        def state_dict(self, destination=None, prefix="", keep_vars=False):
            calls.append(("state_dict", prefix))
            return super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            calls.append("save")
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "more"] = T.ones(1)

        def get_extra_state(self):
            calls.append("extra")
            return "text"

    def after(module, state, prefix, metadata):
        calls.append(("after", prefix, metadata))
        del state[prefix + "bias"]

    module = Noting(1, 1)
    module.register_state_dict_pre_hook(lambda m, *rest: calls.append(("before", *rest)))
    module.register_state_dict_post_hook(after)
    net = _nested(T, module)
    state = net.state_dict(prefix="net.")
    net._register_state_dict_hook(lambda m, state, *rest: {"only": len(state)})
    return [list(state), dict(state._metadata), net.state_dict(), calls]


def loading_calls_each_override_and_hook_in_order(T):
    calls = []

    class Renamed(T.nn.Linear):
        _version = 2

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            calls.append((prefix, dict(metadata), list(state), rest[0]))
            state[prefix + "weight"] = state.pop(prefix + "kernel")
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            calls.append(self.weight.tolist())

    def forgive(module, keys):
        calls.append([list(keys.missing_keys), list(keys.unexpected_keys)])
        keys.missing_keys.clear()
        keys.unexpected_keys.clear()

    module = Renamed(1, 1)
    module.register_load_state_dict_pre_hook(lambda m, state, *rest: calls.append(m is module))
    module._register_load_state_dict_pre_hook(lambda state, prefix, *rest: calls.append(prefix))
    net = _nested(T, module)
    net.register_load_state_dict_post_hook(forgive)
    state = collections.OrderedDict({"0.inner.kernel": T.ones(1, 1), "0.else.x": 1, "y": 2})
    state._metadata = {"0.inner": {"version": 1}}
    return [tuple(net.load_state_dict(state)), calls, list(state)]


def extra_state_that_is_missing_or_unexpected(T):
    class Keeps(T.nn.Module):
        def set_extra_state(self, state):
            self.kept = state

    return [
        tuple(_nested(T, Keeps()).load_state_dict({}, strict=False)),
        tuple(T.nn.ReLU().load_state_dict({"_extra_state": 1}, strict=False)),
    ]


def override_that_resizes_a_buffer_or_reports_an_error(T):
    class Growing(T.nn.Module):
        def _load_from_state_dict(self, state, prefix, metadata, strict, missing, extra, errors):
            self.table = T.empty_like(state[prefix + "table"])
            if len(self.table) > 4:
                errors.append("too long")
            super()._load_from_state_dict(state, prefix, metadata, strict, missing, extra, errors)

    module = Growing()
    module.register_buffer("table", T.zeros(0))
    module.load_state_dict({"table": _ramp(T, 3)})
    table = module.table
    return [table, _raises(RuntimeError, module.load_state_dict, {"table": T.ones(5)}, False)]


def loading_by_assignment(T):
    norm = T.nn.BatchNorm1d(2)
    norm.bias.requires_grad_(False)
    state = T.nn.BatchNorm1d(2).double().state_dict()
    norm.load_state_dict(state, assign=True)
    state["weight"].add_(1)
    kinds = [(isinstance(p, T.nn.Parameter), p.requires_grad) for p in norm.parameters()]
    return [norm.weight, kinds, norm.running_mean is state["running_mean"]]


def batch_count_may_be_absent_only_from_an_old_state(T):
    norm = T.nn.BatchNorm1d(2)
    state = norm.state_dict()
    del state["num_batches_tracked"]
    results = [tuple(norm.load_state_dict(each, strict=False)) for each in (state, dict(state))]
    norm.load_state_dict({**state, "num_batches_tracked": T.tensor([5])})
    return [results, norm.num_batches_tracked]


# Casts.


def casts_reach_an_overridden_apply(T):
    class Cached(T.nn.Module):
        cache = T.ones(2)

        def _apply(self, fn, recurse=True):
            self.cache = fn(self.cache)
            return super()._apply(fn, recurse)

    net = _nested(T, Cached())
    casts = [net.double, net.half, net.bfloat16, net.float, net.cpu, lambda: net.to(T.float64)]
    return [cast()[0]["inner"].cache.dtype for cast in casts]


def casts_of_each_kind_of_tensor(T):
    module = T.nn.Module()
    module.turn = T.nn.Parameter(T.tensor([1 + 2j]))
    module.register_buffer("count", T.tensor(3))
    module.register_buffer("image", _ramp(T, 1, 2, 2, 2))
    count = module.count
    casts = [module.double, module.half, module.bfloat16, module.float]
    results = [[each.clone() for each in cast().state_dict().values()] for cast in casts]
    module.to(memory_format=T.channels_last)
    return [results, module.count is count, module.image.stride()]


def cast_keeps_parameters_gradients_and_their_hooks(T):
    layer = _linear(T)
    layer.weight.register_hook(lambda gradient: gradient * 10)
    layer(_ramp(T, 3, 2)).sum().backward()
    weight, gradient = layer.weight, layer.weight.grad
    layer.double().zero_grad(set_to_none=False)
    layer(_ramp(T, 3, 2).double()).sum().backward()
    return [layer.weight is weight, weight.grad is gradient, gradient]


def batch_norm_with_statistics_taken_away(T):
    norm, x = T.nn.BatchNorm1d(2), _ramp(T, 4, 2)
    norm.num_batches_tracked = None
    norm(x)
    norm.track_running_stats = False
    norm.reset_parameters()
    kept = norm.running_mean
    norm.running_mean = norm.running_var = None
    return [kept, norm.eval()(x)]


def padding_index_is_counted_from_the_start(T):
    table = T.nn.Embedding(5, 2, padding_idx=-2)
    return [table.padding_idx, table.weight[3]]


# Copies.


def deep_copy_keeps_layouts_and_sharing(T):
    z = T.complex(_ramp(T, 2, 3), _ramp(T, 2, 3) + 1)
    copies = copy.deepcopy([z.t(), z[1], z[0].expand(2, 3)])
    copies[0].mul_(2)
    return [z, copies, [(each.stride(), each.storage_offset()) for each in copies]]


def deep_copy_keeps_attributes_and_gradients(T):
    x, y = _ramp(T, 2).requires_grad_(), _ramp(T, 2).requires_grad_()
    x.grad = y.grad = T.ones(2)
    x.notes = ["first"]
    a, b = copy.deepcopy([x, y])
    a.notes.append("second")
    return [a, a.requires_grad, a.grad, a.grad is b.grad, a.grad is x.grad, a.notes, x.notes]


def deep_copy_of_a_module_with_a_view_as_a_buffer(T):
    module = T.nn.Module()
    module.register_buffer("whole", T.zeros(4))
    module.register_buffer("part", module.whole[2:])
    twin = copy.deepcopy(module)
    twin.part.add_(1)
    return [twin.whole, module.whole]


def shallow_copy_of_a_tensor(T):
    x = _ramp(T, 3)
    x.note = "kept"
    y = copy.copy(x)
    y.add_(1)
    return [x, y is x, y.note]


def parameter_class_with_its_own_new(T):
    class Tagged(T.nn.Parameter):
        def __new__(cls, data, requires_grad=False, tag=None):
            parameter = super().__new__(cls, data * 2, requires_grad)
            parameter.tag = tag
            return parameter

    parameter = Tagged(T.ones(2), tag="x")
    return [parameter.tolist(), parameter.requires_grad, parameter.tag]


# Grad modes.


def generator_gets_what_is_sent_and_thrown(T):
    seen = []

    @T.no_grad()
    def body():
        try:
            seen.append([(yield 1), T.is_grad_enabled()])
            yield 2
        except KeyError:
            seen.append(["thrown", T.is_grad_enabled()])
            yield 3
        finally:
            seen.append(["end", T.is_grad_enabled()])
        return "done"

    thrown, closed = body(), body()
    seen.extend([next(thrown), thrown.send("sent"), thrown.throw(KeyError()), next(closed)])
    closed.close()
    try:
        next(thrown)
    except StopIteration as end:
        seen.append(end.value)
    return [seen, T.is_grad_enabled()]


def each_mode_decorates_a_generator(T):
    def body():
        for _ in range(2):
            yield T.is_grad_enabled()

    results = []
    for outside in (True, False):
        with T.set_grad_enabled(outside):
            modes = [T.no_grad, T.enable_grad, T.enable_grad(), T.inference_mode]
            modes += [T.inference_mode(), functools.partial(_switched, T, not outside)]
            for mode in modes:
                results.append([(inside, T.is_grad_enabled()) for inside in mode(body)()])
    return results


def _switched(T, enabled, function):
    return T.set_grad_enabled(enabled)(function)


def grad_modes_are_classes(T):
    entered = []

    class Counting(T.no_grad):
        def __enter__(self):
            entered.append(True)
            super().__enter__()

    return [Counting()(T.is_grad_enabled)(), entered, isinstance(T.no_grad(), T.no_grad)]


def switch_that_is_entered_later(T):
    switch = T.set_grad_enabled(False)
    T.set_grad_enabled(True)
    seen = []
    for _ in range(2):
        with switch:
            seen.append(T.is_grad_enabled())
    return [seen, T.is_grad_enabled()]


def views_made_with_gradients_off(T):
    weight = _ramp(T, 2, 3).requires_grad_()
    with T.no_grad():
        views = [weight[0], weight.t(), weight.view(-1)[1:], *weight.unbind(), (weight * 2)[0]]
        array = weight[0].numpy()
    flags = [(view.requires_grad, view.is_leaf, view.grad_fn is None) for view in views]
    (views[0] * weight[1]).sum().backward()
    return [flags, array, weight.grad, views[0].grad, (views[1] * 2).requires_grad]


def custom_function_that_returns_a_view(T):
    class Reversed(T.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x[1:])
            return x.view_as(x)

        @staticmethod
        def backward(ctx, gradient):
            return -gradient * ctx.saved_tensors[0].sum()

    x = _ramp(T, 3).requires_grad_()
    Reversed.apply(x).square().sum().backward()
    return x.grad


# DLPack.


def dlpack_copies_on_request(T):
    array = np.zeros(3)
    tensors = [T.from_dlpack(array, copy=how, device="cpu") for how in (None, False, True)]
    exported = [np.from_dlpack(tensors[0], copy=how) for how in (None, False, True)]
    array += 1
    return [tensors, exported]


def dlpack_refusals_are_buffer_errors(T):
    return [
        _raises(BufferError, np.from_dlpack, T.ones(2, requires_grad=True)),
        _raises(BufferError, T.from_dlpack, np.arange(2, dtype=">i4")),
    ]
