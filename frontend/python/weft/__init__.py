"""Lazy tensors with PyTorch's semantics, fused and JIT-compiled: `import weft as torch`."""

# This module's names hide builtins such as `sum` and `int`, so it holds no code of its own.
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from weft import _tensor_methods as _tensor_methods
from weft import _types
from weft import accelerator as accelerator
from weft import amp as amp
from weft import autograd as autograd
from weft import backends as backends
from weft import cuda as cuda
from weft import distributed as distributed
from weft import distributions as distributions
from weft import export as export
from weft import fft as fft
from weft import func as func
from weft import jit as jit
from weft import linalg as linalg
from weft import nn as nn
from weft import optim as optim
from weft import sparse as sparse
from weft import special as special
from weft import testing as testing
from weft import utils as utils
from weft._core import *  # noqa: F403
from weft._core import __version__ as __version__
from weft._core import _int_mm as _int_mm
from weft._dlpack import from_dlpack as from_dlpack
from weft._files import *  # noqa: F403
from weft._functions import *  # noqa: F403
from weft._grad_mode import *  # noqa: F403
from weft._limits import *  # noqa: F403
from weft._quantize import *  # noqa: F403
from weft._random import *  # noqa: F403
from weft._switches import *  # noqa: F403
from weft._typed_tensors import *  # noqa: F403
from weft._types import *  # noqa: F403
from weft.amp import GradScaler as GradScaler
from weft.amp import autocast as autocast
from weft.export import benchmark as benchmark
from weft.func import vmap as vmap
from weft.sparse import *  # noqa: F403

short = _types.int16
int = _types.int32
long = _types.int64
half = _types.float16
float = _types.float32
double = _types.float64
chalf = _types.complex32
cfloat = _types.complex64
cdouble = _types.complex128
newaxis = None
