"""Optimisers, as in `torch.optim`. A step is ordinary ops, which fuse with the backward pass."""

from weft.optim import lr_scheduler as lr_scheduler
from weft.optim._methods import SGD as SGD
from weft.optim._methods import Adam as Adam
from weft.optim._methods import AdamW as AdamW
from weft.optim._more_methods import *  # noqa: F403
from weft.optim._optimizer import Optimizer as Optimizer
