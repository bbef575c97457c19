"""`save` and `load`, both ways against NumPy, h5py, safetensors and PyTorch."""

import io
import json
import math
import zipfile

import h5py
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import weft

DTYPES = ["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]


def arrays(dtypes=DTYPES):
    values = np.arange(24).reshape(2, 3, 4) * 5 % 7
    made = {
        f"a/{np.dtype(code).name}": (values * (1 + 2j if "c" in code else 1)).astype(code)
        for code in dtypes
    }
    return made | {"lone": np.array(2.5), "empty": np.zeros((0, 3)), "é 🧵": np.ones(3)}


def assert_holds(tensors, expected):
    assert sorted(tensors) == sorted(expected)
    for name, array in expected.items():
        native = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.asarray(tensors[name]), native, strict=True)


def strided(expected):
    """Each is a view that skips elements, and is not yet computed."""
    return {name: weft.stack([weft.tensor(x)] * 2, -1)[..., 1] for name, x in expected.items()}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("endian", "<>")
def test_npy_in_every_version_and_order(version, order, endian, tmp_path):
    for array in arrays().values():
        written = array.astype(array.dtype.newbyteorder(endian), order=order)
        with open(tmp_path / "any name", "wb") as file:
            np.lib.format.write_array(file, written, version)
        assert_holds({"x": weft.load(tmp_path / "any name")}, {"x": array})


def test_numpy_reads_npy(tmp_path):
    for name, tensor in strided(arrays()).items():
        weft.save(tensor, tmp_path / "x.NPY")
        assert_holds({"x": np.load(tmp_path / "x.NPY")}, {"x": arrays()[name]})


@pytest.mark.parametrize("compress", [False, True])
def test_npz(compress, tmp_path):
    path = tmp_path / "x.npz"
    for expected in (arrays(), {}):
        (np.savez_compressed if compress else np.savez)(path, **expected)
        assert_holds(weft.load(path), expected)
        weft.save(strided(expected), path, compress=compress)
        assert_holds(dict(np.load(path)), expected)


def test_npz_with_so_many_arrays_that_it_needs_zip64(tmp_path):
    path, count = tmp_path / "x.npz", 2**16 + 1
    one = weft.tensor([7])
    weft.save({str(k): one for k in range(count)}, path)
    assert b"PK\x06\x06" in path.read_bytes()[-200:]
    assert np.load(path)[str(count - 1)] == 7
    assert len(weft.load(path)) == count


def test_safetensors(tmp_path):
    path, expected = tmp_path / "x.safetensors", arrays(DTYPES[:-1])
    safetensors.numpy.save_file(expected, path, {"format": "pt"})
    assert_holds(weft.load(path), expected)
    assert weft.load_metadata(path) == {"format": "pt"}
    weft.save(strided(expected) | {"brain": weft.ones(2).bfloat16()}, path, metadata={'"\n': "é"})
    assert list(weft.load(path)) == [*expected, "brain"]
    read = safetensors.torch.load_file(path)
    assert torch.equal(read.pop("brain"), torch.ones(2).bfloat16())
    assert_holds({name: x.numpy() for name, x in read.items()}, expected)
    assert safetensors.safe_open(path, "np").metadata() == {'"\n': "é"}


def test_fields_that_safetensors_does_not_define_are_skipped(tmp_path):
    extra = {"a": -1.5, "b": [None, True, {"shape": [7], "dtype": "no"}], "c": {"d": "e"}, "f": 3}
    entry = extra | {"dtype": "U8", "shape": [2], "note": "x", "data_offsets": [0, 2], "g": [[]]}
    header = json.dumps({"x": entry, "__metadata__": {"k": "v"}}).encode()
    (tmp_path / "x").write_bytes(len(header).to_bytes(8, "little") + header + b"\5\6")
    assert_holds(weft.load(tmp_path / "x"), safetensors.numpy.load_file(tmp_path / "x"))
    assert weft.load_metadata(tmp_path / "x") == {"k": "v"}


@pytest.mark.parametrize("format", [None, "pytorch", "npy", "npz", "hdf5"])
def test_loaded_tensors_outlive_their_file(format, tmp_path):
    path = tmp_path / "x"
    weft.save(weft.arange(10**5), path, format=format)
    loaded = weft.load(path)
    tensor = loaded["tensor"] if isinstance(loaded, dict) else loaded
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert tensor[-1].item() == 10**5 - 1
    path.write_bytes(b"")
    assert tensor.tolist() == list(range(10**5))


@pytest.mark.parametrize(
    ("mmap", "padding", "is_copied"), [(True, 0, False), (True, 1, True), (None, 0, True)]
)
def test_aligned_safetensors_are_mapped_on_request(mmap, padding, is_copied, tmp_path):
    header = b'{"x":{"dtype":"F32","shape":[1000000],"data_offsets":[0,4000000]}}'.ljust(
        72 + padding
    )
    x = np.arange(10**6, dtype="f4")
    (tmp_path / "x").write_bytes(len(header).to_bytes(8, "little") + header + x.tobytes())
    before = weft.stats().bytes_in_use
    tensor = weft.load(tmp_path / "x", mmap=mmap)["x"]
    assert weft.stats().bytes_in_use - before == (x.nbytes if is_copied else 0)
    weft.save({"x": tensor + 1}, tmp_path / "x")
    assert_holds({"x": tensor.mul_(2)}, {"x": x * 2})


@pytest.mark.parametrize("compress", [False, True])
def test_hdf5(compress, tmp_path):
    path = tmp_path / "x.h5"
    expected = arrays() | {"b/c/big": np.arange(700_000, dtype=">f4").reshape(700, 1000)}
    with h5py.File(path, "w", userblock_size=1024 if compress else 0) as file:
        for name, array in expected.items():
            packed = {"compression": "gzip", "shuffle": True} if compress and array.size > 1 else {}
            file.create_dataset(name, data=array, **packed)
        file["b/loop"], file["dangling"] = file["b"], h5py.SoftLink("/nothing")
    assert_holds(weft.load(path), expected)
    expected["b/c/big"] = expected["b/c/big"].astype("f4")
    weft.save(strided(expected) | {"brain": weft.ones(2).bfloat16()}, path, compress=compress)
    with h5py.File(path) as file:
        assert_holds({name: file[name][()] for name in expected}, expected)
        assert file["b/c/big"].compression == ("gzip" if compress else None)
        assert file["brain"][()].tolist() == [1, 1]
    assert weft.load(path)["brain"].dtype == weft.bfloat16


def test_hdf5_gives_an_array_under_every_path_to_it(tmp_path):
    with h5py.File(tmp_path / "x", "w") as file:
        file["m/layer/w"], file["m/b"] = np.arange(3), np.ones(2)
        file["hard"], file["soft"] = file["m"], h5py.SoftLink("/m")
        file["m/relative"], file["again"] = h5py.SoftLink("layer"), file["m/b"]
        file["m/layer/up"] = h5py.SoftLink("/")
        inner = ["layer/w", "relative/w", "b"]
        names = ["again", *(f"{top}/{name}" for top in ("m", "hard", "soft") for name in inner)]
        expected = {name: file[name][()] for name in names}
    loaded = weft.load(tmp_path / "x")
    assert_holds(loaded, expected)
    loaded["hard/b"].zero_()
    assert loaded["m/b"].tolist() == [1, 1]


@pytest.mark.parametrize(
    "options", [{}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": False}]
)
def test_pytorchs_files(options, tmp_path):
    path = tmp_path / "x.pt"
    state = {name: torch.from_numpy(array) for name, array in arrays().items()}
    base = torch.arange(12.0)
    state |= {
        "base": torch.nn.Parameter(base),
        "view": base.view(3, 4).T[1:],
        "conj": state["a/complex64"].conj(),
    }
    plain = {7: [None, True, -(2**40), 0.1, math.inf, ("é", ())], "size": torch.Size([2, 3])}
    torch.save({"model": state, "brain": torch.ones(1).bfloat16(), **plain}, path, **options)
    loaded = weft.load(path, map_location="cpu", weights_only=True)
    model = loaded.pop("model")
    assert model["base"].requires_grad
    model["base"] = model["base"].detach()
    assert_holds(model, {name: x.detach().resolve_conj().numpy() for name, x in state.items()})
    assert loaded.pop("brain").dtype == weft.bfloat16
    assert loaded == plain
    model["base"].zero_()
    assert not model["view"].any()


def test_containers_come_back_as_they_were():
    plain = {"a": [1, 2.5, None, True, "x", (), -math.inf, 2**70], 3: {(1, 2): {}}}
    stream = io.BytesIO()
    weft.save(plain | {"t": {"u": weft.ones(1)}, "t.u": weft.zeros(1)}, stream)
    loaded = weft.load(io.BytesIO(stream.getvalue()))
    assert (loaded.pop("t")["u"].item(), loaded.pop("t.u").item()) == (1, 0)
    assert loaded == plain


def test_version_1_of_the_structure_always_opens(tmp_path):
    root = {
        "dict": ["a", {"list": [{"tensor": "a.0"}, {"float": "0.5"}]}, 1, {"tuple": [None, "x"]}]
    }
    metadata = {"weft.structure": json.dumps({"version": 1, "root": root})}
    safetensors.numpy.save_file({"a.0": np.array(4)}, tmp_path / "x", metadata)
    assert weft.load(tmp_path / "x") == {"a": [4, 0.5], 1: (None, "x")}


def test_an_archive_that_python_streamed(tmp_path):
    with zipfile.ZipFile(tmp_path / "x", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("folder")
        with archive.open("folder/x.npy", "w", force_zip64=True) as entry:
            np.save(entry, np.arange(3))
    assert_holds(weft.load(tmp_path / "x"), {"folder/x": np.arange(3)})
