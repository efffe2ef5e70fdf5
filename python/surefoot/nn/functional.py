"""Neural-network ops as functions. They are declared in the extension."""

from surefoot._C.functional import *  # noqa: F403
