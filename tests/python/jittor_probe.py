"""Small programs that show Jittor's conventions. They run on Jittor itself as well as on Surefoot.

`python jittor_probe.py > ../cases/jittor.json`, with Jittor installed, records its answers.
"""

import json
import sys

import numpy as np

PROBES = {}


def probe(function):
    PROBES[function.__name__] = function
    return function


def ramp(jt, *shape):
    return jt.array(np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape))


def described(value):
    if isinstance(value, (list, tuple)):
        return [described(each) for each in value]
    if hasattr(value, "stop_grad"):
        values = value.numpy().astype(float).round(6).ravel().tolist()
        return {"dtype": str(value.dtype), "shape": list(value.shape), "values": values}
    return value


@probe
def dtypes(jt):
    i, x = jt.array([7, -7]), jt.array(np.array([0.5, 2.5]))
    made = [i, x, jt.array(3), jt.array([1], "int64"), jt.float64([1]), jt.array([True])]
    return [*made, i / 2, i // 2, i % 2, i + x, i * 0.5, (i > 0).sum(), x.round(), jt.arange(3)]


@probe
def text(jt):
    x = jt.float32([[1, 2], [3, 4]])
    facts = [x.shape == [2, 2], x.shape == (2, 2), x.dtype == "float32", x.dtype == jt.float32]
    return [repr(x), str(x.shape), str(x.dtype), f"{x[0, 1]:.2f}", x.name("w").name(), *facts]


@probe
def reductions(jt):
    x = ramp(jt, 2, 3)
    plain = [x.sum(), x.max(1), x.mean(dims=[0, 1], keepdims=True), x.var(), x.std(), x.norm()]
    return [*plain, x.argmax(1), x.argsort(1, True), x.topk(2), jt.nn.softmax(x)]


@probe
def shapes(jt):
    x = ramp(jt, 2, 3)
    spread = [x.broadcast([2, 2, 3], [1]), x[0].broadcast_var(x), x.broadcast([2, 3, 1], [-1])]
    return [*spread, x.transpose(), x[0, 1], x[:, ::-2], jt.index([2, 2], 1), jt.where(x > 0)]


@probe
def assignment(jt):
    x = jt.zeros((2, 2))
    alias, flat = x, x + 1
    x[0][1] = 5
    alias += 1
    flat.data[0, 0] = 9
    return [x, flat]


@probe
def gradients(jt):
    x, unused = jt.float32([1, 2]), jt.float32([3])
    cut = (x * 3).stop_grad()
    doubled = cut * 2
    first = jt.grad(x * x * x, x)
    late = x * 5
    product = late * x
    late.stop_grad()
    with jt.no_grad():
        quiet = x * 2
    stops = [cut.is_stop_grad(), doubled.is_stop_grad(), quiet.is_stop_grad(), x.requires_grad]
    found = [first, jt.grad(first, x), jt.grad(cut * x, [x, unused]), jt.grad(product, x)]
    return [*found, jt.grad(doubled * doubled, doubled), *stops]


@probe
def meta_operators(jt):
    x, places = ramp(jt, 2, 3), jt.array([2, 0])
    y = x.reindex([2, 4], ["i0", "(i1-1)/2+1+@e0(i0)-xshape0"], -1, ["i1==yshape1-1"], [places])
    z = x.reindex_reduce("maximum", [2], ["i1%xshape0"], ["i0*yshape1+i1==4"])
    return [y, z, jt.grad(y, x)]


@probe
def layers(jt):
    x, norm = ramp(jt, 2, 2, 5, 5), jt.nn.BatchNorm(2)
    pools = [jt.nn.Pool(2), jt.nn.AvgPool2d(3, 2, 1), jt.nn.AdaptiveAvgPool2d(3)]
    normed = norm(x)[0, 0, 0]
    untouched = bool((jt.nn.Dropout()(x).numpy() == x.numpy()).all())
    names = list(jt.nn.Sequential(jt.nn.Linear(1, 1), jt.nn.Relu(), norm).state_dict())
    return [*(pool(x)[0, 0] for pool in pools), normed, norm.running_var, untouched, names]


@probe
def losses(jt):
    x, labels = ramp(jt, 3, 2), jt.array([[0], [1], [1]])
    return [jt.nn.cross_entropy_loss(x, labels), jt.nn.bce_loss(x.abs(), 1.0)]


@probe
def optimizers(jt):
    found = []
    for make in (
        lambda p: jt.nn.SGD(p, 0.1, 0.9, 0.1, 0.5),
        lambda p: jt.nn.Adam(p, 0.1, 0.5, weight_decay=0.1),
        lambda p: jt.optim.AdamW(p, 0.1, 0.5, weight_decay=0.1),
        lambda p: jt.optim.RMSprop(p),
    ):
        p = jt.float32([1, -2])
        optimizer = make([p])
        for _ in range(2):
            optimizer.step(p * p)
            p.sync()
        found.append(p)
    return found


@probe
def schedules(jt):
    found, module = [], jt.lr_scheduler
    for make in (
        lambda optimizer: module.StepLR(optimizer, 2, 0.5),
        lambda optimizer: module.MultiStepLR(optimizer, [1, 3], 0.5),
        lambda optimizer: module.ExponentialLR(optimizer, 0.5),
        lambda optimizer: module.CosineAnnealingLR(optimizer, 3),
    ):
        optimizer = jt.nn.SGD([jt.float32([1])], 1.0)
        schedule = make(optimizer)
        for _ in range(5):
            schedule.step()
            found.append(f"{optimizer.lr:.4f}")
    return found


@probe
def batches(jt):
    class Squares(jt.dataset.Dataset):
        def __getitem__(self, i):
            return np.array([i, i * i], float), i

    data = Squares().set_attrs(total_len=3, batch_size=2)
    return [len(data), list(data), next(iter(data))[0].is_stop_grad()]


if __name__ == "__main__":
    import jittor

    lines = [f'"{name}": {json.dumps(described(f(jittor)))}' for name, f in PROBES.items()]
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
