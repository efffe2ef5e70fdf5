"""Global tensors whose parts lie on each rank's GPU."""

import copy

import ranks
import surefoot as sf
from surefoot import nn
from surefoot.sbp import broadcast, split

world = ranks.World(__file__, 2)


@world.case
def test_a_cuda_placement_computes_what_the_cpu_does():
    sf.manual_seed(0)
    gpus = sf.placement.all("cuda")
    reference, rows = nn.Linear(4, 3), sf.randn(5, 4)
    model = copy.deepcopy(reference).to_global(gpus, broadcast).to_global(sbp=split(1))
    x = rows.to_global(sf.placement("cpu", [1]), broadcast).to_global(gpus, split(0))
    assert (x.is_cuda, x.to_local().is_cuda, x.cpu().placement.type) == (True, True, "cpu")
    for module, given in (model, x), (reference, rows):
        sf.manual_seed(1)
        nn.functional.dropout(module(given)).sin().sum().backward()
    got = sf.tensor(model.cpu().weight.grad.numpy())
    sf.testing.assert_close(got, reference.weight.grad, rtol=1e-4, atol=1e-4)
    with sf.autocast("cuda"):
        product = x @ x.T
    assert product.dtype == product.to_local().dtype == sf.float16
