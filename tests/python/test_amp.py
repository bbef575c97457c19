"""Autocast and GradScaler. tests/conformance/transforms.py checks each op's dtype."""

import threading

import numpy as np
import pytest
import torch
import weft


def network(T):
    model = T.nn.Sequential(
        T.nn.Conv1d(2, 8, 3), T.nn.ReLU(), T.nn.Flatten(), T.nn.LayerNorm(48), T.nn.Linear(48, 4)
    )
    rng = np.random.default_rng(0)
    model.load_state_dict(
        {
            k: T.tensor(rng.uniform(-0.3, 0.3, tuple(x.shape)), dtype=T.float32)
            for k, x in model.state_dict().items()
        }
    )
    return model, T.tensor(rng.normal(size=(16, 2, 8)), dtype=T.float32)


def train(T):
    model, x = network(T)
    optimizer = T.optim.SGD(model.parameters(), lr=0.05)
    scaler = T.amp.GradScaler(
        "cpu", init_scale=2.0**33, growth_factor=2.0**11, backoff_factor=2.0**-11, growth_interval=3
    )
    scales, losses = [], []
    for _ in range(14):
        optimizer.zero_grad()
        with T.autocast("cpu", dtype=T.float16):
            y = model(x)
            loss = T.nn.functional.cross_entropy(y, T.arange(16) % 4)
        assert (y.dtype, loss.dtype) == (T.float16, T.float32)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        T.nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
        losses.append(loss.item())
    assert model[0].weight.grad.dtype == T.float32
    return scales, losses, scaler.state_dict()


def test_training_skips_the_steps_that_pytorch_skips():
    (scales, losses, state), expected = train(weft), train(torch)
    assert (scales, state) == (expected[0], expected[2])
    assert losses[0] == losses[1] > losses[-1]
    np.testing.assert_allclose(losses, expected[1], rtol=5e-3)


def test_casts_of_activations_take_no_kernel():
    x, w = weft.ones(64, 64), weft.ones(64, 64, dtype=weft.bfloat16)
    weft.eval(x, w)

    def launches(scope):
        weft.reset_stats()
        with scope:
            weft.eval(
                weft.nn.functional.mse_loss((x.sin() @ (w if scope._enabled else x)).relu(), x)
            )
        return weft.stats().kernels_launched

    assert launches(weft.autocast("cpu")) <= launches(weft.autocast("cpu", enabled=False))


def test_scopes_nest_and_belong_to_their_thread():
    x = weft.ones(2, 2)
    seen = []
    with weft.autocast("cpu"):
        with weft.autocast("cpu", enabled=False):
            seen.append((x @ x).dtype)
        thread = threading.Thread(target=lambda: seen.append((x @ x).dtype))
        thread.start()
        thread.join()
        seen += [(x @ x).dtype, (x.double() @ x.double()).dtype, x.clone().addmm_(x, x).dtype]
    assert seen == [weft.float32, weft.float32, weft.bfloat16, weft.float64, weft.float32]
    assert not weft.is_autocast_enabled("cpu")


def test_a_scaler_refuses_calls_out_of_order():
    model, x = network(weft)
    optimizer, scaler = weft.optim.SGD(model.parameters(), lr=0.1), weft.GradScaler("cpu")
    with pytest.raises(RuntimeError, match="must follow a step"):
        scaler.update()
    scaler.scale(model(x).mean()).backward()
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="has had its step"):
        scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="unscaled already"):
        scaler.unscale_(optimizer)
