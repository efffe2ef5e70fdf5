"""Names that Surefoot lacks, but that libraries mention while they load. Using one raises."""

import functools
from typing import Any, NoReturn

from surefoot import _types, errors

# Whole modules, and the names in each.
MODULES = {
    "torch._dynamo._trace_wrapped_higher_order_op": ["TransformGetItemToIndex"],
    "torch._higher_order_ops": [],
    "torch._higher_order_ops.associative_scan": ["associative_scan"],
    "torch.distributed._composable": [],
    "torch.distributed._composable.fsdp": ["fully_shard"],
    "torch.distributed._functional_collectives": ["all_to_all_single_autograd", "wait_tensor"],
    "torch.distributed.device_mesh": ["DeviceMesh", "init_device_mesh"],
    "torch.distributed.fsdp": [
        *("CPUOffloadPolicy", "FSDPModule", "FullyShardedDataParallel"),
        *("MixedPrecisionPolicy", "fully_shard"),
    ],
    "torch.distributed.tensor": [
        *("DTensor", "Partial", "Placement", "Replicate", "Shard", "distribute_tensor"),
    ],
    "torch.distributed.tensor._utils": ["compute_local_shape_and_global_offset"],
    "torch.distributed.tensor.placement_types": ["Partial", "Replicate", "Shard", "_StridedShard"],
    "torch.nn.attention.flex_attention": [
        *("AuxRequest", "BlockMask", "_DEFAULT_SPARSE_BLOCK_SIZE"),
        *("create_block_mask", "flex_attention"),
    ],
}
_CLASSES = {
    *("torch.cuda.CUDAGraph", "torch.cuda.StreamContext", "torch.cuda.graph", "torch.fx.Proxy"),
    *("torch.SymBool", "torch.SymFloat", "torch.SymInt"),
    *("torch.distributed.DeviceMesh", "torch.distributed.init_device_mesh"),
    "torch.utils._pytree._dict_flatten_with_keys",
}
# Layouts of a DTensor, which libraries make while they load, and which nothing here accepts.
_DESCRIPTIONS = {"Partial", "Replicate", "Shard"}
_DTYPE_SIZES = {"float8_e4m3fn": 1, "float8_e5m2": 1, "uint32": 4, "uint64": 8}


class unsupported_dtype(_types.dtype):
    """A dtype that tables list and that no op accepts."""


def refusing_class(path: str) -> type:
    """A class, so that it serves in annotations and `isinstance`, which cannot be called."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise errors.NotImplementedError(f"{name}: Surefoot lacks {path}")

    def describe(self: Any, dim: Any = None, **kwargs: Any) -> None:
        vars(self).update(dim=dim, **kwargs)

    module, _, name = path.rpartition(".")
    initialize = describe if name in _DESCRIPTIONS else refuse
    return type(name, (), {"__module__": module, "__init__": initialize})


@functools.cache
def find(path: str) -> object:
    """The placeholder for a name in a module that Surefoot has, or None."""
    if (name := path.removeprefix("torch.")) in _DTYPE_SIZES:
        return unsupported_dtype(name, _DTYPE_SIZES[name])
    return refusing_class(path) if path in _CLASSES else None
