"""Small files in every format, as other libraries write them. They also seed the fuzzer.

Run it with a folder to write them there.
"""

import sys
from collections import OrderedDict
from pathlib import Path

import h5py
import numpy as np
import safetensors.torch
import torch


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
    with h5py.File(folder / "a.h5", "w") as file:
        file["group/x"] = x
    return sorted(folder.iterdir())


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
