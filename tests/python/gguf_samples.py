"""GGUF files, as the `gguf` package writes them."""

import gguf
import numpy as np

# Where each type's blocks have their float16 scales.
SCALES = {"Q8_0": [0], "Q4_0": [0], "Q5_0": [0], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}


def random_blocks(kind, rows, columns):
    """Any bytes are a block, but its scales should be finite."""
    length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    random = np.random.default_rng(0)
    blocks = random.integers(0, 256, (rows, columns // length, size), np.uint8)
    for place in SCALES.get(kind, []):
        scales = random.normal(0, 0.01, (*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., place : place + 2] = scales.view(np.uint8)
    return blocks.reshape(rows, -1)


def write_gguf(path, tensors, prepare=lambda writer: None):
    """`tensors` has a type's name and an array for each name."""
    writer = gguf.GGUFWriter(path, "llama")
    prepare(writer)
    for name, (kind, data) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
