"""Residual networks, with their grouped (ResNeXt) and wide forms."""

from collections.abc import Callable, Sequence
from typing import Any

from surefoot import Tensor, _checks, errors, nn
from surefoot.vision.models._weights import WeightsEnum, imagenet

__all__ = [
    "ResNeXt50_32X4D_Weights",
    "ResNeXt101_32X8D_Weights",
    "ResNeXt101_64X4D_Weights",
    "ResNet",
    "ResNet18_Weights",
    "ResNet34_Weights",
    "ResNet50_Weights",
    "ResNet101_Weights",
    "ResNet152_Weights",
    "Wide_ResNet50_2_Weights",
    "Wide_ResNet101_2_Weights",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "resnext101_64x4d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

_Norm = Callable[[int], nn.Module] | None


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """A 3x3 convolution with no bias, padded to keep the size."""
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    """A 1x1 convolution with no bias."""
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class BasicBlock(nn.Module):
    """Two 3x3 convolutions beside a shortcut."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: _Norm = None,
    ) -> None:
        super().__init__()
        _checks.choice("BasicBlock", "groups", groups, [1])
        _checks.choice("BasicBlock", "base_width", base_width, [64])
        norm = norm_layer or nn.BatchNorm2d
        self.conv1, self.bn1 = conv3x3(inplanes, planes, stride, dilation=dilation), norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = conv3x3(planes, planes, dilation=dilation), norm(planes)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Any:
        branch = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class Bottleneck(nn.Module):
    """A 3x3 convolution, which takes the stride, between two 1x1 ones, beside a shortcut."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: _Norm = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2d
        inner, outer = int(planes * base_width // 64) * groups, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, inner), norm(inner)
        self.conv2, self.bn2 = conv3x3(inner, inner, stride, groups, dilation), norm(inner)
        self.conv3, self.bn3 = conv1x1(inner, outer), norm(outer)
        self.relu = nn.ReLU(inplace=True)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Any:
        branch = self.relu(self.bn1(self.conv1(x)))
        branch = self.bn3(self.conv3(self.relu(self.bn2(self.conv2(branch)))))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Module):
    """A stem, four stages of `layers[i]` blocks each, and a linear classifier."""

    def __init__(
        self,
        block: type[BasicBlock | Bottleneck],
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: _Norm = None,
    ) -> None:
        super().__init__()
        if not hasattr(block, "expansion"):
            raise _checks.wrong_type("ResNet", "block", "a class such as BasicBlock", block)
        depths = _checks.sizes("ResNet", "layers", layers, 4, 1)
        num_classes = _checks.integer("ResNet", "num_classes", num_classes, 0)
        dilated = replace_stride_with_dilation or (False,) * 3
        if not isinstance(dilated, (list, tuple)) or len(dilated) != 3:
            raise errors.ValueError(
                f"ResNet: replace_stride_with_dilation must have 3 bools, got {dilated}"
            )
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.groups = _checks.integer("ResNet", "groups", groups, 1)
        self.base_width = _checks.integer("ResNet", "width_per_group", width_per_group, 1)
        self.inplanes, self.dilation = 64, 1
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = self._make_layer(block, 64, depths[0])
        self.layer2 = self._make_layer(block, 128, depths[1], 2, dilated[0])
        self.layer3 = self._make_layer(block, 256, depths[2], 2, dilated[1])
        self.layer4 = self._make_layer(block, 512, depths[3], 2, dilated[2])
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(self.inplanes, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(module, (BasicBlock, Bottleneck)):
                last = module.bn3 if isinstance(module, Bottleneck) else module.bn2
                if (weight := getattr(last, "weight", None)) is not None:
                    nn.init.zeros_(weight)

    def _make_layer(
        self,
        block: type[BasicBlock | Bottleneck],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        """The next stage. Subclasses written for torchvision call this, so it keeps its name."""
        norm, outer, shortcut = self._norm_layer, planes * block.expansion, None
        dilation = self.dilation
        if dilate:
            self.dilation, stride = dilation * stride, 1
        if (stride, self.inplanes) != (1, outer):
            shortcut = nn.Sequential(conv1x1(self.inplanes, outer, stride), norm(outer))
        stage = nn.Sequential()
        for _ in range(blocks):
            shape = self.groups, self.base_width, dilation
            stage.append(block(self.inplanes, planes, stride, shortcut, *shape, norm))
            self.inplanes, stride, shortcut, dilation = outer, 1, None, self.dilation
        return stage

    def _forward_impl(self, x: Tensor) -> Any:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))

    def forward(self, x: Tensor) -> Any:
        return self._forward_impl(x)


def _builder(
    known: type[WeightsEnum], block: Any, layers: Sequence[int], **fixed: int
) -> Callable[..., ResNet]:
    name = known.__name__.removesuffix("_Weights").lower()

    def build(
        pretrained: bool | None = None, progress: bool = True, *, weights: Any = None, **kwargs: Any
    ) -> ResNet:
        if pretrained is not None and not isinstance(pretrained, int):
            pretrained, weights = None, pretrained  # weights that were given by position
        with _checks.speaking_as(name):
            weights = known.verify("IMAGENET1K_V1" if pretrained and weights is None else weights)
            required = fixed if weights is None else {**fixed, "num_classes": 1000}
            for key, value in required.items():
                _checks.choice(name, key, kwargs.setdefault(key, value), [value])
            state = None if weights is None else weights.get_state_dict(progress)
            model = ResNet(block, layers, **kwargs)
            if state is not None:
                model.load_state_dict(state)
        return model

    build.__name__ = build.__qualname__ = name
    build.__doc__ = f"A `ResNet` with {layers} blocks. `weights` is one of `{known.__name__}`."
    vars(build)["_weights"] = known
    return build


class ResNet18_Weights(WeightsEnum):
    """ImageNet weights for `resnet18`."""

    IMAGENET1K_V1 = DEFAULT = imagenet("resnet18-f37072fd", 256)


class ResNet34_Weights(WeightsEnum):
    """ImageNet weights for `resnet34`."""

    IMAGENET1K_V1 = DEFAULT = imagenet("resnet34-b627a593", 256)


class ResNet50_Weights(WeightsEnum):
    """ImageNet weights for `resnet50`."""

    IMAGENET1K_V1 = imagenet("resnet50-0676ba61", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet50-11ad3fa6", 232)


class ResNet101_Weights(WeightsEnum):
    """ImageNet weights for `resnet101`."""

    IMAGENET1K_V1 = imagenet("resnet101-63fe2227", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet101-cd907fc2", 232)


class ResNet152_Weights(WeightsEnum):
    """ImageNet weights for `resnet152`."""

    IMAGENET1K_V1 = imagenet("resnet152-394f9c45", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet152-f82ba261", 232)


class ResNeXt50_32X4D_Weights(WeightsEnum):
    """ImageNet weights for `resnext50_32x4d`."""

    IMAGENET1K_V1 = imagenet("resnext50_32x4d-7cdf4587", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("resnext50_32x4d-1a0047aa", 232)


class ResNeXt101_32X8D_Weights(WeightsEnum):
    """ImageNet weights for `resnext101_32x8d`."""

    IMAGENET1K_V1 = imagenet("resnext101_32x8d-8ba56ff5", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("resnext101_32x8d-110c445d", 232)


class ResNeXt101_64X4D_Weights(WeightsEnum):
    """ImageNet weights for `resnext101_64x4d`."""

    IMAGENET1K_V1 = DEFAULT = imagenet("resnext101_64x4d-173b62eb", 232)


class Wide_ResNet50_2_Weights(WeightsEnum):
    """ImageNet weights for `wide_resnet50_2`."""

    IMAGENET1K_V1 = imagenet("wide_resnet50_2-95faca4d", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("wide_resnet50_2-9ba9bcbe", 232)


class Wide_ResNet101_2_Weights(WeightsEnum):
    """ImageNet weights for `wide_resnet101_2`."""

    IMAGENET1K_V1 = imagenet("wide_resnet101_2-32ee1156", 256)
    IMAGENET1K_V2 = DEFAULT = imagenet("wide_resnet101_2-d733dc28", 232)


resnet18 = _builder(ResNet18_Weights, BasicBlock, (2, 2, 2, 2))
resnet34 = _builder(ResNet34_Weights, BasicBlock, (3, 4, 6, 3))
resnet50 = _builder(ResNet50_Weights, Bottleneck, (3, 4, 6, 3))
resnet101 = _builder(ResNet101_Weights, Bottleneck, (3, 4, 23, 3))
resnet152 = _builder(ResNet152_Weights, Bottleneck, (3, 8, 36, 3))
resnext50_32x4d = _builder(
    ResNeXt50_32X4D_Weights, Bottleneck, (3, 4, 6, 3), groups=32, width_per_group=4
)
resnext101_32x8d = _builder(
    ResNeXt101_32X8D_Weights, Bottleneck, (3, 4, 23, 3), groups=32, width_per_group=8
)
resnext101_64x4d = _builder(
    ResNeXt101_64X4D_Weights, Bottleneck, (3, 4, 23, 3), groups=64, width_per_group=4
)
wide_resnet50_2 = _builder(Wide_ResNet50_2_Weights, Bottleneck, (3, 4, 6, 3), width_per_group=128)
wide_resnet101_2 = _builder(
    Wide_ResNet101_2_Weights, Bottleneck, (3, 4, 23, 3), width_per_group=128
)
