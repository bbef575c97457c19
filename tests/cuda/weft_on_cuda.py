"""weft with the conformance tools' inputs moved to the GPU: `opinfo.py --module weft_on_cuda`."""

import weft
from weft import *  # noqa: F403

_numpy = weft.Tensor.numpy
weft.Tensor.numpy = lambda self: _numpy(self.cpu())


def from_numpy(array):
    return weft.from_numpy(array).cuda()


def tensor(data, **options):
    return weft.tensor(data, **options, device="cuda")
