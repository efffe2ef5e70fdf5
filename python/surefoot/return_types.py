"""The named tuples that ops such as `max` and `sort` return."""

from surefoot._C.return_types import *  # noqa: F403
