"""Optimizers whose `step(loss)` also computes the gradients, with Jittor's update rules."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor import _mpi
from surefoot.compat.jittor._autograd import gradients
from surefoot.compat.jittor._types import lacking
from surefoot.compat.jittor._var import Var, lift, tensor_of

__all__ = ["SGD", "Adam", "AdamW", "LambdaLR", "Optimizer", "RMSprop"]
__getattr__ = lacking("jittor.optim")

_Group = dict[str, Any]


class Optimizer:
    """Plain gradient descent, and the base of the others. A group's settings override its own."""

    _states: ClassVar[tuple[str, ...]] = ()  # a group's lists of a Var for each parameter

    def __init__(self, params: Iterable[Any], lr: Any, param_sync_iter: int = 10000) -> None:
        call = type(self).__name__
        if isinstance(params, Var) or not isinstance(params, Iterable):
            raise _checks.wrong_type(call, "params", "a list of Vars or of dicts", params)
        given = list(params)
        if not given:
            raise errors.ValueError(f"{call}: params must not be empty")
        _checks.number(call, "lr", lr)
        self.lr, self.n_step = lr, 0
        _checks.number(call, "param_sync_iter", param_sync_iter, 1)
        self.param_sync_iter = param_sync_iter
        self.param_groups: list[_Group] = []
        self._accumulating = False
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, group: _Group) -> None:
        """Add a dict of 'params' and of settings for them."""
        call = type(self).__name__
        if "params" not in _checks.instance(call, "each group", group, dict):
            raise errors.KeyError(f"{call}: each group must have the key 'params'")
        group["params"] = [
            _checks.instance(call, "each parameter", p, Var) for p in group["params"]
        ]
        for name in ("grads", *self._states):
            zeros = (sf.zeros_like(p._tensor) for p in group["params"])
            group[name] = [lift(each, wide=True).stop_grad() for each in zeros]
        self.param_groups.append(group)

    def _trained(self) -> list[tuple[_Group, int]]:
        return [
            (group, place)
            for group in self.param_groups
            for place, parameter in enumerate(group["params"])
            if parameter.requires_grad
        ]

    def backward(self, loss: Var, retain_graph: bool = False) -> None:
        """Add the gradients of the sum of `loss` to those since the last step.

        They are averaged over the ranks, which take the parameters of rank 0 the first time and
        after every `param_sync_iter` more.
        """
        trained = self._trained()
        targets = [group["params"][place] for group, place in trained]
        found = _mpi.averaged("backward", gradients("backward", loss, targets, retain_graph, False))
        if self.n_step % self.param_sync_iter == 0:
            parameters = [each for group in self.param_groups for each in group["params"]]
            _mpi.broadcast_vars("backward", parameters, 0)
        for (group, place), grad in zip(trained, found, strict=True):
            kept = group["grads"][place]
            kept._hold(grad + kept._tensor if self._accumulating else grad)
        self._accumulating = True
        self.n_step += 1

    def zero_grad(self) -> None:
        """Make the next `backward` start from zero."""
        self._accumulating = False

    def pre_step(self, loss: Var | None, retain_graph: bool = False) -> None:
        """What a subclass's `step` calls first: `backward`, if there is a loss."""
        if loss is not None:
            self.backward(loss, retain_graph)

    def post_step(self) -> None:
        """What a subclass's `step` calls last."""
        self.zero_grad()

    def step(self, loss: Var | None = None, retain_graph: bool = False) -> None:
        """Update the parameters that are not stopped, after `backward(loss)` if there is a loss."""
        call = f"{type(self).__name__}.step"
        settings = {id(group): vars(self) | group for group in self.param_groups}
        for each in settings.values():
            each["lr"] = _checks.number(call, "lr", each["lr"])
        self.pre_step(loss, retain_graph)
        if self.n_step == 0:
            raise errors.ValueError(f"{call}: loss must be given, or backward called first")
        updates: list[tuple[Var, Tensor]] = []
        with sf.no_grad(), _checks.speaking_as(call):
            for group, place in self._trained():
                parameter, grad, *states = (
                    group[name][place] for name in ("params", "grads", *self._states)
                )
                tensors = (each._tensor for each in (parameter, grad, *states))
                changed = self._rule(settings[id(group)], *tensors)
                updates += zip((parameter, *states), changed, strict=True)
        for var, tensor in updates:
            var._hold(tensor)
        self.post_step()

    def _rule(self, settings: _Group, p: Tensor, g: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        """Return the new parameter and states."""
        return (p - g * settings["lr"],)

    def find_grad(self, v: Var) -> Var:
        """The latest gradient of a parameter."""
        for group in self.param_groups:
            for parameter, grad in zip(group["params"], group["grads"], strict=True):
                if parameter is v:
                    return grad  # type: ignore[no-any-return]
        raise errors.ValueError("find_grad: v must be one of the optimizer's parameters")

    def clip_grad_norm(self, max_norm: float, norm_type: float = 2) -> None:
        """Scale the gradients from `backward` so that together their norm is at most `max_norm`."""
        limit = _checks.number("clip_grad_norm", "max_norm", max_norm)
        grads = [group["grads"][place] for group, place in self._trained()]
        if not self._accumulating or not grads:
            return
        with _checks.speaking_as("clip_grad_norm"):
            norms = sf.stack([sf.linalg.vector_norm(grad._tensor, norm_type) for grad in grads])
            scale = (limit / (sf.linalg.vector_norm(norms, norm_type) + 1e-6)).clamp(max=1)
        for grad in grads:
            grad._hold(grad._tensor * scale)

    def state_dict(self) -> dict[str, Any]:
        """The settings and the groups, under the key 'defaults'."""
        return {
            "defaults": {k: v for k, v in vars(self).items() if k[0] != "_" and not callable(v)}
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back all of `state_dict` but the parameters. A mismatch changes nothing."""
        call = "load_state_dict"
        if not isinstance(state, dict) or not isinstance(state.get("defaults"), dict):
            raise errors.ValueError(f"{call}: state must be a dict with a dict under 'defaults'")
        settings = dict(state["defaults"])
        groups = [dict(group) for group in settings.pop("param_groups", self.param_groups)]
        if len(groups) != len(self.param_groups):
            raise errors.ValueError(
                f"{call}: state must have {len(self.param_groups)} groups, got {len(groups)}"
            )
        for own, saved in zip(self.param_groups, groups, strict=True):
            saved["params"] = own["params"]
            for name in {"grads", *self._states} & saved.keys():
                tensors = [tensor_of(call, each).detach() for each in saved[name]]
                if [each.shape for each in tensors] != [p._tensor.shape for p in own["params"]]:
                    raise errors.ValueError(f"{call}: {name!r} must match the parameters' shapes")
                saved[name] = [lift(each, wide=True).stop_grad() for each in tensors]
        vars(self).update(settings)
        for own, saved in zip(self.param_groups, groups, strict=True):
            own.update(saved)


def _opt_grad(v: Var, opt: Optimizer) -> Var:
    """The Var's latest gradient in an optimizer."""
    return _checks.instance("opt_grad", "opt", opt, Optimizer).find_grad(v)


Var.opt_grad = _opt_grad  # type: ignore[attr-defined]


def _decayed(settings: _Group, p: Tensor, g: Tensor) -> Tensor:
    return g + p * settings["weight_decay"] if settings["weight_decay"] else g


class SGD(Optimizer):
    """Gradient descent with momentum, which starts at zero."""

    _states = ("values",)

    def __init__(
        self,
        params: Iterable[Any],
        lr: Any,
        momentum: float = 0,
        weight_decay: float = 0,
        dampening: float = 0,
        nesterov: bool = False,
    ) -> None:
        self.momentum = _checks.number("SGD", "momentum", momentum)
        self.weight_decay = _checks.number("SGD", "weight_decay", weight_decay)
        self.dampening = _checks.number("SGD", "dampening", dampening, 0, 1)
        self.nesterov = _checks.flag("SGD", "nesterov", nesterov)
        super().__init__(params, lr)

    def _rule(self, settings: _Group, p: Tensor, g: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        momentum, g = settings["momentum"], _decayed(settings, p, g)
        velocity = g * (1 - settings["dampening"]) if settings["dampening"] else g
        if momentum:
            velocity = velocity + states[0] * momentum
        direction = g + velocity * momentum if settings["nesterov"] else velocity
        return p - direction * settings["lr"], velocity


class RMSprop(Optimizer):
    """Divides each gradient by the root of its running mean square."""

    _states = ("values",)

    def __init__(
        self, params: Iterable[Any], lr: Any = 1e-2, eps: float = 1e-8, alpha: float = 0.99
    ) -> None:
        self.eps = _checks.number("RMSprop", "eps", eps)
        self.alpha = _checks.number("RMSprop", "alpha", alpha, 0, 1)
        super().__init__(params, lr)

    def _rule(self, settings: _Group, p: Tensor, g: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        square = (g * g).lerp(states[0], settings["alpha"])
        return p - g * settings["lr"] / (square.sqrt() + settings["eps"]), square


class Adam(Optimizer):
    """Adam, with `eps` added before the correction for bias."""

    _states = ("m", "values")

    def __init__(
        self,
        params: Iterable[Any],
        lr: Any,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
    ) -> None:
        call = type(self).__name__
        if not isinstance(betas, (list, tuple)) or len(betas) != 2 or 1 in betas:
            raise errors.ValueError(f"{call}: betas must be two numbers in [0, 1), got {betas}")
        self.betas = tuple(_checks.number(call, "betas", beta, 0, 1) for beta in betas)
        self.eps = _checks.number(call, "eps", eps)
        self.weight_decay = _checks.number(call, "weight_decay", weight_decay)
        super().__init__(params, lr)

    def _rule(self, settings: _Group, p: Tensor, g: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        first, second = settings["betas"]
        lr, eps, correction = settings["lr"], settings["eps"], math.sqrt(1 - second**self.n_step)
        if isinstance(self, AdamW):
            p, eps = p * (1 - lr * settings["weight_decay"]), eps * correction
        else:
            g = _decayed(settings, p, g)
        mean, square = states[0].lerp(g, 1 - first), states[1].lerp(g * g, 1 - second)
        size = lr * correction / (1 - first**self.n_step)
        return p - mean * size / (square.sqrt() + eps), mean, square


class AdamW(Adam):
    """Adam with the weight decay kept out of the gradient, and `eps` added after the correction."""


class LambdaLR:
    """Sets each group's learning rate to its first one times `lr_lambda(epoch)`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        groups = _checks.instance("LambdaLR", "optimizer", optimizer, Optimizer).param_groups
        is_list = isinstance(lr_lambda, (list, tuple))
        self.lr_lambdas = list(lr_lambda) if is_list else [lr_lambda] * len(groups)
        if len(self.lr_lambdas) != len(groups) or not all(map(callable, self.lr_lambdas)):
            raise errors.ValueError("LambdaLR: lr_lambda must be a function, or one for each group")
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs = [g.setdefault("initial_lr", g.get("lr", optimizer.lr)) for g in groups]
        self.step()

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        groups = self.optimizer.param_groups
        for group, base, factor in zip(groups, self.base_lrs, self.lr_lambdas, strict=False):
            group["lr"] = base * factor(self.last_epoch)

    def get_last_lr(self) -> list[Any]:
        """The learning rate of each group."""
        return [group["lr"] for group in self.optimizer.param_groups]
