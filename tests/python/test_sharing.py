"""Memory shared with NumPy and DLPack, and the GIL."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest
import weft

DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("there", [weft.from_numpy, weft.from_dlpack])
@pytest.mark.parametrize("back", [weft.Tensor.numpy, np.from_dlpack, np.asarray])
def test_a_round_trip_copies_nothing(dtype, there, back):
    array = np.zeros((3, 4), dtype)[:, 1::2]
    tensor = there(array)
    result = back(tensor)
    assert tensor.dtype is getattr(weft, dtype)
    assert (result.ctypes.data, result.strides) == (array.ctypes.data, array.strides)
    tensor[1] = 1
    assert array[1].all() and result.flags.writeable


def test_each_side_keeps_the_memory_alive_and_then_lets_go():
    array = np.arange(4.0)
    watcher = weakref.ref(array)
    view = weft.from_numpy(array)[1:]
    del array
    assert watcher() is not None and view.tolist() == [1, 2, 3]
    del view
    assert watcher() is None

    gc.collect()
    before = weft.stats().bytes_in_use
    exported = (weft.arange(1000) * 2).numpy()
    assert exported[-1] == 1998 and weft.stats().bytes_in_use == before + 8000
    del exported
    assert weft.stats().bytes_in_use == before


def test_a_tensor_is_lazy_again_after_its_last_export():
    x = weft.ones(4)
    first, second = x.numpy(), x[1:].numpy()
    del first
    assert x.add_(1).is_evaluated() and second[0] == 2
    del second
    assert not x.add_(1).is_evaluated()


def test_a_read_only_array_can_be_read_but_never_written():
    array = np.frombuffer(bytes(range(200)), np.uint8)
    x = weft.from_numpy(array)
    for write in (lambda: x.add_(1), lambda: x[3:5].zero_(), lambda: x.__setitem__([0], 9)):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert (x + 1).tolist() == list(range(1, 201)) and not x.numpy().flags.writeable


def test_shared_memory_cannot_be_moved_by_a_resize():
    with pytest.raises(RuntimeError, match="shared with the host"):
        weft.from_numpy(np.zeros(2)).resize_(100)


def test_a_copy_takes_any_order_and_alignment():
    unaligned = np.frombuffer(bytes(17), np.float64, offset=1)
    for array in (np.arange(4)[::-1], np.arange(4, dtype=">i4"), unaligned):
        assert weft.tensor(array).tolist() == array.tolist()
        with pytest.raises(
            (ValueError, TypeError, RuntimeError), match="stride|byte order|address"
        ):
            weft.from_numpy(array)


def test_other_threads_run_while_a_kernel_does():
    x = weft.randn(1024, 1024)
    pending = x @ x @ x @ x
    started = threading.Lock()
    seen = []

    def watch():
        with started:
            seen.append(pending.is_evaluated())

    # With switching all but off, the watcher gets the GIL only if weft lets go of it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with started:
            watcher = threading.Thread(target=watch)
            watcher.start()
        weft.eval(pending)
        watcher.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [False]
