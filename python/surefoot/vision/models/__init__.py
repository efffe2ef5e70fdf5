"""Image classifiers with torchvision's parameter names, and their pretrained weights."""

from typing import Any

from surefoot import _checks, nn
from surefoot.vision.models import resnet as resnet
from surefoot.vision.models._weights import Weights as Weights
from surefoot.vision.models._weights import WeightsEnum as WeightsEnum
from surefoot.vision.models.resnet import *  # noqa: F403


def list_models() -> list[str]:
    """The names that `get_model` takes."""
    return sorted(name for name in resnet.__all__ if name.islower())


def _known(call: str, name: str) -> str:
    return _checks.choice(
        call, "name", _checks.instance(call, "name", name, str).lower(), list_models()
    )


def get_model(name: str, **config: Any) -> nn.Module:
    """Build the model of that name."""
    model: nn.Module = getattr(resnet, _known("get_model", name))(**config)
    return model


def get_model_weights(name: str) -> type[WeightsEnum]:
    """The pretrained weights of the model of that name."""
    weights: type[WeightsEnum] = getattr(resnet, _known("get_model_weights", name))._weights
    return weights
