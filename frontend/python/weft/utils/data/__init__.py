"""Data sets, samplers and the loader, as in `torch.utils.data`."""

from weft.utils.data._collate import *  # noqa: F403
from weft.utils.data._workers import *  # noqa: F403
from weft.utils.data.dataloader import *  # noqa: F403
from weft.utils.data.dataset import *  # noqa: F403
from weft.utils.data.distributed import DistributedSampler as DistributedSampler
from weft.utils.data.sampler import *  # noqa: F403
