"""Special functions. They are declared in the extension."""

from surefoot._C.special import *  # noqa: F403
