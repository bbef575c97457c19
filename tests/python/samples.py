"""Small files in every format, most as other libraries write them. They also seed the fuzzer.

Run it with a folder to write them there.
"""

import argparse
import shutil
import sys
from collections import Counter, OrderedDict
from pathlib import Path

import h5py
import numpy as np
import safetensors.torch
import torch
from gguf_samples import SCALES, random_blocks, write_gguf


def write_samples(folder):
    x = np.arange(12, dtype=">f4").reshape(3, 4).T
    np.save(folder / "a.npy", x)
    np.savez(folder / "a.npz", x=x, y=x > 3)
    np.savez_compressed(folder / "packed.npz", x=x)
    state = OrderedDict(w=torch.nn.Parameter(torch.ones(2, 3)), n=torch.arange(4)[1::2])
    safetensors.torch.save_file(
        {"w": torch.ones(2, 3), "b": torch.ones(3) > 0}, folder / "a.safetensors", {"k": "v"}
    )
    checkpoint = {"model": state, 3: [1.5, None, (True, 2**40, "text", torch.Size([2]))]}
    torch.save(checkpoint, folder / "a.pt")
    torch.save(checkpoint, folder / "old.pt", _use_new_zipfile_serialization=False)
    tagged = torch.ones(2)
    tagged.tag = {b"\xff", 1j, 2**70}
    objects = argparse.Namespace(
        a=[tagged, Counter("ab"), torch.int8, torch.device("cpu"), bytearray(b"a")], b=[x, x[0, 0]]
    )
    torch.save(objects, folder / "objects.pt", _use_new_zipfile_serialization=False)
    shutil.copy(Path(__file__).parents[1] / "stored/structure_2.pt", folder)
    with h5py.File(folder / "a.h5", "w") as file:
        file["group/x"] = x
    blocks = {kind: (kind, random_blocks(kind, 1, 256)) for kind in SCALES}
    write_gguf(
        folder / "a.gguf",
        blocks | {"x": ("F32", np.ones((2, 4), np.float32))},
        lambda writer: writer.add_array("lists", [["a"], ["b"]]),
    )
    shutil.copy(Path(__file__).parents[1] / "stored/quantized_1.safetensors", folder)
    return sorted(folder.iterdir())


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
