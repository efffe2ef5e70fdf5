"""`grad`, and ops whose gradient the user writes."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._module import Module
from surefoot.compat.jittor._var import Var, lift, lower


def gradients(
    call: str, loss: Var, targets: Sequence[Var], retain_graph: bool, create_graph: bool
) -> list[Tensor]:
    """Return the gradients of the sum of `loss`, with zeros where there is no path."""
    for name, var in (("loss", loss), *(("each target", each) for each in targets)):
        if not _checks.instance(call, name, var, Var).dtype.is_float():
            raise errors.TypeError(f"{call}: {name} must have a float dtype, got {var.dtype}")
    live = [var._tensor for var in targets if var.requires_grad and loss.requires_grad]
    found: dict[int, Tensor] = {}
    if live:
        seed = sf.ones_like(loss._tensor)
        grads = sf.autograd.grad(
            loss._tensor, live, seed, retain_graph, create_graph, allow_unused=True
        )
        found = {id(x): grad for x, grad in zip(live, grads, strict=True) if grad is not None}
    tensors = [var._tensor for var in targets]
    return [found[id(x)] if id(x) in found else sf.zeros_like(x) for x in tensors]


def grad(loss: Var, targets: Var | Sequence[Var], retain_graph: bool = True) -> Any:
    """The gradient of the sum of `loss` for a Var, or for each of a list. It has gradients too."""
    if not isinstance(targets, (Var, list, tuple)):
        raise _checks.wrong_type("grad", "targets", "a Var or a list of Vars", targets)
    wanted = [targets] if isinstance(targets, Var) else targets
    found = gradients("grad", loss, wanted, retain_graph, sf.is_grad_enabled())
    for var in wanted:
        var._was_target = True
    grads = [lift(each.clone()) for each in found]
    return grads[0] if isinstance(targets, Var) else grads


class Function(Module):
    """An op with `execute(self, *args)` and `grad(self, *grads)`, which gives one for each arg."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # What `execute` keeps has its own history, so gradients of `grad` come out right.
        result = self.execute(*args, **kwargs)
        is_several = isinstance(result, (list, tuple))
        outputs = list(result) if is_several else [result]
        tensors = [each._tensor.detach() if isinstance(each, Var) else None for each in outputs]
        inputs = [each._tensor if isinstance(each, Var) else None for each in args]
        taped = lift(_Tape.apply(self, tensors, *inputs), wide=True)
        outputs = [old if new is None else new for old, new in zip(outputs, taped, strict=True)]
        return outputs if is_several else outputs[0]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Call a new instance."""
        return cls()(*args, **kwargs)

    def grad(self, *grads: Any) -> Any:
        """Return a gradient or None for each input, from a gradient or None for each output."""
        raise errors.NotImplementedError(f"{type(self).__name__}: the function has no grad method")


class _Tape(sf.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Function, outputs: list[Any], *inputs: Any) -> Any:
        ctx.function, ctx.is_var = function, [each is not None for each in inputs]
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        returned = ctx.function.grad(*lift(grads))
        results = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        results += [None] * (len(ctx.is_var) - len(results))
        call = f"{type(ctx.function).__name__}.grad"
        for place, result in enumerate(results):
            if result is not None and not any(ctx.is_var[place : place + 1]):
                raise errors.AutogradError(f"{call}: gradient {place} must be None, having no Var")
            if result is not None:
                _checks.instance(call, f"gradient {place}", result, Var)
        return None, None, *lower(results)
