"""Building blocks of image models. The operators of detection are absent."""

from surefoot.vision.ops.misc import *  # noqa: F403
