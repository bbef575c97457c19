"""GGUF files, against the `gguf` package."""

import json
import struct

import gguf
import numpy as np
import pytest
import weft
from gguf_samples import SCALES, random_blocks, write_gguf


@pytest.mark.parametrize("kind", SCALES)
@pytest.mark.parametrize("rows", [64, 45])
def test_blocks_give_the_same_bits_and_multiply_without_being_stored(kind, rows, tmp_path):
    blocks = random_blocks(kind, rows, 512)
    expected = gguf.dequantize(blocks, gguf.GGMLQuantizationType[kind])
    w = weft.load(write_gguf(tmp_path / "a.gguf", {"w": (kind, blocks)}))["w"]
    assert w.packed_bits() == int(kind[1])
    np.testing.assert_array_equal(w.dequantize().numpy(), expected)
    picked = weft.nn.functional.embedding(weft.tensor([40, 3]), w)
    np.testing.assert_array_equal(picked.numpy(), expected[[40, 3]])
    for count in (1, 7):
        x = weft.randn(count, 512)
        exact = x.double().numpy() @ expected.T
        assert np.abs((x @ w.T).numpy() - exact).max() < 2e-6 * np.abs(exact).max()
    rounding = weft.quantize_weight(w, w.packed_bits(), activations=True)
    for count in (1, 7):
        difference = (x[:count] @ rounding.T).numpy() - exact[:count]
        assert np.abs(difference).max() < 3e-4 * np.abs(exact).max()
    weft.save({"w": w}, tmp_path / "b")
    again = weft.load(tmp_path / "b")["w"]
    assert again.packed_bits() == w.packed_bits() and again.equal(w)


@pytest.mark.parametrize("mmap", [False, True])
def test_floats_shapes_and_metadata(mmap, tmp_path):
    def describe(writer):
        writer.add_custom_alignment(64)
        writer.add_string("text", 'say "é"')
        writer.add_int64("count", -3)
        writer.add_float32("share", 0.25)
        writer.add_bool("flag", True)
        writer.add_array("lists", [["a", '"'], ["b"]])

    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    stack = random_blocks("Q8_0", 6, 32).reshape(2, 3, -1)
    tensors = {
        "F32": ("F32", x),
        "F16": ("F16", x.astype(np.float16)),
        "BF16": ("BF16", gguf.quantize(x, gguf.GGMLQuantizationType.BF16)),
        "stack": ("Q8_0", stack),
    }
    path = write_gguf(tmp_path / "a.gguf", tensors, describe)
    loaded = weft.load(path, mmap=mmap)
    for name, dtype in {"F32": weft.float32, "F16": weft.float16, "BF16": weft.bfloat16}.items():
        assert loaded[name].dtype == dtype and loaded[name].tolist() == x.tolist()
    assert (
        loaded["stack"].tolist() == gguf.dequantize(stack, gguf.GGMLQuantizationType.Q8_0).tolist()
    )
    metadata = weft.load_metadata(path)
    assert metadata["text"] == 'say "é"'
    values = [json.loads(metadata[key]) for key in ("count", "share", "flag", "lists")]
    assert values == [-3, 0.25, True, [["a", '"'], ["b"]]]


def test_another_type_is_named_and_its_metadata_still_opens(tmp_path):
    path = write_gguf(tmp_path / "a.gguf", {"w": ("Q3_K", random_blocks("Q3_K", 2, 256))})
    with pytest.raises(RuntimeError, match='"w": its type is Q3_K. weft reads F32'):
        weft.load(path)
    assert weft.load_metadata(path)["general.architecture"] == "llama"


def header(version=3, tensors=0, pairs=0):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, pairs)


def text(value):
    return struct.pack("<Q", len(value)) + value


def entry(sizes, kind=2, offset=0):
    return text(b"w") + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset)


DAMAGED = {
    "version 1": header(1),
    "big-endian": header(3 << 24),
    "ends within its header": header(pairs=1) + text(b"k"),
    "longer than the limit": header(pairs=1) + struct.pack("<Q", 2**40),
    "no type of value 99": header(pairs=1) + text(b"k") + struct.pack("<I", 99),
    "nested deeper": header(pairs=1) + text(b"k") + b"\t\0\0\0" + struct.pack("<IQ", 9, 1) * 200,
    'has "k" twice': header(pairs=2) + (text(b"k") + bytes(5)) * 2,
    "not a power of two": header(pairs=1) + text(b"general.alignment") + struct.pack("<II", 4, 0),
    "5 dims": header(tensors=1) + entry([1] * 5),
    "whole blocks": header(tensors=1) + entry([33, 2]) + bytes(200),
    "past the file's end": header(tensors=1) + entry([32, 2], offset=2**63) + bytes(200),
    "truncated": header(tensors=1) + entry([2**20, 2**20]) + bytes(200),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_gets_its_cause(cause, tmp_path):
    (tmp_path / "a.gguf").write_bytes(DAMAGED[cause])
    with pytest.raises(RuntimeError, match=cause):
        weft.load(tmp_path / "a.gguf")
