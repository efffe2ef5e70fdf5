"""Building blocks of neural networks."""

from surefoot.nn import functional as functional
from surefoot.nn import init as init
from surefoot.nn import modules as modules
from surefoot.nn import parameter as parameter
from surefoot.nn import utils as utils
from surefoot.nn.modules import *  # noqa: F403
from surefoot.nn.parameter import Parameter as Parameter
