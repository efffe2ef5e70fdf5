"""Finds the public classes, their examples and methods, and uses what a constructor builds."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import catalog
import known
import surefoot as sf
from catalog import Call, Parameter, Target
from surefoot import errors
from values import Arguments, Code, t

NAMESPACES = [
    *("nn", "nn.parallel", "nn.utils", "nn.utils.parametrize", "nn.utils.parametrizations"),
    *("nn.utils.rnn", "func", "optim", "optim.lr_scheduler", "optim.swa_utils", "utils.data"),
]
STEPS = 3  # of an optimizer, a scheduler or an iterator

# With every size at 2, a cube of twos of some rank fits any layer.
_EXAMPLE_BY_KIND = {"int": 2, "ints": 2, "float": 2.0, "floats": 0.5, "bool": True}
_CUBES = [((2,) * rank, "float32") for rank in (3, 4, 5, 2)] + [((2, 2), "int64")]


def _with_kinds(parameters: list[Parameter]) -> list[Parameter]:
    return [
        p._replace(kinds=(known.KIND_BY_NAME[p.name],)) if p.name in known.KIND_BY_NAME else p
        for p in parameters
    ]


def _example(target: Target) -> Call | None:
    """The required arguments of a constructor, if they can be told without a search."""
    names = [p.name for p in target.parameters]
    if listed := known.CALLS.get(target.name):
        return dict(zip(names, listed[0], strict=False))
    values = _EXAMPLE_BY_KIND | {kind: codes[0] for kind, codes in known.OBJECTS.items()}
    required = [p for p in target.parameters if p.required and p.passing != "star"]
    if all(p.kinds[0] in values for p in required):
        return {p.name: values[p.kinds[0]] for p in required}
    return None


def _method(instance: str, owner: str, name: str, parameters: list[Parameter]) -> Target:
    def call(*args: Any, **kwargs: Any) -> Any:
        made = Arguments({"self": Code(instance)}).values["self"]
        return getattr(made, "__call__" if name == "forward" else name)(*args, **kwargs)

    return Target(owner, name, call, parameters, is_op=False, instance=instance)


def _methods(target: Target) -> Iterator[Target]:
    """The methods that take a user's values, each on a new instance."""
    cls, example = target.function, _example(target)
    for base, names in known.METHODS.items():
        if example is not None and base in [ancestor.__name__ for ancestor in cls.__mro__]:
            for name in names:
                if f"{target.name}.{name}" not in known.ABSTRACT and hasattr(cls, name):
                    parameters = catalog.python_parameters(getattr(cls, name))[1:]
                    if all(p.passing != "star" for p in parameters):  # else it only passes them on
                        yield _method(target.source(example), target.path, name, parameters)


def _generator_methods() -> Iterator[Target]:
    """They are native and have no signatures, but their docstrings begin with one."""
    for name, member in vars(sf.Generator).items():
        if callable(member) and not name.startswith("_"):
            count = member.__doc__.partition("\n")[0].count(",")
            parameters = [Parameter("argument", ("any",))] * count
            yield _method("sf.Generator()", "Generator", name, parameters)


def targets() -> list[Target]:
    """Every callable of the namespaces that hold classes, and the methods of those."""
    found, seen = [], set()
    for target in itertools.chain.from_iterable(map(catalog.module_targets, NAMESPACES)):
        if target.function not in seen and target.name not in known.ABSTRACT:
            seen.add(target.function)
            target.is_op, target.parameters = False, _with_kinds(target.parameters)
            found.append(target)
            if isinstance(target.function, type):
                target.example = _example(target)
                found += _methods(target)
    return [*found, *_generator_methods()]


def use(made: Any) -> Any:
    """Do with an object what its user would do next, and return any tensors that come of it."""
    if sf.nn.parameter.is_lazy(made):
        made.materialize((2,))
    if isinstance(made, sf.nn.Module):
        repr(made), made.state_dict()
        return _forward(made)
    if isinstance(made, sf.optim.Optimizer):
        return _optimize(made)
    if isinstance(made, sf.optim.lr_scheduler.LRScheduler):
        is_plateau = isinstance(made, sf.optim.lr_scheduler.ReduceLROnPlateau)
        for _ in range(STEPS):
            _optimize(made.optimizer, 1)
            made.step(*[1.0] * is_plateau)
        return made.load_state_dict(made.state_dict())
    data = sf.utils.data
    if isinstance(made, data.DataLoader) and made.num_workers:
        return None  # a spoiled count must not start that many processes
    if isinstance(made, (data.DataLoader, data.Sampler, data.IterableDataset)):
        return list(itertools.islice(made, STEPS))
    if isinstance(made, data.Dataset):
        return made[0] if len(made) else None
    return made


def _forward(module: sf.nn.Module) -> Any:
    taken = inspect.signature(module.forward).parameters.values()
    count = sum(p.default is p.empty and p.kind is not p.VAR_KEYWORD for p in taken)
    for shape, dtype in _CUBES:
        try:
            return module(*(t(shape, dtype, "index", grad="result") for _ in range(count)))
        except errors.InternalError:
            raise
        except errors.Error:
            continue
    return None


def _optimize(optimizer: sf.optim.Optimizer, steps: int = STEPS) -> list[sf.Tensor]:
    tensors = [tensor for group in optimizer.param_groups for tensor in group["params"]]

    def closure() -> sf.Tensor:
        for tensor in tensors:
            tensor.grad = sf.ones_like(tensor) if tensor.requires_grad else None
        return sf.ones(())

    for _ in range(steps):
        optimizer.step(closure)
    optimizer.load_state_dict(optimizer.state_dict())
    return [tensor.detach() for tensor in tensors]
