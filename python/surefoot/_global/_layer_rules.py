"""The rules of convolution, pooling, norms, embeddings, attention and losses."""

from typing import Any

from surefoot._C import functional, functions
from surefoot._global._call import Arguments, Call
from surefoot._global._choice import Choice, Labels, Rule, by_name, labelled
from surefoot._global._rules import pointwise, rule_for


def _leading(call: Call, count: int, names: str = "input") -> Rule:
    """For an op that treats alike each index of the first `count` dimensions."""
    labels = [dim if dim < count else None for dim in range(call.outputs[0].ndim)]
    return Rule(labelled(call, by_name(call, dict.fromkeys(names.split(), labels)), labels))


@rule_for("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
def _convolution(call: Call) -> Rule:
    space = [None] * int(call.op[-2])
    ins, outs = ("in", "out") if call.get("groups") == 1 else (None, None)
    weight = [ins, outs] if "transpose" in call.op else [outs, ins]
    labels = {"input": ["batch", ins, *space], "weight": [*weight, *space], "bias": [outs]}
    result = ["batch", outs, *space][-call.outputs[0].ndim :]
    addends = [index for index, operand in enumerate(call.operands) if operand.name == "bias"]
    return Rule(labelled(call, by_name(call, labels), result, addends))


@rule_for(
    " ".join(
        f"{kind}_pool{count}d"
        for kind in ("avg", "max", "lp", "adaptive_avg", "adaptive_max")
        for count in (1, 2, 3)
    )
)
def _pooling(call: Call) -> Rule:
    return _leading(call, call.input.meta.ndim - int(call.op[-2]))


@rule_for("interpolate upsample")
def _resampling(call: Call) -> Rule:
    return _leading(call, 2)


@rule_for("pixel_shuffle pixel_unshuffle")
def _shuffling(call: Call) -> Rule:
    return _leading(call, call.input.meta.ndim - 3)


@rule_for("pad")
def _padding(call: Call) -> Rule:
    return _leading(call, call.input.meta.ndim - len(call.get("pad")) // 2)


@rule_for("group_norm local_response_norm channel_shuffle prelu")
def _by_example(call: Call) -> Rule:
    return _leading(call, 1)


@rule_for("instance_norm")
def _instance_norm(call: Call) -> Rule:
    updates = call.get("use_input_stats") and call.get("running_mean") is not None
    return _leading(call, 0 if updates else 1)


@rule_for("layer_norm rms_norm")
def _layer_norm(call: Call) -> Rule:
    normalized = call.get("normalized_shape")
    count = len(normalized) if isinstance(normalized, (tuple, list)) else 1
    return _leading(call, call.outputs[0].ndim - count)


@rule_for("batch_norm")
def _batch_norm(call: Call) -> Rule:
    """Training on a split batch is composed, as the statistics need every rank."""
    kept = (1,) if call.get("training") else range(call.outputs[0].ndim)
    result = [dim if dim in kept else None for dim in range(call.outputs[0].ndim)]
    labels: dict[str, Labels] = {operand.name: [1] for operand in call.operands}
    return Rule(labelled(call, by_name(call, {**labels, "input": result}), result))


@rule_for("embedding")
def _embedding(call: Call) -> Rule:
    if call.get("max_norm") is not None or call.get("scale_grad_by_freq"):
        return Rule()
    batch, table = range(call.outputs[0].ndim - 1), call.get("weight").shape
    labels = by_name(call, {"input": batch, "weight": ["row", "column"]})

    def run(local: Arguments, choice: Choice) -> Any:
        """With the rows split, each rank gives zeros for the indices that others have."""
        indices, weight = local.get("input"), local.get("weight")
        if len(weight) == table[0]:
            return local.run()
        functional.embedding(indices, weight.new_zeros(()).expand(table[0], 1))  # checks the range
        at = [operand.name for operand in call.operands].index("weight")
        start, stop = choice.operands[at].box(table)[0]
        padding = local.get("padding_idx")
        padding = -1 if padding is None else padding % table[0]
        outside = (indices.long() < start) | (indices.long() >= stop)
        rows = local.run(
            input=functions.where(outside, 0, indices.long() - start),
            padding_idx=padding - start if start <= padding < stop else None,
        )
        return rows.masked_fill(outside.unsqueeze(-1), 0)

    return Rule(labelled(call, labels, [*batch, "column"], addends=()), run=run)


@rule_for("scaled_dot_product_attention")
def _attention(call: Call) -> Rule:
    result = [*range(call.outputs[0].ndim - 2), None, None]
    labels = by_name(call, {operand.name: result for operand in call.operands})
    return Rule() if call.get("dropout_p") else Rule(labelled(call, labels, result))


def is_unreduced(call: Call) -> bool:
    return call.get("reduction") == "none" and not has_old_options(call)


def has_old_options(call: Call) -> bool:
    return call.get("size_average") is not None or call.get("reduce") is not None


POINTWISE_LOSSES = """
    binary_cross_entropy binary_cross_entropy_with_logits hinge_embedding_loss huber_loss kl_div
    l1_loss mse_loss poisson_nll_loss smooth_l1_loss soft_margin_loss
"""


@rule_for(POINTWISE_LOSSES)
def _pointwise_loss(call: Call) -> Rule:
    """Reduced losses are composed from these."""
    return Rule(pointwise(call).ways) if is_unreduced(call) else Rule()


@rule_for("cross_entropy nll_loss")
def _class_loss(call: Call) -> Rule:
    result = list(range(call.outputs[0].ndim))
    if not (is_unreduced(call) and result):
        return Rule()
    scores = [0, None, *result[1:]]
    target = scores if call.get("target").ndim == len(scores) else result
    return Rule(labelled(call, by_name(call, {"input": scores, "target": target}), result))
