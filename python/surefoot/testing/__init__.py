"""Help with writing tests."""

from surefoot.testing._comparison import assert_allclose, assert_close
from surefoot.testing._creation import make_tensor

__all__ = ["assert_allclose", "assert_close", "make_tensor"]
