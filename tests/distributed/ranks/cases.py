"""What the programs of this folder share. Every rank runs the cases that the command line names."""

import os
import sys

import weft
import weft.distributed as dist

BACKEND = os.environ.get("WEFT_TEST_BACKEND", "mpi")
dist.init_process_group(BACKEND)
RANK, SIZE = dist.get_rank(), dist.get_world_size()
DEVICE = "cuda" if BACKEND == "nccl" else "cpu"


def same_on_all_ranks(*tensors):
    own = [x.detach().cpu().numpy().tobytes() for x in tensors]
    each = [None] * SIZE
    dist.all_gather_object(each, own)
    return each == [own] * SIZE


def close(a, b, tolerance=1e-5):
    return a.shape == b.shape and weft.allclose(a, b, tolerance, tolerance)


def run(names):
    """With no arguments, that is every function whose name starts with `check`."""
    for name in sys.argv[1:] or [name for name in names if name.startswith("check")]:
        names[name]()
    if RANK == 0:
        print("all passed")
