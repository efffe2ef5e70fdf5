"""Look-up tables."""

from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn import init
from surefoot.nn.modules._weights import new_parameter
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter

__all__ = ["Embedding"]


class Embedding(Module):
    """Maps indices to rows of `weight`. Row `padding_idx` starts as zeros and is not trained."""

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
        self.num_embeddings = _checks.integer("Embedding", "num_embeddings", num_embeddings, 0)
        self.embedding_dim = _checks.integer("Embedding", "embedding_dim", embedding_dim, 0)
        shape = (self.num_embeddings, self.embedding_dim)
        if padding_idx is not None:
            padding_idx = _checks.position("Embedding", "padding_idx", padding_idx, shape[0])
        self.padding_idx = padding_idx
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        if _weight is None:
            self.weight = new_parameter(shape, device, dtype)
            self.weight.requires_grad_(not _freeze)
            self.reset_parameters()
        elif tuple(_checks.instance("Embedding", "_weight", _weight, Tensor).shape) == shape:
            self.weight = Parameter(_weight.to(device=device, dtype=dtype), not _freeze)
        else:
            raise errors.ValueError(
                f"Embedding: _weight must have shape {shape}, got {tuple(_weight.shape)}"
            )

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
        call = "Embedding.from_pretrained"
        shape = tuple(_checks.instance(call, "embeddings", embeddings, Tensor).shape)
        if len(shape) != 2:
            raise errors.ValueError(f"{call}: embeddings must have 2 dimensions, got shape {shape}")
        settings = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(shape[0], shape[1], *settings, _weight=embeddings, _freeze=freeze)

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal distribution."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx].zero_()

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
        defaults = {
            "padding_idx": None,
            "max_norm": None,
            "norm_type": 2,
            "scale_grad_by_freq": False,
            "sparse": False,
        }
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        shown = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.num_embeddings}, {self.embedding_dim}{shown}"
