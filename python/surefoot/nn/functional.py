"""Neural-network ops as functions. Nearly all are declared in the extension."""

from surefoot._C.functional import *  # noqa: F403
from surefoot.nn._attention import multi_head_attention_forward as multi_head_attention_forward
from surefoot.overrides import handle_torch_function as handle_torch_function
from surefoot.overrides import has_torch_function as has_torch_function
from surefoot.overrides import has_torch_function_unary as has_torch_function_unary
from surefoot.overrides import has_torch_function_variadic as has_torch_function_variadic
