"""A GRU language model with tied weights, truncated backpropagation and SGD written by hand."""

import math

import torch
from _draws import initialise, integers
from torch import nn


class WordModel(nn.Module):
    def __init__(self, tokens, size):
        super().__init__()
        self.encoder = nn.Embedding(tokens, size)
        self.rnn = nn.GRU(size, size, 2)
        self.cell = nn.LSTMCell(size, size)
        self.decoder = nn.Linear(size, tokens)
        self.decoder.weight = self.encoder.weight

    def forward(self, words, hidden):
        output, first = self.rnn(self.encoder(words), hidden[0])
        second, outputs = hidden[1], []
        for step in output.split(1):
            second = self.cell(step.squeeze(0), second)
            outputs += [second[0]]
        return self.decoder(torch.stack(outputs) + output), (first, second)

    def init_hidden(self, batch):
        weight = next(self.parameters()).data
        return weight.new(2, batch, 16).zero_(), (weight.new_zeros(batch, 16),) * 2


def repackage(hidden):
    if isinstance(hidden, torch.Tensor):
        return hidden.detach()
    return tuple(repackage(part) for part in hidden)


stream = integers(1, 3, 403).cumsum(0).remainder(20)
data = stream.narrow(0, 0, 400).view(5, -1).t().contiguous()
model = initialise(WordModel(20, 16))
print(list(model.state_dict()), sum(p.nelement() for p in model.parameters()))

lr, hidden = 2.0, model.init_hidden(5)
for i in range(0, data.size(0) - 1, 7):
    length = min(7, len(data) - 1 - i)
    output, hidden = model(data[i : i + length], repackage(hidden))
    loss = nn.CrossEntropyLoss()(output.view(-1, 20), data[i + 1 : i + 1 + length].view(-1))
    loss.backward()
    nn.utils.clip_grad_value_(model.parameters(), 0.05)
    for p in model.parameters():
        p.data.add_(p.grad.data, alpha=-lr)
        p.grad.data.zero_()
    print(f"| word {i:3d} | loss {loss.item():.6f} | ppl {math.exp(loss.item()):.5f}")
