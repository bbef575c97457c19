"""weft with the conformance tools' tensors on the GPU: `opinfo.py --module weft_on_cuda`."""

import functools

import weft
from weft import *  # noqa: F403

_numpy = weft.Tensor.numpy
weft.Tensor.numpy = lambda self: _numpy(self.cpu())


def from_numpy(array):
    return weft.from_numpy(array).cuda()


def _on_gpu(factory):
    return lambda *args, **options: factory(*args, **options | {"device": "cuda"})


_FACTORIES = ["arange", "empty", "eye", "full", "linspace", "logspace", "ones", "tensor", "zeros"]
for _name in [*_FACTORIES, "rand", "randint", "randn"]:
    globals()[_name] = _on_gpu(getattr(weft, _name))


def _then_move(make):
    @functools.wraps(make)
    def make_and_move(self, *args, **options):
        make(self, *args, **options)
        self.cuda()

    return make_and_move


for _layer in vars(weft.nn).values():
    is_module = isinstance(_layer, type) and issubclass(_layer, weft.nn.Module)
    if is_module and _layer is not weft.nn.Module:
        _layer.__init__ = _then_move(_layer.__init__)
