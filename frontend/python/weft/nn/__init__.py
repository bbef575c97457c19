"""Neural networks, as in `torch.nn`."""

from weft.nn import attention as attention
from weft.nn import functional as functional
from weft.nn import init as init
from weft.nn import parallel as parallel
from weft.nn import utils as utils
from weft.nn._containers import *  # noqa: F403
from weft.nn._images import *  # noqa: F403
from weft.nn._layers import *  # noqa: F403
from weft.nn._lazy import *  # noqa: F403
from weft.nn._losses import *  # noqa: F403
from weft.nn._module import *  # noqa: F403
from weft.nn._norms import *  # noqa: F403
from weft.nn._parameter import *  # noqa: F403
from weft.nn._parameter_containers import *  # noqa: F403
from weft.nn._recurrent import *  # noqa: F403
from weft.nn._stateless import *  # noqa: F403
from weft.nn._transformer import *  # noqa: F403
from weft.nn.generated.modules import *  # noqa: F403
from weft.nn.parallel import DataParallel as DataParallel
