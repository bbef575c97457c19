"""Helpers, as in `torch.utils`."""

from weft.utils import checkpoint as checkpoint
from weft.utils import data as data
