"""What the tests of `nn.Graph` share."""

import copy

import surefoot as sf
from surefoot import nn


def compiled(function, **attributes):
    """A graph whose `build` is `function`."""
    graph = type("Compiled", (nn.Graph,), {"build": staticmethod(function)})()
    vars(graph).update(attributes)
    return graph


class Inference(nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def build(self, *args):
        return self.model(*args)


class Training(nn.Graph):
    def __init__(self, model, optimizer, scheduler=None):
        super().__init__()
        self.model = model
        self.add_optimizer(optimizer, lr_sch=scheduler)
        self.builds = Counter()

    def build(self, x, labels):
        self.builds.count += 1
        loss = nn.functional.cross_entropy(self.model(x), labels)
        loss.backward()
        return loss


class Counter:
    """Unlike an attribute of a module, no part of what a plan depends on, as it is only raised."""

    count = 0


class GPT(nn.Module):
    def __init__(self, dropout=0.1):
        super().__init__()
        self.tokens, self.places = nn.Embedding(10, 16), nn.Embedding(8, 16)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                16, 2, 32, dropout, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(2)
        )
        self.head = nn.Linear(16, 10, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens):
        length = tokens.shape[1]
        x = self.tokens(tokens) + self.places(sf.arange(length))
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return self.head(x)[:, -1]


class Recurrent(nn.Module):
    def __init__(self, kind=nn.LSTM):
        super().__init__()
        self.tokens = nn.Embedding(10, 12)
        self.core = kind(12, 12, 2, batch_first=True, dropout=0.2, bidirectional=True)
        self.head = nn.Linear(24, 10)

    def forward(self, tokens):
        return self.head(self.core(self.tokens(tokens))[0].mean(1))


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(
            nn.Conv2d(8, 8, 3, bias=False, groups=2),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Dropout2d(0.2),
        ),
        *(nn.Flatten(), nn.Dropout(0.3), nn.Linear(8 * 4 * 4, 10)),
    )


def mlp():
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 10))


# A model, and a batch of a given size for it.
MODELS = {
    "cnn": (cnn, lambda count: sf.randn(count, 3, 12, 12)),
    "lstm": (Recurrent, lambda count: sf.randint(10, (count, 8))),
    "gru": (lambda: Recurrent(nn.GRU), lambda count: sf.randint(10, (count, 8))),
    "gpt": (GPT, lambda count: sf.randint(10, (count, 8))),
    "mlp": (mlp, lambda count: sf.randn(count, 6)),
}


def twins(name):
    sf.manual_seed(0)
    model = MODELS[name][0]()
    return model, copy.deepcopy(model)


def batches(name, count, size=8):
    return [(MODELS[name][1](size), sf.randint(10, (size,))) for _ in range(count)]


def eager_step(model, optimizer, x, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


def assert_agree(found, expected, tolerance=1e-5):
    sf.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
