"""A bad file gets an error that names it and the cause, and a failed save loses nothing."""

import codecs
import errno
import io
import json
import os
import pickle
import random
import subprocess
import sys
import time
import zipfile

import h5py
import numpy as np
import pytest
import torch
import weft
from samples import write_samples

ENDINGS = ["npy", "npz", "h5", "safetensors"]
FORMATS = ["npy", "npz", "hdf5", "safetensors", "pytorch"]


def npy(header):
    return b"\x93NUMPY\x02\0" + len(header).to_bytes(4, "little") + header.encode() + bytes(8)


def safetensors(header, size=8):
    return len(header).to_bytes(8, "little") + header.encode() + bytes(size)


def entry(shape="2", offsets="0,8", dtype="F32", name="x"):
    return f'"{name}":{{"dtype":"{dtype}","shape":[{shape}],"data_offsets":[{offsets}]}}'


def zipped(**entries):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in entries.items():
            archive.writestr(f"x/{name}".replace("_", "."), content)
    return stream.getvalue()


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def hdf5(fill):
    def write(stream):
        with h5py.File(stream, "w") as file:
            fill(file)

    return written(write)


def doubled(depth):
    value = []
    for _ in range(depth):
        value = [value, value]
    return value


def with_metadata(key, document):
    metadata = json.dumps({key: json.dumps(document)})
    return safetensors(f'{{"__metadata__":{metadata},{entry()}}}')


def structure(root):
    return with_metadata("weft.structure", {"version": 2, "root": root})


def note(**fields):
    return with_metadata("weft.tensors", {"version": 1, "tensors": {"x": fields}})


def doubled_groups(file):
    for k in range(40):
        file[f"{k}/a"] = file[f"{k}/b"] = h5py.SoftLink(f"/{k + 1}")


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


class Payload:
    def __reduce__(self):
        return (os.mkdir, ("made by a pickle",))


ENDLESS = []
ENDLESS.append(ENDLESS)
BAD_FILES = {
    "it is empty": b"",
    "it is not a .npy": b"<html>404</html>",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1",
    "takes 4000000000000 bytes, but there are 8": npy(
        "{'descr':'<f4','fortran_order':False,'shape':(1000000000000,)}"
    ),
    "negative size": npy("{'descr':'<f4','fortran_order':False,'shape':(-2,)}"),
    "limit is 100000000": b"\x93NUMPY\x02\0\xff\xff\xff\xff",
    'no dtype for NumPy\'s "<f16"': written(lambda file: np.save(file, np.ones(1, "f16"))),
    'no dtype for NumPy\'s "|O"': written(lambda file: np.save(file, np.array([Payload()]))),
    "it holds records": written(lambda file: np.save(file, np.zeros(1, "f4,i4"))),
    "it is not a NumPy array": zipped(notes_txt="some words"),
    "CRC error": written(lambda file: np.savez(file, x=np.frombuffer(b"abcd", "u1"))).replace(
        b"abcd", b"abcx"
    ),
    "its header has 1099511627776 bytes": (2**40).to_bytes(8, "little") + b"{}",
    "it is truncated": safetensors("{" + entry("1000000000000", "0,4000000000000") + "}"),
    "takes 12 bytes, but its offsets are [0, 8]": safetensors("{" + entry("3") + "}"),
    "do not start where those before end": safetensors("{" + entry() + "," + entry(name="y") + "}"),
    'no dtype "F8_E4M3"': safetensors("{" + entry(dtype="F8_E4M3") + "}"),
    "a value that the format does not allow": safetensors('{"x":' * 10**6),
    "not valid JSON": safetensors("{x"),
    "needs a newer weft": safetensors('{"__metadata__":{"weft.structure":"{\\"version\\":3}"}}', 0),
    'Python\'s "posix.mkdir"': zipped(data_pkl=pickle.dumps(Payload(), 2)),
    "Save a state_dict() instead": written(lambda file: torch.save(torch.nn.Linear(1, 1), file)),
    'no dtype "torch.float8_e4m3fn"': written(
        lambda file: torch.save(torch.ones(1, dtype=torch.float8_e4m3fn), file)
    ),
    "or hold themselves": zipped(data_pkl=pickle.dumps(ENDLESS, 2)),
    "hold too much besides tensors": zipped(data_pkl=pickle.dumps(doubled(60), 2)),
    "it holds text or records": hdf5(lambda file: file.create_dataset("x", data="words")),
    "claims an array of 8000000000000 bytes": hdf5(
        lambda file: file.create_dataset("x", (10**12,), "f8", chunks=True)
    ),
    "a link to another file": hdf5(lambda file: file.update(x=h5py.ExternalLink("other.h5", "/"))),
    "add more than 1000000 paths": hdf5(doubled_groups),
    'Python\'s "torch.load"': zipped(data_pkl=b"ctorch\nload\n)R."),
    'Python\'s "torch.hub.load"': zipped(data_pkl=b"ctorch.hub\nload\n."),
    'the encoding "bz2"': zipped(data_pkl=pickle.dumps(Call(codecs.encode, "a", "bz2"), 2)),
    "describes an object wrongly": zipped(data_pkl=pickle.dumps(Call(bytearray, 10**12), 2)),
    "array of objects or records": zipped(data_pkl=pickle.dumps(np.array([None]), 2)),
    "weft has no dtype": written(lambda file: torch.save(torch.eye(2).to(torch.float8_e5m2), file)),
    "bytes-like object is required": structure({"bytearray": [10**12]}),
    "is not of numbers, text or times": structure(
        {"ndarray": {"dtype": "O", "shape": [1], "fortran_order": False, "bytes": "x"}}
    ),
    "a dtype has attributes": structure({"attributes": [{"name": "torch.int8"}, {"dict": []}]}),
    "strides [-1] are negative": note(storage=0, offset=0, strides=[-1]),
    "its note says complex128": note(dtype="complex128"),
    "its notes on the tensors are damaged": note(storage="first"),
    "nested more than 100 deep": hdf5(lambda file: file.create_group("a/" * 200)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(cause, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad one").write_bytes(BAD_FILES[cause])
    weft.reset_stats()
    before = weft.stats().peak_bytes
    with pytest.raises(RuntimeError) as caught:
        weft.load("bad one")
    assert "bad one" in str(caught.value) and cause in str(caught.value)
    assert weft.stats().peak_bytes - before < 1000
    assert os.listdir() == ["bad one"] and capfd.readouterr().err == ""


def test_every_truncation_is_refused(tmp_path):
    for sample in write_samples(tmp_path):
        content = sample.read_bytes()
        for length in range(0, len(content), 1 + len(content) // 150):
            sample.write_bytes(content[:length])
            with pytest.raises(RuntimeError, match=sample.name):
                weft.load(sample)


def test_mutations_of_the_formats_that_weft_parses_load_or_are_refused(tmp_path, fuzz_rounds):
    chooser, outcomes = random.Random(0), set()
    for sample in write_samples(tmp_path):
        original = sample.read_bytes()
        for _ in range(0 if sample.suffix == ".h5" else 150 * fuzz_rounds):
            content = bytearray(original)
            for _ in range(chooser.randint(1, 3)):
                content[chooser.randrange(len(content))] = chooser.choice(
                    [0, 1, 57, 255, *original]
                )
            sample.write_bytes(content)
            try:
                weft.load(sample)
                outcomes.add("loaded")
            except RuntimeError as error:
                assert sample.name in str(error) and "internal error" not in str(error)
                outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}


@pytest.mark.parametrize(
    ("value", "name", "cause"),
    [
        (weft.ones(1).bfloat16(), "x.npy", "NumPy has no bfloat16"),
        ({"a": weft.ones(1)}, "x.npy", "holds one tensor"),
        ({"a": 1}, "x.npz", "holds only tensors by name"),
        ({"a": weft.ones(1), "a/b": weft.ones(1)}, "x.h5", '"a/b"'),
        ({"../": weft.ones(1)}, "x.h5", "a name is a path"),
        ({"__metadata__": weft.ones(1)}, "x.pt", "reserves the name"),
        (weft.ones(2)[weft.tensor([2, 3]).sum(0, True)], "x.pt", "index 5 is out of range"),
        (weft.nn.ReLU(), "x.pt", "save its state_dict"),
        ({"a": np.array([None])}, "x.pt", "a is a NumPy ndarray of object"),
        (np.ma.masked_equal([1, 2], 1), "x.pt", "if they have no mask"),
        (ENDLESS, "x.pt", "at most 100 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_save_leaves_the_old_file(value, name, cause, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises((RuntimeError, TypeError, ValueError), match=cause):
        weft.save(value, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_tensor_that_fails_to_evaluate_leaves_the_old_file(format, tmp_path):
    (tmp_path / "x").write_text("old")
    with pytest.raises((RuntimeError, IndexError), match="index 5 is out of range"):
        weft.save(weft.ones(2)[weft.rand(1).long() + 5], tmp_path / "x", format=format)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        (1, {"format": "pickle"}, "it must be one of safetensors, pytorch"),
        (1, {"format": "pytorch", "metadata": {"a": "b"}}, "a PyTorch file has no metadata"),
        (1, {"format": "pytorch", "compress": True}, "can be compressed"),
        ([None] * (2 * 10**6), {"format": "pytorch"}, "more than 2000000 objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_format_cannot_do_is_refused(value, options, cause, tmp_path):
    with pytest.raises((RuntimeError, ValueError), match=cause):
        weft.save(value, tmp_path / "x", **options)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("use", "name", "kind", "number"),
    [
        (weft.load, "missing", FileNotFoundError, errno.ENOENT),
        (weft.load_metadata, "missing", FileNotFoundError, errno.ENOENT),
        (weft.load, "", IsADirectoryError, errno.EISDIR),
        (weft.load, "a" * 300, OSError, errno.ENAMETOOLONG),
        (lambda path: weft.save(1, path), "missing/x", FileNotFoundError, errno.ENOENT),
    ],
)
def test_the_systems_refusal_has_pythons_class_for_it(use, name, kind, number, tmp_path):
    path = str(tmp_path / name)
    with pytest.raises(kind) as caught:
        use(path)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, kind) and isinstance(error, RuntimeError)
        assert (error.errno, error.filename) == (number, path) and path in str(error)


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_leaves_the_old_file(format, tmp_path):
    path = tmp_path / "checkpoint"
    path.write_text("old")
    script = """
import resource, sys, weft
x = weft.ones(10**6)
weft.eval(x)
resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
try:
    weft.save(x, sys.argv[1], format=sys.argv[2])
except OSError as error:
    sys.exit(error)"""
    command = [sys.executable, "-c", script, path, format]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr == f'save: "{path}": File too large\n'
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_kill_leaves_a_whole_file(ending, tmp_path):
    path = tmp_path / f"x.{ending}"
    script = "import sys, weft\nwhile True: weft.save(weft.ones(10**7), sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", script, path]) as saver:
        while saver.poll() is None and not (path.exists() and any(tmp_path.glob(".weft-*"))):
            time.sleep(0.001)
        saver.kill()
    loaded = weft.load(path)
    assert (loaded["tensor"] if isinstance(loaded, dict) else loaded).sum().item() == 10**7


def test_saving_keeps_a_link_and_the_files_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to("target")
    weft.save(weft.ones(1), link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert weft.load(target).tolist() == [1]
