"""The Python module on a GPU, or on the stand-in. It needs one."""

import copy
import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import weft


def test_each_way_to_name_the_device():
    x = weft.arange(3.0)
    moved = [x.cuda(), x.to("cuda"), x.to(0), x.to(weft.device("cuda", 0), non_blocking=True)]
    made = [
        weft.tensor([0.0, 1, 2], device="cuda"),
        weft.tensor(np.arange(3.0), device="cuda"),
        weft.as_tensor([0.0, 1, 2], device="cuda"),
        weft.tensor(moved[0]),
        moved[0].new_tensor([0, 1, 2]),
        copy.deepcopy(moved[0]),
    ]
    for each in moved + made:
        assert (each.device, each.is_cuda, each.get_device()) == (weft.device("cuda:0"), True, 0)
        assert each.tolist() == [0, 1, 2]
    assert weft.cuda.current_device() == 0
    assert weft.cuda.get_device_name() == weft.cuda.get_device_name("cuda:0")


def test_reading():
    x = weft.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda")
    assert repr(x.t()[0]) == "tensor([1., 3.], device='cuda:0')"
    assert float(x[[1], 0]) == 3
    assert x[x > 2].tolist() == [3, 4]
    assert weft.tensor([x[0], x[1]]).tolist() == x.numpy(force=True).tolist()
    with pytest.raises(TypeError, match="Use cpu"):
        x.numpy()


def test_dlpack_shares_device_memory():
    x = weft.zeros(2, 3, device="cuda")
    assert x.__dlpack_device__() == (2, 0)
    alias = weft.from_dlpack(x.t())
    x[0] = 7
    assert (alias.device, alias.data_ptr()) == (x.device, x.data_ptr())
    assert alias.tolist() == [[7, 0]] * 3
    consumer = weft.cuda.Stream()
    assert weft.from_dlpack(x.__dlpack__(stream=consumer.cuda_stream)).tolist() == x.tolist()


def test_the_ends_of_a_range_may_be_on_another_device():
    ends = weft.tensor([2.0, 4.0], device="cuda")
    ranges = weft.vmap(lambda end: weft.linspace(0, end, 3, device="cpu"))(ends)
    assert ranges.is_cpu and ranges.tolist() == [[0, 1, 2], [0, 2, 4]]


def test_what_a_device_is():
    own = weft.cuda.get_device_properties(0)
    assert own.name == weft.cuda.get_device_name(0)
    assert weft.cuda.get_device_capability("cuda:0") == (own.major, own.minor) >= (7, 0)
    free, total = weft.cuda.mem_get_info(0)
    assert 0 < free <= total == own.total_memory and own.multi_processor_count > 0
    with pytest.raises(RuntimeError, match="99"):
        weft.cuda.get_device_properties(99)


def test_a_device_is_current_for_a_block():
    last = weft.cuda.device_count() - 1
    with weft.cuda.device(last):
        x = weft.ones(1, device="cuda")
    assert (x.get_device(), weft.cuda.current_device()) == (last, 0)
    with weft.cuda.device_of(x), weft.cuda.device_of(x.cpu()):
        assert weft.cuda.current_device() == last


def test_memory_is_counted():
    cuda, size = weft.cuda, 4 << 20
    cuda.init()
    gc.collect()
    cuda.synchronize()
    cuda.empty_cache()
    cuda.reset_peak_memory_stats()
    before = cuda.memory_allocated()
    assert cuda.memory_reserved() == cuda.max_memory_allocated() == before
    x = weft.ones(size, dtype=weft.uint8).cuda()
    assert cuda.memory_allocated() == cuda.memory_reserved() == before + size
    del x
    assert (cuda.memory_allocated(), cuda.memory_reserved()) == (before, before + size)
    cuda.empty_cache()
    assert cuda.memory_reserved() == before
    assert cuda.max_memory_allocated() == cuda.max_memory_reserved() == before + size


def test_a_random_state_is_restored():
    state = weft.cuda.get_rng_state()
    drawn = weft.rand(3, device="cuda").tolist()
    weft.cuda.set_rng_state(state)
    assert weft.rand(3, device="cuda").tolist() == drawn != weft.rand(3, device="cuda").tolist()


def test_streams_and_events():
    side = weft.cuda.Stream()
    start, end = weft.cuda.Event(enable_timing=True), weft.cuda.Event(enable_timing=True)
    x = weft.ones(3, device="cuda")
    side.wait_stream(weft.cuda.current_stream())
    with weft.cuda.stream(side):
        assert weft.cuda.current_stream() == side == weft.cuda.ExternalStream(side.cuda_stream)
        start.record()
        x.mul_(2).record_stream(side)
        end.record()
    assert weft.cuda.current_stream() == weft.cuda.default_stream() != side
    end.wait()
    side.synchronize()
    assert side.query() and end.query() and start.elapsed_time(end) >= 0
    with side:
        assert x.tolist() == [2, 2, 2]
    with pytest.raises(TypeError, match="expected a CUDA stream"):
        x.record_stream(3)


def test_dlpack_asks_for_the_current_stream():
    asked = []

    class Producer:
        memory = weft.zeros(2, device="cuda")
        __dlpack_device__ = memory.__dlpack_device__

        def __dlpack__(self, stream=None):
            asked.append(stream)
            return self.memory.__dlpack__(stream=stream)

    with weft.cuda.Stream() as side:
        weft.from_dlpack(Producer())
    assert asked == [side.cuda_stream]


def test_the_two_switches_for_tf32_are_one():
    weft.backends.cuda.matmul.allow_tf32 = True
    assert weft.get_float32_matmul_precision() == "high"
    weft.set_float32_matmul_precision("highest")
    with pytest.warns(UserWarning, match="no effect"):
        weft.set_float32_matmul_precision("low")
    assert not weft.backends.cuda.matmul.allow_tf32


def test_a_library_is_found_in_nvidias_wheels(tmp_path):
    stand_in = Path(os.environ["LD_LIBRARY_PATH"].split(":")[0], "libcuda.so.1")
    for name in ["libcuda.so.1", "wheels/nvidia/cufft/lib/libcufft.so.11"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(stand_in)
    (tmp_path / "libnvrtc.so.13").symlink_to(stand_in)
    script = "import weft; print(weft.fft.fft(weft.ones(2, device='cuda')).real.tolist())"
    settings = {
        "LD_LIBRARY_PATH": str(tmp_path),
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path / 'wheels'}",
    }
    command = ["ld.so", "--inhibit-cache", sys.executable, "-c", script]
    output = subprocess.check_output(command, env=os.environ | settings, text=True)
    assert output == "[2.0, 0.0]\n"


def test_dlpack_has_the_producer_order_its_work_before_wefts():
    class Busy:
        """Its write is on a stream of its own, and lands only if the default one waits for that."""

        memory = weft.zeros(2, device="cuda")
        __dlpack_device__ = memory.__dlpack_device__

        def __dlpack__(self, stream=-1):
            if stream == 1:
                self.memory.add_(1)
            return self.memory.__dlpack__()

    assert weft.from_dlpack(Busy()).tolist() == [1, 1]
    assert weft.from_dlpack(Busy(), device="cpu", copy=True).tolist() == [2, 2]


def test_dlpack_moves_and_copies_on_request():
    x = weft.arange(3.0, device="cuda")
    shared = weft.from_dlpack(x, device="cuda", copy=False)
    copies = [
        weft.from_dlpack(x, copy=True),
        weft.from_dlpack(x, device="cpu"),
        weft.from_dlpack(np.arange(3.0), device="cuda"),
        weft.from_dlpack(x.cpu().__dlpack__(dl_device=(2, 0))),
    ]
    array = np.from_dlpack(x, device="cpu")
    x.zero_()
    assert [each.is_cuda for each in copies] == [True, False, True, True]
    assert [each.tolist() for each in [shared, array, *copies]] == [[0, 0, 0]] + [[0, 1, 2]] * 5
    with pytest.raises(BufferError, match="copy=False"):
        weft.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(BufferError, match="copy=False"):
        x.__dlpack__(dl_device=(1, 0), copy=False)


def test_a_module_moves_with_its_gradients_and_its_integers():
    norm = weft.nn.BatchNorm1d(2)
    norm(weft.eye(2)).sum().backward()
    for move, device in [(norm.cuda, "cuda"), (norm.cpu, "cpu"), (lambda: norm.to(0), "cuda")]:
        tensors = [*move().state_dict().values(), norm.bias.grad]
        assert {tensor.device.type for tensor in tensors} == {device}
        assert (norm.bias.grad.tolist(), norm.num_batches_tracked.tolist()) == ([2, 2], 1)


def test_a_custom_function_and_a_step_of_training():
    class Twice(weft.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, first, unused):
            assert unused.is_cuda and not weft.zeros(1).is_cuda
            return first * 2 + unused

    weight = weft.ones(3, device="cuda", requires_grad=True)
    Twice.apply(weight)[0].square().sum().backward()
    with weft.no_grad():
        weight -= 0.125 * weight.grad
    assert weight.grad.is_cuda and weight.tolist() == [0, 0, 0]
    with pytest.raises(RuntimeError, match="gradient is on cpu"):
        weight.grad = weft.ones(3)


@pytest.mark.parametrize("format", [None, "pytorch"])
@pytest.mark.parametrize("where", ["cuda", {"cpu": "cuda"}, lambda storage, _: storage.cuda()])
def test_a_checkpoint_goes_back_to_the_device_with_its_ties(format, where, tmp_path):
    table = weft.nn.Parameter(weft.arange(4.0, device="cuda"))
    weft.save([table, table.detach()[2:], np.arange(2)], tmp_path / "x", format=format)
    whole, part, array = weft.load(tmp_path / "x", where)
    part.zero_()
    assert whole.is_cuda and whole.is_leaf and whole.requires_grad
    assert (whole.tolist(), array.tolist()) == ([0, 1, 0, 0], [0, 1])


def test_an_archive_runs_on_the_gpu(tmp_path):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.GELU(), nn.Flatten(2), nn.Linear(9, 5), nn.Softmax(-1)
    )
    x = torch.randn(2, 2, 5, 5)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    y = weft.export.load(tmp_path / "model.pt2").to("cuda")(weft.from_dlpack(x).cuda())
    assert y.is_cuda
    torch.testing.assert_close(torch.from_dlpack(y.detach().cpu()), model(x))
