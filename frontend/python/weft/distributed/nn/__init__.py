"""Collectives that have derivatives."""

from weft.distributed.nn import functional as functional
from weft.distributed.nn.functional import *  # noqa: F403
