"""nn.Transformer learns to reverse padded sequences, with warm-up and greedy decoding."""

import math
import warnings

import torch
import torch.nn as nn
from _draws import initialise, integers

PAD, START, VOCABULARY, WIDTH = 0, 1, 12, 16
warnings.simplefilter("ignore")


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.transformer = nn.Transformer(WIDTH, 4, 2, 2, 32, dropout=0.0, activation="gelu")
        self.generator = nn.Linear(WIDTH, VOCABULARY)
        angles = torch.arange(20).unsqueeze(1) * torch.exp(
            torch.arange(0, WIDTH, 2) * (-math.log(10000.0) / WIDTH)
        )
        positions = torch.zeros(20, 1, WIDTH)
        positions[:, 0, 0::2] = torch.sin(angles)
        positions[:, 0, 1::2] = torch.cos(angles)
        self.register_buffer("positions", positions, persistent=False)

    def embed(self, tokens):
        return self.embedding(tokens) * math.sqrt(WIDTH) + self.positions[: tokens.size(0)]

    def forward(self, source, target):
        hidden = self.transformer(
            self.embed(source),
            self.embed(target),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(len(target)).isinf(),
            src_key_padding_mask=(source == PAD).T,
            tgt_key_padding_mask=(target == PAD).T,
            memory_key_padding_mask=(source == PAD).T,
        )
        return self.generator(hidden)

    @torch.no_grad()
    def translate(self, source):
        memory = self.transformer.encoder(self.embed(source))
        tokens = torch.ones(1, 1).fill_(START).type(torch.long)
        for _ in source:
            mask = self.transformer.generate_square_subsequent_mask(tokens.size(0))
            hidden = self.transformer.decoder(self.embed(tokens), memory, mask)
            _, word = torch.max(self.generator(hidden[-1]), dim=1)
            tokens = torch.cat([tokens, torch.ones(1, 1).type_as(source).fill_(word.item())])
        return tokens.flatten().tolist()


def batch():
    source = integers(2, VOCABULARY, 7, 8)
    target = torch.full((8, 8), PAD)
    target[0] = START
    for column, length in enumerate(integers(3, 8, 8)):
        source[length:, column] = PAD
        target[1 : length + 1, column] = source[:length, column].flip(0)
    return source, target


model = initialise(Translator())
print(model.transformer.decoder.layers[0], list(model.state_dict())[:14])
criterion = nn.CrossEntropyLoss(ignore_index=PAD, label_smoothing=0.1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02, betas=(0.9, 0.98), eps=1e-6)
scheduler = torch.optim.lr_scheduler.LambdaLR(
    optimizer, lambda step: min((step + 1) ** -0.5, (step + 1) * 4**-1.5)
)
for step in range(10):
    source, target = batch()
    loss = criterion(model(source, target[:-1]).permute(1, 2, 0), target[1:].t())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()
    print(f"step {step} loss {loss.item():.6f}")
print(model.eval().translate(integers(2, VOCABULARY, 5, 1)))
