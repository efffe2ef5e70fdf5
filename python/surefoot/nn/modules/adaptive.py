"""A softmax over very many classes, in which the rare ones cost little."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.container import ModuleList, Sequential
from surefoot.nn.modules.linear import Linear
from surefoot.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class ASMoutput(NamedTuple):
    """Each target's log-probability, and the mean of their negatives."""

    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A two-level softmax, for classes that are sorted from the most frequent down.

    Classes below `cutoffs[0]` are scored directly. Each later range is a cluster, scored through a
    projection that is `div_value` times narrower than the last, and only for its own targets.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.in_features = check.integer("in_features", in_features, 0)
        self.n_classes = check.integer("n_classes", n_classes, 2)
        self.cutoffs = [*check.shape("cutoffs", cutoffs, 1), self.n_classes]
        ranges = list(itertools.pairwise(self.cutoffs))
        if not ranges or any(start >= end for start, end in ranges):
            raise errors.ValueError(
                f"{check.call}: cutoffs must be one or more rising ints below n_classes "
                f"({self.n_classes}), got {self.cutoffs[:-1]}"
            )
        self.div_value = _checks.number(check.call, "div_value", div_value, 0.001, 1000)
        self.head_bias = check.flag("head_bias", head_bias)
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(ranges)
        self.head_size = self.shortlist_size + self.n_clusters
        with _checks.speaking_as(check.call):
            self.head = Linear(self.in_features, self.head_size, head_bias, device, dtype)
            self.tail = ModuleList()
            for depth, (start, end) in enumerate(ranges, 1):
                width = int(self.in_features // self.div_value**depth)
                projection = Linear(self.in_features, width, False, device, dtype)
                scores = Linear(width, end - start, False, device, dtype)
                self.tail.append(Sequential(projection, scores))

    def reset_parameters(self) -> None:
        """Draw the weights again."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> ASMoutput:
        check = Check(self)
        rows, target = check.rank(input_, 1, 2), check.tensor("target", target_)
        if target.shape != rows.shape[:-1]:
            raise errors.ValueError(
                f"{check.call}: target must have shape {tuple(rows.shape[:-1])} to match input of "
                f"shape {tuple(rows.shape)}, got {tuple(target.shape)}"
            )
        if target.is_floating_point() or target.is_complex() or target.dtype is sf.bool:
            raise errors.TypeError(
                f"{check.call}: target must have an integer dtype, got {target.dtype._name}"
            )
        with _checks.speaking_as(check.call):
            labels = target.reshape(-1).long()
            if len(outside := labels[(labels < 0) | (labels >= self.n_classes)]):
                raise errors.IndexError(
                    f"{check.call}: target must be in [0, {self.n_classes}), got {int(outside[0])}"
                )
            output = self._log_prob_of(sf.atleast_2d(rows), labels)
            return ASMoutput(output.view(target.shape), -output.mean())

    def _log_prob_of(self, rows: Tensor, labels: Tensor) -> Tensor:
        head = self.head(rows).log_softmax(1)
        in_head, within = labels.clone(), head.new_zeros(len(labels))
        for cluster, (start, end) in enumerate(itertools.pairwise(self.cutoffs)):
            members = ((labels >= start) & (labels < end)).nonzero().flatten()
            if len(members):
                scores = self.tail[cluster](rows[members]).log_softmax(1)
                within[members] = scores.gather(1, labels[members, None] - start)[:, 0]
                in_head[members] = self.shortlist_size + cluster
        output: Tensor = head.gather(1, in_head[:, None])[:, 0] + within
        return output

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        with _checks.speaking_as(type(self).__name__):
            head = self.head(input).log_softmax(-1)
            shortlist, *clusters = head.split([self.shortlist_size, *[1] * self.n_clusters], -1)
            pairs = zip(clusters, self.tail, strict=True)
            return sf.cat([shortlist, *(p + tail(input).log_softmax(-1) for p, tail in pairs)], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The most probable class."""
        return self.log_prob(input).argmax(-1)
