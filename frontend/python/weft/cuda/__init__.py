"""The GPUs, as in `torch.cuda`."""

import sys
from pathlib import Path

from weft import _core
from weft import amp as amp
from weft.cuda._devices import *  # noqa: F403
from weft.cuda._memory import *  # noqa: F403
from weft.cuda._random import *  # noqa: F403
from weft.cuda._streams import *  # noqa: F403

# NVIDIA's wheels, which PyTorch and JAX bring, put the libraries where no loader looks.
for _entry in sys.path:
    for _folder in sorted(Path(_entry).glob("nvidia/*/lib")):
        _core._cuda.add_library_folder(str(_folder.absolute()))
