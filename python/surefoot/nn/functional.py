"""Neural-network ops as functions. All but one are declared in the extension."""

from surefoot._C.functional import *  # noqa: F403
from surefoot.nn._attention import multi_head_attention_forward as multi_head_attention_forward
