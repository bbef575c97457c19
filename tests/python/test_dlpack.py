"""DLPack's negotiation, with real libraries and with producers of other ages and devices."""

import ctypes

import numpy as np
import pytest
import torch
import weft


class Producer:
    """It knows only the given keywords, and notes each request that it grants."""

    def __init__(self, array, known=("stream", "max_version", "dl_device", "copy"), device=(1, 0)):
        self.array, self.known, self.device, self.requests = array, known, device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **keywords):
        if set(keywords) - set(self.known):
            raise TypeError("unknown keyword")
        self.requests.append(keywords)
        return self.array.__dlpack__(max_version=keywords.get("max_version"))


def header(capsule):
    """The major version and the flags are the first and last of these."""
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype, get.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return (ctypes.c_uint64 * 4).from_address(get(capsule, b"dltensor_versioned"))


def refused(also, match, function, *args, **kwargs):
    with pytest.raises(BufferError, match=match) as caught:
        function(*args, **kwargs)
    assert isinstance(caught.value, also)


@pytest.mark.parametrize("there", [weft.from_dlpack, weft.from_numpy])
def test_a_producers_refusal_stands(there):
    refused(TypeError, "conjugate", there, torch.tensor([1 + 2j]).conj())
    refused(TypeError, "gradient", there, torch.ones(2, requires_grad=True))

    class Guarded(bytearray):
        def __dlpack__(self, **keywords):
            raise BufferError("not now")

    refused(TypeError, "not now", there, Guarded(4))


def test_what_weft_cannot_hold_is_refused():
    refused(TypeError, "cannot share", weft.from_dlpack, torch.zeros(2, dtype=torch.float8_e4m3fn))
    refused(TypeError, "cannot share", weft.from_dlpack, [1, 2])
    capsule = np.zeros(2).__dlpack__(max_version=(1, 0))
    header(capsule)[0] = 2
    refused(TypeError, "DLPack 2.0", weft.from_dlpack, capsule)


def test_a_capsule_is_taken_once_and_a_buffer_as_it_is():
    capsule = torch.arange(3).__dlpack__()
    assert weft.from_dlpack(capsule).tolist() == [0, 1, 2]
    refused(TypeError, "cannot share", weft.from_dlpack, capsule)
    assert weft.from_dlpack(b"ab").tolist() == [97, 98]


@pytest.mark.parametrize("known", [(), ("stream",), ("max_version",), ("max_version", "copy")])
@pytest.mark.parametrize("copy", [None, False, True])
def test_copy_is_honoured_whatever_the_producer_knows(known, copy):
    producer = Producer(np.zeros(2), known)
    tensor = weft.from_dlpack(producer, copy=copy)
    producer.array += 1
    assert tensor.tolist() == ([0, 0] if copy else [1, 1])
    wanted = {"max_version": (1, 0), "copy": copy}
    assert producer.requests == [{k: wanted[k] for k in known if wanted.get(k) is not None}]


def test_the_producer_brings_memory_that_weft_cannot_reach():
    producer = Producer(np.arange(2), device=(8, 0))
    assert weft.from_dlpack(producer, device="cpu").tolist() == [0, 1]
    assert producer.requests[0]["dl_device"] == (1, 0)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("offset", [0, 1])
def test_memory_that_no_tensor_can_lie_over_is_copied(dtype, offset):
    whole = np.frombuffer(bytearray(24 * 16 + 1), dtype, 24, offset).reshape(2, 3, 4)
    whole[...] = np.arange(24).reshape(2, 3, 4)
    views = [whole[::-1], whole.T[::-2, :, ::-1]]
    if offset:
        views += [
            whole,
            whole[:, 1, ::2],
            whole[1, 1, 1, ...],
            np.broadcast_to(whole[0], (2, 3, 4)),
        ]
    tensors, expected = [weft.from_dlpack(view) for view in views], [v.tolist() for v in views]
    whole[...] = 0
    assert [tensor.tolist() for tensor in tensors] == expected
    assert all(tensor.dtype is getattr(weft, dtype) for tensor in tensors)
    refused(ValueError, "negative stride", weft.from_dlpack, views[0], copy=False)
    if offset:
        refused(RuntimeError, "address", weft.from_dlpack, whole, copy=False)


def test_read_only_memory_stays_so_in_both_directions():
    array = np.arange(3.0)
    array.flags.writeable = False
    x = weft.from_dlpack(array)
    with pytest.raises(RuntimeError, match="read-only"):
        x.add_(1)
    assert not np.from_dlpack(x).flags.writeable
    for version in (None, (0, 8)):
        refused(RuntimeError, "read-only", x[1:].__dlpack__, max_version=version)
    assert torch.from_dlpack(x.__dlpack__(copy=True)).add_(1).tolist() == [1, 2, 3]
    assert weft.from_dlpack(array, copy=True).add_(1).tolist() == [1, 2, 3]
    assert x.tolist() == [0, 1, 2]


def test_an_export_says_whether_it_is_a_copy():
    capsules = [weft.ones(2).__dlpack__(max_version=(1, 1), copy=copy) for copy in (None, True)]
    assert [header(capsule)[3] for capsule in capsules] == [0, 2]


def test_what_cannot_be_exported_is_refused():
    refused(RuntimeError, "requires grad", weft.ones(2, requires_grad=True).__dlpack__)
    quantised = weft.quantize_per_tensor(weft.ones(2), 0.5, 0, weft.qint8)
    refused(TypeError, "dequantize", quantised.__dlpack__)
    refused(BufferError, "no device", weft.ones(2).__dlpack__, dl_device=(8, 0))
