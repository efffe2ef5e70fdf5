"""What introspection cannot tell. A new op belongs here only if the sweep fails without it."""

from values import Code, T

# The types of constants, and hooks that Python or NumPy call with arguments of their own making.
NOT_CALLED_BY_USERS = {
    *("dtype", "layout", "memory_format"),
    *("__new__", "__init__", "__array_wrap__", "__deepcopy__", "__format__"),
}
# `nn.functional` repeats this from `overrides`. It passes on whatever the user's override raises.
NOT_CALLED_BY_USERS |= {"handle_torch_function"}
NOT_CALLED_BY_USERS |= {"code"}  # which would run the compiler for each spoiled call
# Every rank must call these, so the tests of global tensors try their bad arguments.
NOT_CALLED_BY_USERS |= {"to_global", "local_to_global", "global_to_global"}

# Callables with no valid call: they need a GPU, or exist only to explain themselves.
ALWAYS_REFUSED = {"Tensor.cuda", "Tensor.pin_memory", "Tensor.record_stream", "Tensor.__delitem__"}
ALWAYS_REFUSED |= {
    f"cuda.{name}"
    for name in (
        *(f"{kind}Tensor" for kind in ("BFloat16", "Bool", "Byte", "Char", "Double", "Float")),
        *("HalfTensor", "IntTensor", "LongTensor", "ShortTensor", "Event", "Stream", "init"),
        *("current_device", "current_stream", "default_stream", "get_device_capability"),
        *("get_device_name", "get_device_properties", "get_rng_state", "initial_seed"),
        *("mem_get_info", "memory_summary", "synchronize", "set_per_process_memory_fraction"),
    )
}

# The op that an operator's errors name, where that is not the operator's own name.
OPERATORS = {
    "__truediv__": "div",
    "__floordiv__": "floor_divide",
    "__mod__": "remainder",
    "__and__": "bitwise_and",
    "__or__": "bitwise_or",
    "__xor__": "bitwise_xor",
    "__invert__": "bitwise_not",
    "__lshift__": "bitwise_left_shift",
    "__rshift__": "bitwise_right_shift",
    "__getitem__": "index",
    "__setitem__": "index",
    "__delitem__": "index",
    "__array__": "numpy",
    "__dlpack__": "__dlpack__",
    "__reduce__": "pickle",
}

# Ops that call a method of their argument, and pass its refusal on under that method's name.
ASK_THEIR_ARGUMENT = {"from_dlpack": "__dlpack__"}

# The arguments that come first in both the getter and the setter of a setting.
SETTING_KEYS = {"get_autocast_dtype": ("cpu",)}

# Ops that write to their first argument though their name does not say so.
IN_PLACE = {"__setitem__", "slice_update"}

# Arguments that an out-of-place op updates by design.
UPDATED = {
    "batch_norm": {"running_mean", "running_var"},
    "instance_norm": {"running_mean", "running_var"},
    "embedding": {"weight"},  # under max_norm
    "embedding_bag": {"weight"},
    **{name: {"_weight"} for name in ("Embedding", "EmbeddingBag")},
    "vector_to_parameters": {"parameters"},
    "optim": {"params"},  # by the steps that follow
    "grad": {"grad"},  # by the next backward pass
}

# In-place ops that mean something else than the op of the same name.
UNLIKE_PLAIN_FORM = {"Tensor.bernoulli_"}

# Ops whose result depends on how the elements lie in memory.
SEE_STRIDES = {
    "as_strided",
    "as_strided_",
    "set_",
    "resize_",
    "resize_as_",
    "rand_like",
    "randint_like",
    "randn_like",
}

# Ops that cut the history by design, and arguments that make the gradient differ from the slope.
CUT_HISTORY = {
    *("detach", "detach_", "data", "requires_grad_", "__copy__"),
    *("tensor", "new_tensor", "normal", "nn.init"),
    "histogram",
    "gaussian_nll_loss",  # whose gradient passes its clamp, as PyTorch's does
}
BEND_GRADIENT = {"padding_idx", "max_norm", "scale_grad_by_freq", "hard", "requires_grad"}
BEND_GRADIENT |= {"atol", "rtol", "rcond"}  # which drop singular values that are not zero

# Ops whose gradient, as in PyTorch, holds only for a first argument of a certain form.
DOMAIN = {"ctc_loss": lambda log_probs: log_probs.log_softmax(-1)}

# What has a derivative, where some of the result has none: the phase of a vector is arbitrary.
DIFFERENTIABLE_PART = {
    "eig": lambda values, vectors: (values, vectors.abs()),
    "eigh": lambda values, vectors: (values, vectors.abs()),
    "svd": lambda u, s, vh: (s, u[..., : s.size(-1)].abs(), vh[..., : s.size(-1), :].abs()),
    **dict.fromkeys(["svd_lowrank", "pca_lowrank"], lambda u, s, v: (s, u.abs(), v.abs())),
    "lstsq": lambda solution, *_: solution,
}

# Bases that only subclasses make useful, and methods that a class leaves to them.
ABSTRACT = {
    *("Module", "RNNBase", "RNNCellBase", "Optimizer", "LRScheduler", "ParametrizationList"),
    *("Dataset", "IterableDataset", "Sampler", "ChainDataset.__getitem__"),
    *(f"{a}{b}.forward" for a in ("Module", "Parameter") for b in ("List", "Dict")),
}

# Callables that run a function or module of the user's, and so pass its errors on.
CALL_THEIR_ARGUMENT = {
    *("functional_call", "data_parallel", "skip_init", "register_parametrization", "jvp", "vjp"),
    "explain",
    *("Transformer", "TransformerEncoder", "TransformerDecoder"),
}

# Classes that index a container of the user's with keys of the user's, and pass its refusal on.
INDEX_THEIR_ARGUMENT = {"ConcatDataset", "DataLoader", "StackDataset", "Subset"}

# Callables that take a path, and pass the system's refusal of it on.
OPEN_FILES = {"load", "save"}

# The methods that are swept, by the class whose subclasses have them.
METHODS = {"Module": ["forward"], "Dataset": ["__getitem__"]}


def _codes(*sources: str) -> list[Code]:
    return list(map(Code, sources))


_STEP = "sf.optim.lr_scheduler.StepLR"
_LAYER = "sf.nn.Transformer{}Layer(2, 2, 2)"

# Kinds of argument that are objects: valid values, doubtful ones, and their parameters.
OBJECTS = {
    "params": _codes("parameters()", "[{'params': parameters(), 'lr': 0.5}]"),
    "optimizer": _codes("new_optimizer()"),
    "schedulers": _codes(f"[{_STEP}(new_optimizer(), 2)]"),
    "module": _codes("sf.nn.Linear(2, 2)", "sf.nn.Conv1d(2, 2, 1).eval()", "sf.nn.LazyLinear(2)"),
    "modules": _codes("[sf.nn.Linear(2, 2)]", "{'a': sf.nn.ReLU()}"),
    "dataset": _codes("new_dataset()", "[1, 2, 3]"),
    "datasets": _codes("[new_dataset(), new_dataset()]", "[]"),
    "sampler": _codes("range(3)", "[[0, 1]]"),
}
BAD_OBJECTS = {
    "params": _codes(
        *("parameters() * 2", "set(parameters())", "[parameters()[0] * 2]", "[{}]"),
        *("[{'params': 3}]", "[{'params': parameters(), 'lr': 'a'}]", "[('a', None)]"),
        *(f"[sf.nn.Parameter(t({spec}))]" for spec in ("()", "(0, 2)", "(2, 2), 'complex64'")),
        "[sf.nn.UninitializedParameter()]",
    ),
    "schedulers": _codes(f"[{_STEP}(new_optimizer(), 2), {_STEP}(new_optimizer(), 2)]"),
}
KIND_BY_NAME = {
    **{kind: kind for kind in OBJECTS},
    **dict.fromkeys(["model", "encoder_layer", "decoder_layer", "norm"], "module"),
    **dict.fromkeys(["custom_encoder", "custom_decoder", "parametrization"], "module"),
    **{"models": "modules", "data_source": "dataset", "batch_sampler": "sampler"},
}


def _unique(*shape: int) -> T:
    return T(shape, "int64", "counting")


def _floats(*shape: int) -> T:
    return T(shape, seed=sum(shape))


# The leading arguments, by the op's name, where the search finds none or only trivial ones.
_NORM = Code("sf.nn.BatchNorm1d(2).eval()")
_LINEAR = Code("sf.nn.Linear(2, 2).eval()")
_PACKED = Code("sf.nn.utils.rnn.pack_sequence([t((3, 2)), t((2, 2))])")
CALLS = {
    "load": [(Code("sf.save(t((2, 3)), 'valid.pt') or 'valid.pt'"),)],
    "Generator.set_state": [(Code("sf.Generator().get_state()"),)],
    "bilinear": [(_floats(2, 3), _floats(2, 4), _floats(5, 3, 4))],
    "multi_margin_loss": [(_floats(3, 4), _unique(3)), (_floats(4), _unique(1))],
    "multilabel_margin_loss": [(_floats(2, 4), T((2, 4), "int64", "index", last=-1))],
    "Subset": [(Code("new_dataset()"), [2, 0])],
    "SubsetRandomSampler": [([2, 0],)],
    "StackDataset": [([Code("new_dataset()"), [1, 2, 3, 4]],)],
    "TensorDataset": [([_floats(3, 2), _unique(3)],)],
    **{"cuda.set_device": [(-1,)], "cuda.device": [(-1,)], "cuda.stream": [(None,)]},
    "cuda.set_stream": [(None,)],
    "cuda.set_rng_state_all": [([Code("sf.get_rng_state()")],)],
    "Fold": [((2, 2), (1, 2))],
    "Unflatten": [(0, (2, -1))],
    "Upsample": [(3,)],
    "UpsamplingBilinear2d": [(3,)],
    "UpsamplingNearest2d": [(None, 2)],
    "Sequential": [([_LINEAR, _NORM],)],
    "Transformer": [(2, 2, 1, 1, 2)],
    "TransformerEncoderLayer": [(2, 2, 2)],
    "TransformerDecoderLayer": [(2, 2, 2)],
    "TransformerEncoder": [(Code(_LAYER.format("Encoder")), 2)],
    "TransformerDecoder": [(Code(_LAYER.format("Decoder")), 2)],
    "nn.CTCLoss.forward": [(_floats(6, 2, 3), T((2, 2), "int64", 1), (6, 5), (2, 1))],
    "SequentialLR": [(Code("new_optimizer()"), Code(f"[{_STEP}(optimizer, 2)] * 2"), [2])],
    "OneCycleLR": [(Code("new_optimizer()"), 0.5, 10)],
    "skip_init": [(Code("sf.nn.Linear"), [2, 2])],
    "AdaptiveLogSoftmaxWithLoss": [(4, 5, [2])],
    "nn.AdaptiveLogSoftmaxWithLoss.forward": [(_floats(3, 4), T((3,), "int64", 4))],
    "jvp": [(Code("lambda x: x"), (_floats(2),), (_floats(2),))],
    "functional_call": [(_LINEAR, Code("{'bias': t((2,))}"), _floats(3, 2))],
    "fuse_conv_bn_eval": [(Code("sf.nn.Conv1d(2, 2, 1).eval()"), _NORM)],
    "fuse_linear_bn_eval": [(_LINEAR, _NORM)],
    "register_parametrization": [(_LINEAR, "bias", Code("sf.nn.Tanh()"))],
    "remove_parametrizations": [
        (Code(f"sf.nn.utils.parametrizations.weight_norm({_LINEAR})"), "weight")
    ],
    "remove_weight_norm": [(Code(f"sf.nn.utils.weight_norm({_LINEAR})"),)],
    "remove_spectral_norm": [(Code(f"sf.nn.utils.spectral_norm({_LINEAR})"),)],
    "vector_to_parameters": [(_floats(6), Code("parameters()"))],
    "pad_packed_sequence": [(_PACKED,)],
    "unpack_sequence": [(_PACKED,)],
    "random_split": [(Code("new_dataset()"), [1, 3]), (Code("new_dataset()"), [0.5, 0.5])],
    "set_rng_state": [(Code("sf.get_rng_state()"),)],
    "set_limit": [(1 << 30,)],
    "set_default_tensor_type": [(Code("sf.DoubleTensor"),)],
    "einsum": [
        ("ij,jk->ik", [_floats(2, 3), _floats(3, 4)]),
        (_floats(2, 3), [[0, 1], _floats(3, 4), [1, 2], [2, 0]]),
        ("...ii", [_floats(2, 3, 3)]),
        ("bi,bj,ij->b", [_floats(2, 3), _floats(2, 4), _floats(3, 4)]),
    ],
    "slice": [(_floats(4, 5), [(1, None, 2), (0, -1, 1)])],
    "slice_update": [(_floats(4, 5), _floats(2, 4), [(1, None, 2), (0, -1, 1)])],
    "reindex": [
        (_floats(3, 4), [2, 5], ["i0 + 1", "i1 - 1"]),
        (_floats(3, 4), [2, 5], ["@e0(i0)", "i1 / 2"], 1.5, ["i1 == 3"], [_unique(2)]),
    ],
    "reindex_reduce": [
        (_floats(3, 4), op, [2, 3], ["@e0(i0) % 2", "i1"], ["i0 == i1 + 2"], [_unique(3)])
        for op in ["add", "multiply", "maximum", "minimum"]
    ],
    "nms": [(T((5, 4), fill="sorted"), _floats(5), 0.5)],
    "fold": [(_floats(2, 8, 6), (3, 4), (2, 2))],
    "affine_grid": [(_floats(2, 2, 3), (2, 1, 3, 4)), (_floats(2, 3, 4), (2, 1, 3, 4, 2))],
    "grid_sample": [
        (_floats(2, 3, 4, 5), _floats(2, 3, 2, 2)),
        (_floats(1, 2, 3, 4, 5), _floats(1, 2, 3, 2, 3)),
    ],
    "ctc_loss": [
        (_floats(6, 2, 3), T((2, 2), "int64", 1), *lengths)
        for lengths in [((6, 5), (2, 1)), (T((2,), "int64", 5), T((2,), "int64", 2))]
    ],
    "embedding_bag": [
        (_unique(2, 2), _floats(5, 3)),
        (_unique(4), _floats(5, 3), _unique(2)),
        (_unique(2, 2), _floats(5, 3), None, None, 2, False, "sum", False, _floats(2, 2)),
    ],
    "multi_head_attention_forward": [
        (
            *(_floats(3, 2, 4), _floats(5, 2, 4), T((5, 2, 4)), 4, 2),
            *(_floats(12, 4), _floats(12), bias, bias, False, 0.0, _floats(4, 4), _floats(4)),
            *masks,
        )
        for bias, masks in [
            (None, (True, T((2, 5), "bool"), True, _floats(3, 5))),
            (_floats(1, 1, 4), ()),
        ]
    ],
    "backward": [(T((), grad="result"),)],
    "nll_loss": [(_floats(3, 4), _unique(3)), (_floats(2, 3, 4), T((2, 4), "int64", "index"))],
    "stft": [(_floats(2, 12), 4), (_floats(12), 4, 2, 3, _floats(3))],
    "instance_norm": [(_floats(2, 3, 4),), (_floats(2, 3, 4, 2), _floats(3), T((3,), fill="unit"))],
    **{
        f"conv{kind}{n}d": [
            (_floats(2, 4, *(5, 4, 3)[:n]), _floats(4, 4, *(3, 2, 2)[:n])),
            (_floats(2, 4, *(5, 4, 3)[:n]), _floats(4, 2, *(3, 2, 2)[:n]), _floats(4), 2, 1, 1, 2),
        ]
        for kind in ("", "_transpose")
        for n in (1, 2, 3)
    },
    **{
        name: [
            (_floats(1, 2, *(3, 4, 2)[:n]), *arguments)
            for n, linear in enumerate(["linear", "bilinear", "trilinear"], 1)
            for arguments in [(5,), (None, 1.5, linear)]
        ]
        for name in ("interpolate", "upsample")
    },
    "register_post_accumulate_grad_hook": [(T((2, 3), grad="leaf"), Code("lambda leaf: None"))],
    "linalg.lu_solve": [(T((3, 3), fill="definite"), T((3,), "int32", 3), _floats(3, 2))],
    "lu_solve": [(_floats(3, 2), T((3, 3), fill="definite"), T((3,), "int32", 3))],
    "retain_grad": [(T((2, 3), grad="result"),)],
    "register_hook": [(T((2, 3), grad="leaf"), Code("lambda grad: grad"))],
    # These read half of a matrix that they take to be Hermitian.
    **{
        name: [(T(s, fill="definite"),) for s in [(3, 3), (2, 4, 4)]]
        for name in ("cholesky", "eigh", "eigvalsh")
    },
    # As in PyTorch, these have a true gradient only if no index is repeated.
    "scatter": [(_floats(5, 3), 0, _unique(2, 2), source) for source in (_floats(2, 3), 1.5)],
    "put": [(_floats(4, 3), _unique(2), _floats(2))],
    "index_copy": [(_floats(4, 3), 0, _unique(2), _floats(2, 3))],
    "index_put": [(_floats(4, 3), [_unique(2)] * n, _floats(*(2, 3)[: 3 - n])) for n in (1, 2)],
    "tensor_scatter_nd_update": [(_floats(4, 3), _unique(2, 1), _floats(2, 3))],
    "max_unpool1d": [(_floats(1, 2, 3), _unique(1, 2, 3), 2)],
    "max_unpool2d": [(_floats(1, 2, 3, 2), _unique(1, 2, 3, 2), 2)],
    "max_unpool3d": [(_floats(1, 2, 3, 2, 2), _unique(1, 2, 3, 2, 2), 2)],
}
