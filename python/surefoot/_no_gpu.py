"""The refusals of the modules that would drive a GPU."""

from collections.abc import Callable
from typing import Any, NoReturn

from surefoot import errors


def refusal(call: str) -> Exception:
    module = call.partition(".")[0]
    return errors.NotImplementedError(
        f"{call}: there must be a GPU, but Surefoot has no back end for one; "
        f"check {module}.is_available() first"
    )


def needs_gpu(call: str, purpose: str) -> Callable[..., NoReturn]:
    """Make the function `call`, which raises as it does in PyTorch where there is no GPU."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(call)

    module, _, name = call.rpartition(".")
    refuse.__module__, refuse.__name__, refuse.__qualname__ = f"surefoot.{module}", name, name
    refuse.__doc__ = f"Raises, as there is no GPU. It would {purpose}."
    return refuse
