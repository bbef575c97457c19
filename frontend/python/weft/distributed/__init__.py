"""Training on many processes, over MPI and NCCL. Start them with `mpirun` or `srun`."""

from weft.distributed import checkpoint as checkpoint
from weft.distributed import nn as nn
from weft.distributed import optim as optim
from weft.distributed._collectives import *  # noqa: F403
from weft.distributed._job import *  # noqa: F403
from weft.distributed._objects import *  # noqa: F403
