"""Building blocks of neural networks."""

from surefoot.nn import attention as attention
from surefoot.nn import common_types as common_types
from surefoot.nn import functional as functional
from surefoot.nn import grad as grad
from surefoot.nn import graph as graph
from surefoot.nn import init as init
from surefoot.nn import modules as modules
from surefoot.nn import parallel as parallel
from surefoot.nn import parameter as parameter
from surefoot.nn import utils as utils
from surefoot.nn.graph import Graph as Graph
from surefoot.nn.modules import *  # noqa: F403
from surefoot.nn.parallel import DataParallel as DataParallel
from surefoot.nn.parameter import Buffer as Buffer
from surefoot.nn.parameter import Parameter as Parameter
from surefoot.nn.parameter import UninitializedBuffer as UninitializedBuffer
from surefoot.nn.parameter import UninitializedParameter as UninitializedParameter
