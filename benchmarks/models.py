"""The benchmark's larger networks, in plain PyTorch style. `fw` is the framework's module."""

from typing import Any


def resnet18(fw: Any, classes: int, *, small_images: bool) -> Any:
    """With `small_images`, the usual CIFAR form: a 3x3 stem, and no pooling after it."""
    nn = fw.nn

    def normalised(before: int, after: int, size: int, stride: int) -> list[Any]:
        convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        return [convolution, nn.BatchNorm2d(after)]

    class Block(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self, before: int, after: int, stride: int) -> None:
            super().__init__()
            first, second = normalised(before, after, 3, stride), normalised(after, after, 3, 1)
            self.body = nn.Sequential(*first, nn.ReLU(inplace=True), *second)
            self.skip = nn.Sequential(*(normalised(before, after, 1, stride) if stride > 1 else []))

        def forward(self, x: Any) -> Any:
            out = self.body(x)
            out += self.skip(x)
            return fw.relu(out)

    if small_images:
        layers = [*normalised(3, 64, 3, 1), nn.ReLU(inplace=True)]
    else:
        layers = [*normalised(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for before, after in (64, 64), (64, 128), (128, 256), (256, 512):
        layers += [Block(before, after, after // before), Block(after, after, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))


def gpt(fw: Any, layers: int, width: int, heads: int, context: int, vocabulary: int) -> Any:
    """Given a cache, a pair of tensors for each layer, it takes one token, at position `start`."""
    nn, F = fw.nn, fw.nn.functional

    class Block(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
            self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x: Any, cache: Any, start: int) -> Any:
            batch, length, _ = x.shape
            parts = self.project(self.first_norm(x)).split(width, dim=2)
            q, k, v = (part.view(batch, length, heads, -1).transpose(1, 2) for part in parts)
            if cache is not None:
                cache[0][:, :, start : start + 1] = k
                cache[1][:, :, start : start + 1] = v
                k, v = cache[0][:, :, : start + 1], cache[1][:, :, : start + 1]
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=cache is None)
            x = x + self.merge(mixed.transpose(1, 2).contiguous().view(batch, length, width))
            return x + self.narrow(F.gelu(self.widen(self.second_norm(x))))

    class GPT(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.places = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
            self.blocks = nn.ModuleList(Block() for _ in range(layers))
            self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)

        def forward(self, tokens: Any, caches: Any = None, start: int = 0) -> Any:
            x = self.tokens(tokens) + self.places(fw.arange(start, start + tokens.shape[1]))
            for block, cache in zip(self.blocks, caches or [None] * layers, strict=True):
                x = block(x, cache, start)
            return self.head(self.norm(x)).flatten(0, 1)

    return GPT()


def lstm(fw: Any, layers: int, width: int, vocabulary: int) -> Any:
    nn = fw.nn

    class Tagger(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(vocabulary, width)
            self.lstm = nn.LSTM(width, width, layers)
            self.head = nn.Linear(width, vocabulary)

        def forward(self, tokens: Any) -> Any:
            return self.head(self.lstm(self.tokens(tokens))[0]).flatten(0, 1)

    return Tagger()


def mnist_cnn(fw: Any) -> Any:
    nn = fw.nn
    features = nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10)
    return nn.Sequential(*features, *head)
