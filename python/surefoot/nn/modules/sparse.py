"""Look-up tables."""

from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn import init
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules._weights import new_parameter
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    """A matrix with a row for each index."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.num_embeddings = check.integer("num_embeddings", num_embeddings, 0)
        self.embedding_dim = check.integer("embedding_dim", embedding_dim, 0)
        shape = (self.num_embeddings, self.embedding_dim)
        if padding_idx is not None:
            padding_idx = _checks.position(check.call, "padding_idx", padding_idx, shape[0])
        self.padding_idx = padding_idx
        self.max_norm = None if max_norm is None else check.real("max_norm", max_norm)
        self.norm_type = check.real("norm_type", norm_type)
        self.scale_grad_by_freq = check.flag("scale_grad_by_freq", scale_grad_by_freq)
        self.sparse = check.flag("sparse", sparse)
        is_trained = not check.flag("_freeze", _freeze)
        if _weight is None:
            self.weight = new_parameter(shape, device, dtype, self)
            self.weight.requires_grad_(is_trained)
            self.reset_parameters()
        elif tuple(check.tensor("_weight", _weight).shape) == shape:
            with _checks.speaking_as(check.call):
                self.weight = Parameter(_weight.to(device=device, dtype=dtype), is_trained)
        else:
            raise errors.ValueError(
                f"{check.call}: _weight must have shape {shape}, got {tuple(_weight.shape)}"
            )

    @classmethod
    def _table_shape(cls, embeddings: Tensor) -> tuple[int, int]:
        call = f"{cls.__name__}.from_pretrained"
        shape = tuple(_checks.instance(call, "embeddings", embeddings, Tensor).shape)
        if len(shape) != 2:
            raise errors.ValueError(f"{call}: embeddings must have 2 dimensions, got shape {shape}")
        return shape[0], shape[1]

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal distribution."""
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx].zero_()

    def _describe_changed(self, **defaults: object) -> str:
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        shown = "".join(f", {name}={getattr(self, name)!r}" for name in changed)
        return f"{self.num_embeddings}, {self.embedding_dim}{shown}"


class Embedding(_Table):
    """Maps indices to rows of `weight`. Row `padding_idx` starts as zeros and is not trained."""

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> "Embedding":
        """Return a table that shares the memory of the matrix `embeddings`."""
        rows, columns = cls._table_shape(embeddings)
        settings = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(rows, columns, *settings, _weight=embeddings, _freeze=freeze)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        return self._describe_changed(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )


class EmbeddingBag(_Table):
    """The 'sum', 'mean' or 'max' of the rows of `weight` for each bag of indices."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        super().__init__(num_embeddings, embedding_dim, *settings, _weight, False, device, dtype)
        self.mode = Check(self).choice("mode", mode, "sum", "mean", "max")
        self.include_last_offset = Check(self).flag("include_last_offset", include_last_offset)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> "EmbeddingBag":
        """Return a table that shares the memory of the matrix `embeddings`."""
        settings = (max_norm, norm_type, scale_grad_by_freq, mode, sparse, embeddings)
        rows, columns = cls._table_shape(embeddings)
        table = cls(rows, columns, *settings, include_last_offset, padding_idx)
        return table.requires_grad_(not freeze)

    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        return self._describe_changed(
            max_norm=None, norm_type=2, scale_grad_by_freq=False, mode=None, padding_idx=None
        )
