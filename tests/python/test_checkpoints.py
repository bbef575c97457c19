"""A checkpoint gives back what was put in, whether weft or PyTorch writes it or reads it."""

import argparse
import io
import json
import math
import pickle
import random
import tarfile
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import weft

# The library that saves, how, and the library that loads.
ROUTES = {
    "weft": (weft, {}, weft),
    "weft as PyTorch": (weft, {"format": "pytorch"}, weft),
    "to PyTorch": (weft, {"format": "pytorch"}, torch),
    "from PyTorch": (torch, {}, weft),
    "from protocol 5": (torch, {"pickle_protocol": 5}, weft),
    "from old PyTorch": (torch, {"_use_new_zipfile_serialization": False}, weft),
}


@pytest.fixture(params=ROUTES)
def carry(request, tmp_path):
    """Saves and loads what `make` makes of a library. Gives that and the library that loaded."""
    writer, options, reader = ROUTES[request.param]

    def through_a_file(make, weights_only=True):
        writer.save(make(writer), tmp_path / "x.pt", **options)
        return reader.load(tmp_path / "x.pt", weights_only=weights_only), reader

    return through_a_file


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, argparse.Namespace):
        assert_same(vars(got), vars(expected))
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert got.dtype.newbyteorder("=") == expected.dtype.newbyteorder("=")
        np.testing.assert_array_equal(got, expected.astype(got.dtype), strict=True)
        assert got.flags.writeable and np.isfortran(got) == np.isfortran(expected)
    elif isinstance(expected, float | complex):
        assert repr(got) == repr(expected)
    else:
        assert got == expected


def test_what_pytorch_reads_with_weights_only(carry):
    def make(T):
        widths = [7, 8, 15, 16, 31, 32, 63, 64, 65, 127, 128, 2000]
        return {
            "integers": [sign * 2**k + j for k in widths for sign in (1, -1) for j in (-1, 0, 1)],
            "floats": [0.1, -0.0, 5e-324, 1.7976931348623157e308, -math.inf, math.nan, 1.0],
            "complex": [1 - 2j, complex(math.inf, -0.0)],
            "text": ["", 'é 🧵\0"', "a\udcff\ud800"],
            "bytes": [bytes(range(256)), bytearray(b"\0\xff"), bytearray()],
            "containers": [{1, "a", (2, 3)}, set(), Counter("abca"), OrderedDict(b=1, a=2), ()],
            "constants": [T.float16, T.complex128, T.qint8, T.strided, None, True],
            "others": [T.Size([2, 0]), T.device("cpu"), T.device("cuda:1")],
            (1, b"key"): {2**70: 1, 1.5: 2},
        }

    loaded, reader = carry(make)
    assert_same(loaded, make(reader))


def test_numpys_values_and_parsed_arguments(carry):
    def make(T):
        grid = np.arange(24).reshape(2, 3, 4)
        codes = ["?", "u2", "u4", "u8", "i1", ">i4", "f2", "f4", "f8", "c16", "U3", "S2", "M8[ms]"]
        return {
            "arguments": argparse.Namespace(rate=0.1, out=Path("/a/b"), inner=argparse.Namespace()),
            "arrays": [grid.astype(code) for code in codes],
            "shapes": [grid.T, grid[:, ::-2], np.array(2.5), np.zeros((0, 3))],
            "scalars": [np.float32(0.1), np.float64(0.1), np.uint64(2**64 - 1), np.True_],
            "times": [np.datetime64("2020-02-29"), np.timedelta64(3, "5s")],
            "dtype": np.dtype("f2"),
            "generators": [np.random.RandomState(1).get_state(), random.Random(1).getstate()],
            "more": [frozenset([1]), b"", -(7**9000)],
        }

    loaded, reader = carry(make, weights_only=False)
    assert_same(loaded, make(reader))


def test_tensors_keep_their_ties_strides_and_flags(carry):
    def make(T):
        table, flat = T.nn.Parameter(T.arange(6.0).view(2, 3)), T.arange(20)
        return {
            "embedding": table,
            "head": table,
            "detached": table.detach().T,
            "frozen": T.nn.Parameter(T.ones(1), requires_grad=False),
            "computed": table.sum(),
            "left": flat[2:12:2],
            "right": flat[8:16].view(2, 4),
            "images": T.arange(24).view(1, 2, 3, 4).contiguous(memory_format=T.channels_last),
            "expanded": T.arange(2).expand(3, 2),
            "wide": T.tensor([[1 + 2j, 3j]], dtype=T.complex128).requires_grad_(),
            "brain": T.ones(2).bfloat16(),
            "empty": T.zeros(0, 2),
        }

    loaded, reader = carry(make)
    for name, expected in make(reader).items():
        got = loaded[name]
        assert got.is_leaf and type(got) is type(expected), name
        for describe in ("dtype", "shape", "requires_grad"):
            assert getattr(got, describe) == getattr(expected, describe), name
        assert (got.tolist(), got.stride()) == (expected.tolist(), expected.stride()), name
    assert loaded["embedding"] is loaded["head"]
    loaded["detached"][2, 0] = loaded["right"][0, 0] = -1
    assert loaded["head"][0, 2] == loaded["left"][3] == -1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", ["qint8", "quint8", "qint32"])
def test_quantised_tensors(dtype, carry):
    loaded, reader = carry(
        lambda T: T.quantize_per_tensor(T.tensor([0.1, 0.7]), 0.1, 3, getattr(T, dtype))
    )
    assert (loaded.dtype, loaded.int_repr().tolist()) == (getattr(reader, dtype), [4, 10])
    assert (loaded.q_scale(), loaded.q_zero_point()) == (0.1, 3)


def test_attributes_of_tensors_and_state_dicts(carry):
    def make(T):
        state = OrderedDict(plain=T.ones(1), parameter=T.nn.Parameter(T.ones(1)))
        state["plain"].note, state["parameter"].average = {"a": 1}, T.tensor([4])
        state._metadata = {"": {"version": 2}}
        return state

    loaded, reader = carry(make)
    assert list(loaded) == ["plain", "parameter"] and loaded._metadata == {"": {"version": 2}}
    assert loaded["plain"].note == {"a": 1} and loaded["parameter"].average.tolist() == [4]
    assert isinstance(loaded["parameter"], reader.nn.Parameter)


@pytest.mark.parametrize("format", [None, "pytorch"])
def test_an_attribute_that_cannot_be_saved_is_left_out(format, tmp_path):
    tensor = weft.ones(1)
    tensor.hook, tensor.kept = [weft.zeros(1), print], 3
    weft.save(tensor, tmp_path / "x", format=format)
    assert vars(weft.load(tmp_path / "x")) == {"kept": 3}


@pytest.mark.parametrize("seed", range(30))
def test_random_views_share_exactly_the_elements_that_they_did(seed, tmp_path):
    chooser, base = random.Random(seed), weft.arange(60.0)
    views = []
    for _ in range(chooser.randint(2, 5)):
        rank = chooser.randint(0, 2)
        sizes, strides = ([chooser.randint(k, 4) for _ in range(rank)] for k in (1, 0))
        views.append(base.as_strided(sizes, strides, chooser.randint(0, 15)))
    if seed % 2:
        views.append(weft.view_as_complex(base[4:10].view(3, 2)))
    weft.save(views, tmp_path / "x")
    loaded = weft.load(tmp_path / "x", mmap=seed % 3 == 0)
    for k in range(len(views)):
        for each in (views, loaded):
            each[k][(-1,) * each[k].dim()] = 100 + k
        assert [x.tolist() for x in loaded] == [x.tolist() for x in views]


def test_other_readers_see_every_name_and_their_changes_win_over_a_tie(tmp_path):
    path, table = tmp_path / "x.safetensors", weft.arange(3)
    weft.save(OrderedDict(embedding=table, head=table), path)
    read, metadata = safetensors.torch.load_file(path), safetensors.safe_open(path, "pt").metadata()
    assert [x.tolist() for x in read.values()] == [[0, 1, 2]] * 2
    assert list(metadata) == ["weft.tensors"] and weft.load_metadata(path) == {}
    safetensors.torch.save_file(read | {"head": read["head"] + 1}, path, metadata)
    assert {name: x[0].item() for name, x in weft.load(path).items()} == {"embedding": 0, "head": 1}


@pytest.mark.parametrize("ending", ["npz", "h5", "safetensors"])
def test_a_modules_parameters_go_into_any_format_of_named_tensors(ending, tmp_path):
    state = weft.nn.Linear(2, 3).state_dict(keep_vars=True)
    state["bias"].extra = weft.ones(1)
    weft.save(state, tmp_path / f"x.{ending}")
    loaded = weft.load(tmp_path / f"x.{ending}")
    assert {k: x.tolist() for k, x in loaded.items()} == {k: x.tolist() for k, x in state.items()}


@pytest.mark.parametrize(("value", "version"), [([2**64 - 1, {"a": (0.5,)}], 1), ([{1}], 2)])
def test_the_structure_has_the_oldest_version_that_suffices(value, version, tmp_path):
    weft.save(value, tmp_path / "x")
    metadata = safetensors.safe_open(tmp_path / "x", "pt").metadata()
    assert json.loads(metadata["weft.structure"])["version"] == version


def test_pytorch_can_map_the_file_and_gets_each_storage_once(tmp_path):
    table = weft.arange(1000.0)
    state = {"odd": weft.ones(3).bool(), "a": table, "b": table[1:]}
    weft.save(state, tmp_path / "x", format="pytorch")
    loaded = torch.load(tmp_path / "x", mmap=True)
    assert loaded["b"].tolist() == table[1:].tolist()
    assert loaded["a"].data_ptr() % 64 == loaded["odd"].data_ptr() % 64 == 0
    assert (tmp_path / "x").stat().st_size < 2 * table.nbytes


def test_an_archive_without_checksums(tmp_path):
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        torch.save({"w": torch.arange(3)}, tmp_path / "x")
    assert zipfile.ZipFile(tmp_path / "x").testzip() is not None
    assert weft.load(tmp_path / "x")["w"].tolist() == [0, 1, 2]


class Reduced:
    def __init__(self, *parts):
        self.parts = parts

    def __reduce__(self):
        return self.parts


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pytorchs_rarer_ways_to_describe_a_tensor(tmp_path):
    x = torch.arange(6.0)
    from_cpu = torch._utils._rebuild_device_tensor_from_cpu_tensor
    ways = [
        Reduced(torch.FloatTensor, (), (x.storage(), 1, (2,), (2,))),
        Reduced(torch.nn.Parameter, (x,), (False, False, OrderedDict())),
        Reduced(from_cpu, (x, torch.float16, "cpu", True)),
        torch.ones(2, dtype=torch.uint8).untyped_storage(),
    ]
    torch.save(ways, tmp_path / "x")
    *loaded, storage = weft.load(tmp_path / "x")
    for got, expected in zip(loaded, torch.load(tmp_path / "x")[:-1], strict=True):
        assert repr(got).replace("weft", "torch") == repr(expected)
    assert storage.tolist() == [1, 1]


def test_a_dtype_or_device_that_weft_lacks_is_its_name(tmp_path):
    torch.save([torch.float8_e4m3fn, torch.device("mps", 0), torch.FloatTensor], tmp_path / "x")
    assert weft.load(tmp_path / "x") == ["torch.float8_e4m3fn", "mps:0", weft.FloatTensor]


@pytest.mark.parametrize(
    ("format", "reader"), [(None, weft), ("pytorch", weft), ("pytorch", torch)]
)
def test_a_memory_format(format, reader, tmp_path):
    weft.save(weft.channels_last, tmp_path / "x", format=format)
    assert reader.load(tmp_path / "x", weights_only=False) is reader.channels_last


def test_pytorchs_training_state_goes_through_weft_and_back(tmp_path):
    net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimiser = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [3, 6])
    net(torch.eye(2)).square().sum().backward()
    optimiser.step()
    states = [each.state_dict() for each in (net, optimiser, schedule)]
    torch.save([*states, torch.get_rng_state()], tmp_path / "x")
    for format in (None, "pytorch"):
        weft.save(weft.load(tmp_path / "x"), tmp_path / "x", format=format)
    *loaded, generator = torch.load(tmp_path / "x")
    assert repr(loaded) == repr(states) and loaded[0]._metadata == states[0]._metadata
    assert torch.equal(generator, torch.get_rng_state())


def test_map_location_places_each_storage_once(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    table = torch.arange(4.0)
    torch.save([torch.nn.Parameter(table), table[2:]], tmp_path / "x")
    seen = []

    def record(storage, location):
        seen.append((storage.nbytes(), location))

    for where in (record, lambda storage, _: storage.cpu(), {"cuda:3": "cpu"}, weft.device("cpu")):
        whole, part = weft.load(tmp_path / "x", where)
        part.zero_()
        assert whole.tolist() == [0, 1, 0, 0] and whole.requires_grad and whole.is_leaf
    assert seen == [(16, "cuda:3")]
    with pytest.raises(TypeError, match="map_location must give"):
        weft.load(tmp_path / "x", lambda storage, location: "cpu")


def test_a_stream_is_read_from_where_it_stands_and_left_after_what_was_read():
    stream = io.BytesIO()
    pickle.dump("before", stream)
    weft.save({"a": weft.tensor(1)}, stream)
    weft.save(weft.tensor(2), stream, format="npy")
    torch.save(torch.tensor(3), stream, _use_new_zipfile_serialization=False)
    weft.save(weft.tensor(4), stream, format="pytorch")
    stream.seek(0)
    assert pickle.load(stream) == "before"
    assert [weft.load(stream) for _ in range(4)] == [{"a": 1}, 2, 3, 4]
    assert stream.read() == b""


def test_a_stream_that_cannot_tell_whether_it_seeks(tmp_path):
    weft.save([1], tmp_path / "x")
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        archive.add(tmp_path / "x")
    with tarfile.open(tmp_path / "x.tar", "r|") as archive:
        assert weft.load(archive.extractfile(archive.next())) == [1]
