"""Kinds of fault that users of tensor engines report. Each case must agree with PyTorch."""

import argparse
import collections
import copy
import io
import os
import pickle
import struct
import tempfile
import zipfile

import numpy as np

INF = float("inf")


def _values(T, *shape, seed=0, bound=3):
    """Small float32 integers in a fixed random order, so sums of their products are exact."""
    numbers = np.random.RandomState(seed).randint(-bound, bound + 1, shape)
    return T.from_numpy(numbers.astype(np.float32)).clone()


def _with_gradients(T, function, *inputs, upstream=None):
    """The result, then the gradient of each input."""
    leaves = [x.detach().clone().requires_grad_() for x in inputs]
    result = function(*leaves)
    result.backward(T.ones_like(result) if upstream is None else upstream)
    return [result] + [leaf.grad for leaf in leaves]


def _linear(T, inputs, outputs, seed=0):
    layer = T.nn.Linear(inputs, outputs)
    layer.load_state_dict(
        {
            "weight": _values(T, outputs, inputs, seed=seed),
            "bias": _values(T, outputs, seed=seed + 1),
        }
    )
    return layer


def _descend(T, optimiser, parameter, steps=3):
    for step in range(steps):
        optimiser.zero_grad()
        (parameter - _values(T, *parameter.shape, seed=step + 9)).square().sum().backward()
        optimiser.step()
    return parameter


def _round_trip(T, value, **options):
    stream = io.BytesIO()
    T.save(value, stream)
    stream.seek(0)
    return T.load(stream, **options)


def _pickled(value):
    return pickle.dumps(value, 2)[2:-1]


def _pytorch_file(extra):
    """PyTorch's zip format for {"weight": 4 floats, "extra": what those instructions make}."""
    storage = (
        b"("
        + _pickled("storage")
        + b"ctorch\nFloatStorage\n"
        + _pickled("0")
        + _pickled("cpu")
        + _pickled(4)
        + b"tQ"
    )
    tensor = (
        b"ctorch._utils\n_rebuild_tensor_v2\n("
        + storage
        + _pickled(0)
        + _pickled((4,))
        + _pickled((1,))
        + _pickled(False)
        + _pickled(collections.OrderedDict())
        + b"tR"
    )
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        entries = _pickled("weight") + tensor + _pickled("extra") + extra
        archive.writestr("run/data.pkl", b"\x80\x02}(" + entries + b"u.")
        archive.writestr("run/data/0", struct.pack("<4f", 1, -2, 3, 0.5))
        archive.writestr("run/version", "3\n")
    stream.seek(0)
    return stream


# Files.


def restored_model_survives_reopening_its_checkpoint(T):
    """Weights restored from a file die with the process once that file is opened for writing."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "last.pt")
        T.save(_linear(T, 64, 64).state_dict(), path)
        model = T.nn.Linear(64, 64)
        model.load_state_dict(T.load(path))
        with open(path, "wb"):
            return model(_values(T, 2, 64)).tolist()


def checkpoint_saved_back_through_a_handle(T):
    """Saving what was loaded into an open handle on the same path loses the checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "last.pt")
        T.save({"model": _linear(T, 64, 64).state_dict(), "epoch": 1}, path)
        checkpoint = T.load(path)
        checkpoint["epoch"] = 2
        with open(path, "wb") as handle:
            T.save(checkpoint, handle)
        return T.load(path)


def checkpoint_saved_back_by_path(T):
    """Saving over the file that tensors were loaded from zeroes them."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "last.pt")
        T.save({"w": _values(T, 5000)}, path)
        loaded = T.load(path)
        doubled = loaded["w"] * 2
        T.save({"w": loaded["w"] + 1}, path)
        return [doubled, loaded, T.load(path)]


def checkpoint_with_scheduler_milestones(T):
    """A Counter, as in a step schedule's state, makes a whole PyTorch checkpoint unreadable."""
    loaded = T.load(_pytorch_file(_pickled({"milestones": collections.Counter([30, 60])})))
    return [loaded["weight"], dict(loaded["extra"]["milestones"])]


def checkpoint_with_training_arguments(T):
    """Parsed arguments stored beside the weights keep the weights from being read."""
    extra = _pickled(argparse.Namespace(rate=0.1))
    return T.load(_pytorch_file(extra), weights_only=False)["weight"]


def checkpoint_with_wide_integers(T):
    """An integer past 63 bits, such as a generator's state, is read back rounded."""
    state = np.random.default_rng(5).bit_generator.state
    return T.load(_pytorch_file(_pickled(state)))["extra"]


def checkpoint_with_plain_values(T):
    """Floats and nested containers beside the weights are refused or altered."""
    extra = {"best": 1e-6, "history": [0.5, INF, None], (1, 2): {"deep": ("text", True)}}
    return T.load(_pytorch_file(_pickled(extra)))


def saving_a_numpy_metric(T):
    """A checkpoint cannot be written if a score in it is a NumPy scalar."""
    state = {"w": T.ones(2), "score": np.array([0.25, 0.5], np.float32).mean()}
    return _round_trip(T, state, weights_only=False)


def load_with_a_location_function(T):
    """map_location is refused when it is a function."""
    return _round_trip(T, {"w": _values(T, 3)}, map_location=lambda storage, where: storage)


def load_from_the_middle_of_a_stream(T):
    """Loading rewinds a stream instead of reading from where it stands."""
    stream = io.BytesIO()
    stream.write(b"my own header")
    T.save(_values(T, 2, 3), stream)
    stream.seek(13)
    return T.load(stream)


def tied_tensors_stay_tied_in_a_checkpoint(T):
    """Tensors that share memory are saved twice and come back unrelated."""
    table = _values(T, 6, 4)
    loaded = _round_trip(T, {"embedding": table, "head": table})
    loaded["embedding"].add_(1)
    return loaded


# Modules and grad modes.


def no_grad_decorates_a_generator(T):
    """A grad-mode decorator ends before a generator's body starts to run."""
    weight = T.ones(3, requires_grad=True)

    @T.no_grad()
    def stream():
        for step in range(3):
            yield weight * step

    return [(token.requires_grad, T.is_grad_enabled()) for token in stream()]


def child_replaced_through_the_registry(T):
    """A module's registry and its attributes disagree, so forward uses the replaced layer."""

    class Net(T.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = _linear(T, 3, 2)

        def forward(self, x):
            return self.head(x)

    net = Net()
    net._modules["head"] = _linear(T, 3, 2, seed=4)
    return [dict(net.state_dict()), net(_values(T, 2, 3))]


def extra_state_reaches_the_checkpoint(T):
    """A module's own save and load methods are never called, so its state is lost."""

    class Counting(T.nn.Module):
        seen = 0

        def get_extra_state(self):
            return {"seen": self.seen}

        def set_extra_state(self, state):
            self.seen = state["seen"]

    trained, fresh = T.nn.Sequential(Counting()), T.nn.Sequential(Counting())
    trained[0].seen = 12
    fresh.load_state_dict(trained.state_dict())
    return fresh[0].seen


def float_cast_leaves_complex_buffers(T):
    """A module's cast to a float dtype throws away the imaginary parts of its complex tensors."""
    module = _linear(T, 2, 2)
    module.register_buffer("turns", T.polar(T.ones(4), T.arange(4.0)))
    return module.float().turns


def batch_norm_reset_clears_statistics(T):
    """Resetting a batch norm keeps its running statistics."""
    norm = T.nn.BatchNorm1d(3)
    norm(_values(T, 8, 3) + 5)
    norm.reset_parameters()
    return dict(norm.state_dict())


def batch_norm_tracking_switched_off(T):
    """Running statistics still move after tracking is switched off."""
    norm = T.nn.BatchNorm1d(3, momentum=None)
    for seed in range(3):
        norm(_values(T, 8, 3, seed=seed) + 2)
    norm.track_running_stats = False
    frozen = norm(_values(T, 8, 3, seed=7))
    return [frozen, norm.eval()(_values(T, 8, 3)), dict(norm.state_dict())]


def deep_copy_keeps_views_together(T):
    """A deep copy separates tensors that shared memory."""
    flat = _values(T, 10)
    whole, part = copy.deepcopy([flat, flat[4:].view(2, 3)])
    part.mul_(5)
    return [whole, flat]


# Optimisers.


def optimiser_with_factored_state_resumes(T):
    """Optimiser state whose shape is not its parameter's cannot be loaded back."""

    class Factored(T.optim.Optimizer):
        def __init__(self, parameters):
            super().__init__(parameters, {"lr": 0.1})

    weight = T.nn.Parameter(_values(T, 3, 4))
    before, after = Factored([weight]), Factored([weight])
    before.state[weight].update(rows=_values(T, 3), columns=_values(T, 4))
    after.load_state_dict(before.state_dict())
    return after.state[weight]


def adamw_stays_decoupled_after_loading(T):
    """Loading Adam's state into AdamW turns its weight decay into the coupled kind."""
    weight = T.nn.Parameter(_values(T, 5))
    first = T.optim.Adam([weight], lr=0.1, weight_decay=0.5)
    _descend(T, first, weight)
    second = T.optim.AdamW([weight], lr=0.1, weight_decay=0.5)
    second.load_state_dict(first.state_dict())
    return _descend(T, second, weight)


def adam_step_count_is_a_tensor(T):
    """The step count in an optimiser's state is a number where callers expect a tensor."""
    weight = T.nn.Parameter(_values(T, 5))
    optimiser = T.optim.Adam([weight], lr=0.1)
    _descend(T, optimiser, weight)
    return optimiser.state_dict()["state"][0]["step"]


def optimiser_state_from_before_any_step(T):
    """An optimiser that loaded an empty state fails at its first step."""
    weight = T.nn.Parameter(_values(T, 5))
    optimiser = T.optim.Adam([{"params": [weight]}, {"params": []}], lr=0.1, amsgrad=True)
    optimiser.load_state_dict(_round_trip(T, optimiser.state_dict()))
    return _descend(T, optimiser, weight)


# Gradients and precision.


def half_log_softmax_gradient_under_loss_scaling(T):
    """A float16 backward rule overflows in between, although the gradient itself fits."""
    upstream = T.full((2, 512), 256.0).half()
    logits = T.zeros(2, 512).half()
    gradient = _with_gradients(T, lambda x: x.log_softmax(1), logits, upstream=upstream)[1]
    return gradient.abs() < 4


def half_maximum_with_many_ties(T):
    """Ties are counted in float16, which overflows, so every gradient is zero."""
    upstream = T.tensor(2048.0).half()
    return _with_gradients(T, T.max, T.zeros(256, 512).half(), upstream=upstream)


def running_product_gradient_past_a_zero(T):
    """Factors after a zero overflow in the backward rule, and every gradient becomes NaN."""
    factors = T.cat([T.tensor([2.0, 0.0, 3.0, 0.0]), T.full((50,), 10.0)])
    return _with_gradients(T, lambda x: x.cumprod(0), factors)


def smallest_distance_is_zero(T):
    """An infinite gradient into a whole-tensor extreme gives NaN to the elements that lost."""
    return _with_gradients(T, lambda x: x.min().sqrt(), T.tensor([4.0, 0.0, 9.0, 1.0]))


def confident_negative_logits_keep_a_gradient(T):
    """A small gradient is taken as the difference of two numbers near 1, and vanishes."""

    def loss(x):
        return T.nn.functional.binary_cross_entropy_with_logits(x, T.zeros(3), reduction="sum")

    return _with_gradients(T, loss, T.tensor([-20.0, -17.0, -40.0]))[1].log()


def deviation_of_very_large_values(T):
    """Squared deviations overflow float32 although the standard deviation fits."""
    x = _values(T, 4, 250) * 1e19 + 1e20
    return [x.std() / 1e19, x.std(1) / 1e19]


def layer_norm_of_constant_rows(T):
    """The mean of equal values is off by a rounding, which normalising magnifies."""
    rows = (T.arange(40.0) * 23.7 + 60.1).unsqueeze(1).repeat(1, 768)
    return T.nn.functional.layer_norm(rows, (768,))


def determinant_with_mixed_scales(T):
    """Pivots are multiplied lane by lane, so one lane overflows while another underflows."""
    return T.linalg.det(T.diag(T.tensor([64.0, 1 / 64]).repeat(256)))


def division_gradient_at_extreme_sizes(T):
    """The divisor's gradient overflows or underflows through its square."""
    sizes = T.tensor([1e20, 1e-30, 3.0])
    _, of_top, of_bottom = _with_gradients(T, T.div, sizes, sizes)
    return [of_top * sizes, of_bottom * sizes]


def attention_rows_with_every_key_masked(T):
    """A query that may see no key gives NaN in the result and in all gradients."""
    allowed = T.ones(4, 5, dtype=T.bool)
    allowed[2] = False
    additive = T.zeros(4, 5).masked_fill(~allowed, -INF)
    operands = [_values(T, 1, 2, n, 8, seed=seed) / 4 for seed, n in enumerate((4, 5, 5))]
    attend = T.nn.functional.scaled_dot_product_attention
    return [
        _with_gradients(T, lambda q, k, v, mask=mask: attend(q, k, v, mask), *operands)
        for mask in (allowed, additive)
    ]


def smoothed_weighted_loss_with_ignored_rows(T):
    """Ignored rows enter a smoothed and weighted cross entropy, or index its weights."""
    target, weight = T.tensor([2, -100, 0, 3, -100]), T.tensor([0.5, 1.0, 2.0, 0.25])
    return [
        _with_gradients(
            T,
            lambda x, how=how: T.nn.functional.cross_entropy(
                x, target, weight, reduction=how, label_smoothing=0.2
            ),
            _values(T, 5, 4),
        )
        for how in ("mean", "sum", "none")
    ]


# Convolution, pooling and fusion.


def dilated_pooling_next_to_padding(T):
    """A dilated window that starts in the padding reads the wrong elements or reports none."""
    F = T.nn.functional
    x = _values(T, 1, 2, 9, 8, bound=50)
    return [
        F.max_pool2d(x, (2, 3), 1, 1, (2, 3), return_indices=True),
        _with_gradients(T, lambda y: F.max_pool2d(y, 3, 2, 1, (1, 2)), x),
        _with_gradients(T, lambda y: F.max_pool2d(y, 3, 2, 1), T.full((1, 1, 5, 5), -INF)),
    ]


def transposed_convolution_with_stride_and_dilation(T):
    """Stride and dilation are mixed up in a transposed convolution or in its gradients."""
    return [
        _with_gradients(
            T,
            lambda x, w, stride=stride, dilation=dilation: T.nn.functional.conv_transpose2d(
                x, w, None, stride, 2, stride - 1, 2, dilation
            ),
            _values(T, 2, 4, 5, 6),
            _values(T, 4, 3, 3, 2),
        )
        for stride, dilation in ((2, 1), (2, 2), (3, 2), (1, 3), (5, 1))
    ]


def epilogue_that_reorders_the_product(T):
    """Work fused after a matmul reads the product at other places than it writes."""
    results = []
    for rows in (64, 128, 192):
        product = _values(T, rows, 40) @ _values(T, 40, 64, seed=1) + _values(T, 64, seed=2)
        tiles = product.view(rows // 16, 4, 4, 64).transpose(1, 2).reshape(rows, 64)
        results.append((tiles.relu() + product.flip(1)).tolist())
    return results


def product_written_over_its_own_operand(T):
    """A matmul's result goes into a buffer that the matmul is still reading."""
    x, w = _values(T, 130, 130, bound=1), _values(T, 130, 130, seed=1, bound=1)
    x.tolist()
    x += x @ w
    x.tolist()
    w.copy_(w @ w + x[0])
    return [x, w]


# The compiler itself.


def cast_of_a_transposed_copy_beside_a_plain_reader(T):
    """LLVM recurses until the stack ends while it compiles this kernel for AVX2."""
    x = T.from_numpy(np.arange(625).reshape(5, 5, 5, 5)).clone()
    return [x.to(T.float64, memory_format=T.channels_last), x]


def many_library_functions_in_one_kernel(T):
    """The loader reserves too little for a kernel that calls many different functions."""
    x = T.linspace(0.1, 0.9, 64, dtype=T.float64)
    x.tolist()
    names = [
        "tan",
        "expm1",
        "exp2",
        "log2",
        "log10",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "asinh",
        "atanh",
        "erf",
        "log1p",
        "sin",
        "cos",
    ]
    return sum(getattr(x, name)() for name in names) + (x + 1).acosh()


def running_product_that_comes_back_into_range(T):
    """A float32 scan overflows where PyTorch's wider accumulator does not."""
    return T.tensor([1e30, 1e30, 1e-30, 1e-30]).cumprod(0)[-1]


# Carrying on after an error.


def training_skips_a_batch_with_a_bad_token(T):
    """One caught error leaves every parameter unreadable for good."""
    table, losses = _values(T, 10, 3).requires_grad_(), []
    optimiser = T.optim.Adam([table], lr=0.1)
    for tokens in ([1, 2], [1, 10], [1, 2], [3, 4]):
        try:
            optimiser.zero_grad()
            loss = T.nn.functional.embedding(T.tensor(tokens), table).square().sum()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        except IndexError:
            losses.append("skipped")
    return [losses, table]


def cache_keeps_its_rows_after_a_bad_write(T):
    """A write whose computed index is out of range takes the rows that were already there."""
    table, cache = _values(T, 10, 4), T.zeros(8, 4)
    cache[0] = table[1]
    try:
        cache[1:2] = table[T.tensor([0.5, 2.0]).argmax(0, keepdim=True) + 10]
        cache[1].tolist()
    except IndexError:
        pass
    return cache
