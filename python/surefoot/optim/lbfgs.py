"""Limited-memory BFGS."""

import functools
import math
from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.optim import _options
from surefoot.optim._elementwise import as_real
from surefoot.optim._line_search import Point, strong_wolfe
from surefoot.optim.optimizer import Optimizer, ParamsT

__all__ = ["LBFGS"]


class LBFGS(Optimizer):
    """A quasi-Newton method, which estimates curvature from the last `history_size` steps.

    It takes one group of parameters. Each `step` runs up to `max_iter` iterations, of length `lr`
    or, with `line_search_fn="strong_wolfe"`, of a length that it searches for.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if max_eval is None:
            _checks.number(type(self).__name__, "max_iter", max_iter)
            max_eval = max_iter * 5 // 4
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Set the one group of parameters."""
        if self.param_groups:
            raise errors.ValueError(f"{type(self).__name__}: params must be one group, got more")
        super().add_param_group(param_group)

    def _check_group(self, group: dict[str, Any]) -> None:
        call = type(self).__name__
        _options.check_common(call, group, self.defaults)
        if not group["params"]:
            raise errors.ValueError(f"{call}: params must not be empty")
        for name in ("max_iter", "max_eval"):
            _checks.number(call, name, group[name])
        # Scripts pass -1 to turn a test off.
        for name in ("tolerance_grad", "tolerance_change"):
            _checks.number(call, name, group[name], -math.inf)
        _checks.integer(call, "history_size", group["history_size"], 1)
        _checks.choice(call, "line_search_fn", group["line_search_fn"], (None, "strong_wolfe"))

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        call = type(self).__name__
        _checks.instance(call, "each parameter's state", state, dict)
        _checks.integer(call, "state func_evals", state.get("func_evals", 0), 0)
        if not _checks.integer(call, "state n_iter", state.get("n_iter", 0), 0):
            return
        for name in ("t", "H_diag"):
            if not hasattr(state.get(name), "__float__"):
                raise _checks.wrong_type(call, f"state {name}", "a number", state.get(name))
        changes, steps, inverses = (
            _checks.instance(call, f"state {name}", state.get(name), list)
            for name in ("old_dirs", "old_stps", "ro")
        )
        if not len(changes) == len(steps) == len(inverses):
            raise errors.ValueError(f"{call}: state old_dirs, old_stps and ro must be equally long")
        count = sum(weights.numel() for weights in self._weights())
        for saved in (state.get("d"), state.get("prev_flat_grad"), *changes, *steps):
            vector = _checks.instance(call, "each vector of the state", saved, Tensor)
            if vector.shape != (count,):
                raise errors.ValueError(
                    f"{call}: each vector of the state must have shape ({count},) to match the "
                    f"parameters, got {tuple(vector.shape)}"
                )

    def _weights(self) -> list[Tensor]:
        return [as_real(parameter)[0] for parameter in self.param_groups[0]["params"]]

    def _evaluate(self, closure: Callable[[], Any]) -> tuple[Any, float, Tensor]:
        """Return the closure's result, its value and all the gradients as one vector."""
        with sf.enable_grad():
            result = closure()
        if not hasattr(result, "__float__") or math.prod(getattr(result, "shape", ())) != 1:
            name, allowed = "the closure's result", "the loss, as one number"
            raise _checks.wrong_type(type(self).__name__, name, allowed, result)
        gradients = (
            sf.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for parameter in self.param_groups[0]["params"]
        )
        return result, float(result), sf.cat([as_real(g)[0].reshape(-1) for g in gradients])

    def _move(self, t: float, direction: Tensor) -> None:
        weights = self._weights()
        for part, change in zip(
            weights, direction.split([w.numel() for w in weights]), strict=True
        ):
            part.add_(change.view_as(part), alpha=t)

    def _probe(self, closure: Callable[[], Any], direction: Tensor, t: float) -> Point:
        saved = [part.clone() for part in self._weights()]
        try:
            self._move(t, direction)
            _, loss, gradient = self._evaluate(closure)
        finally:
            for part, before in zip(self._weights(), saved, strict=True):
                part.copy_(before)
        return Point(t, loss, gradient, float(gradient.dot(direction)))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Iterate, calling `closure` for the loss and its gradients; return the first loss."""
        if not callable(closure):
            raise _checks.wrong_type(type(self).__name__, "closure", "callable", closure)
        group = self.param_groups[0]
        self._check_group(group)
        first = group["params"][0]
        with sf.no_grad():
            self._check_state(first, self.state.get(first, {}))
            result, loss, gradient = self._evaluate(closure)
            state = self.state[first]
            state["func_evals"] = state.get("func_evals", 0) + 1
            state.setdefault("n_iter", 0)
            if gradient.numel() and not _largest(gradient) <= group["tolerance_grad"]:
                self._iterate(closure, group, state, loss, gradient)
        return result

    def _iterate(
        self,
        closure: Callable[[], Any],
        group: dict[str, Any],
        state: dict[str, Any],
        loss: float,
        gradient: Tensor,
    ) -> None:
        tolerance, evaluations = group["tolerance_change"], 1
        iterations = math.ceil(group["max_iter"])
        for iteration in range(1, iterations + 1):
            t = float(group["lr"])
            if state["n_iter"]:
                _remember(state, gradient, group["history_size"])
                direction = _direction(state, gradient, group["history_size"])
            else:
                direction = -gradient
                t /= max(1.0, float(gradient.abs().sum()))
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            state["n_iter"] += 1
            state.update(d=direction, t=t, prev_flat_grad=gradient, prev_loss=loss)
            slope, reach = float(gradient.dot(direction)), _largest(direction)
            if slope > -tolerance:
                return
            if group["line_search_fn"]:
                probe = functools.partial(self._probe, closure, direction)
                start, budget = Point(0.0, loss, gradient, slope), group["max_eval"] - evaluations
                (t, loss, gradient, _), used = strong_wolfe(probe, start, t, reach, budget)
                state["t"] = t
                self._move(t, direction)
            else:
                self._move(t, direction)
                if iteration == iterations:
                    return
                (_, loss, gradient), used = self._evaluate(closure), 1
            evaluations += used
            state["func_evals"] += used
            if (
                evaluations >= group["max_eval"]
                or _largest(gradient) <= group["tolerance_grad"]
                or reach * abs(t) <= tolerance
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                return


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


def _remember(state: dict[str, Any], gradient: Tensor, size: int) -> None:
    """Add the last step and the change that it made to the gradient, if it shows curvature."""
    change, step = gradient - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change.dot(step)
    if curvature > 1e-10:
        for name, item in (("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature)):
            state[name] = [*state[name], item][-size:]
        state["H_diag"] = curvature / change.dot(change)


def _direction(state: dict[str, Any], gradient: Tensor, size: int) -> Tensor:
    """Apply the estimated inverse Hessian to minus the gradient, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))[-size:]
    direction, shares = -gradient, []
    for change, step, inverse in reversed(history):
        shares.append(step.dot(direction) * inverse)
        direction.addcmul_(change, shares[-1], value=-1)
    direction.mul_(state["H_diag"])
    for (change, step, inverse), share in zip(history, reversed(shares), strict=True):
        direction.addcmul_(step, share - change.dot(direction) * inverse)
    return direction
