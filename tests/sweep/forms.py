"""Checks that the in-place and `out=` forms of an op agree with the plain one, even on overlap."""

from typing import Any

import known
import surefoot as sf
from catalog import Call, Target
from surefoot import errors
from trial import Trials, read, tensors_in
from values import Arguments, Code, T, enlarged, in_dtype, with_specs


def seeded(target: Target, values: dict[str, Any]) -> Any:
    """Call the target so that a random op draws the same numbers each time."""
    sf.manual_seed(0)
    if isinstance(values.get("generator"), sf.Generator):
        values["generator"].manual_seed(0)
    return target(values)


def attempt(target: Target, values: dict[str, Any]) -> Any:
    """The result under a fixed seed, or None if the call is refused."""
    try:
        return seeded(target, values)
    except errors.InternalError:
        raise
    except errors.Error:
        return None


def same(got: sf.Tensor, wanted: sf.Tensor) -> bool:
    if got.shape != wanted.shape:
        return False
    wanted = wanted.to(got.dtype)
    return read(got) == read(wanted) or bool(
        sf.isclose(got, wanted, atol=1e-6, equal_nan=True).all()
    )


def _plain_form(target: Target) -> Target | None:
    name = "__" + target.name[3:] if target.name.startswith("__i") else target.name[:-1]
    owner = sf
    for part in filter(None, target.owner.split(".")):
        owner = getattr(owner, part)
    if (
        target.form != "call"
        or target.path in known.UNLIKE_PLAIN_FORM
        or not callable(getattr(owner, name, None))
    ):
        return None
    return Target(target.owner, name, getattr(owner, name), target.parameters)


def _check_in_place(trials: Trials, call: Call) -> None:
    target = trials.target
    plain = _plain_form(target) if target.in_place else target
    values = Arguments(call).values
    written = values[target.parameters[0].name]
    result = attempt(target, values)
    if result is None:
        return
    if result is not written:
        trials.fail("in-place form", "it does not return its tensor")
    plain_call = {name: value for name, value in call.items() if name != "inplace"}
    wanted = plain and attempt(plain, Arguments(plain_call).values)
    if wanted is not None and not same(written, wanted):
        trials.fail("in-place form", "it differs from the plain form")


def _check_overlap(trials: Trials, call: Call, name: str) -> None:
    target = trials.target
    first = target.parameters[0].name
    for how in "shifted", "transposed", "expanded":
        view = Code(f"over({first}, {call[name].shape}, {how!r})")
        shared = call | {first: call[first]._replace(layout="offset"), name: view}
        if not trials.begin(shared):
            continue
        try:
            together, apart = Arguments(shared).values, Arguments(shared).values
        except errors.Error:  # the operand is larger than the tensor written to
            continue
        apart[name] = apart[name].clone()
        read(apart[name])
        attempt(target, together)
        attempt(target, apart)
        if not same(together[first], apart[first]):
            trials.fail("overlap", f"the result differs from that with a clone of {name}")


def _check_out(trials: Trials, call: Call) -> None:
    plain = attempt(trials.target, Arguments(call).values)
    wanted = tensors_in(plain)
    if not wanted or any(tensor.requires_grad or tensor.is_meta for tensor in wanted):
        return
    specs = [T(tuple(x.shape), repr(x.dtype).partition(".")[2], 1) for x in wanted]
    outs: list[Any] = [
        with_specs(specs, lambda spec: spec._replace(shape=(0,))),
        with_specs(specs, lambda spec: spec._replace(layout="gapped")),
    ]
    for name, value in call.items():
        if type(value) is T and value[:2] == specs[0][:2] and len(specs) == 1:
            outs += [[Code(name)], [Code(f"over({name}, {value.shape}, 'transposed')")]]
    for out in outs:
        with_out = call | {"out": out[0] if isinstance(plain, sf.Tensor) else tuple(out)}
        if not trials.begin(with_out):
            continue
        values = Arguments(with_out).values
        results, given = tensors_in(seeded(trials.target, values)), tensors_in(values["out"])
        if list(map(id, results)) != list(map(id, given)):
            trials.fail("out= form", "it does not return out")
        elif not all(map(same, given, wanted)):
            trials.fail("out= form", "it differs from the plain form")


def check(trials: Trials, call: Call, thorough: bool) -> None:
    """Check a valid call and, if `thorough`, the same with deferred and with integer tensors."""
    target = trials.target
    first = target.parameters[0].name if target.parameters else None
    writes = len(target.written(call)) > 1 and type(call.get(first)) is T
    has_out = any(p.name == "out" for p in target.parameters)
    if not writes and not has_out:
        return
    # With integers, an index can overlap the tensor that is written to.
    integers = with_specs(in_dtype(call, "int64"), lambda spec: spec._replace(fill="index"))
    for each in [call, enlarged(call, "dense"), integers] if thorough else [call]:
        if not trials.begin(each):
            continue
        trials.report.counts["form checks"] += 1
        try:
            if has_out:
                _check_out(trials, each)
            if writes:
                _check_in_place(trials, each)
                for name, value in each.items():
                    if name != first and type(value) is T and value.dtype == each[first].dtype:
                        _check_overlap(trials, each, name)
        except errors.OutOfMemoryError:  # these checks hold a second copy of the result
            pass
        except Exception as error:
            trials.fail("error in another form", f"{type(error).__name__}: {error}")
