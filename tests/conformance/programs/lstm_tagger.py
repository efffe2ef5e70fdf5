"""A bidirectional LSTM over packed sentences of unsorted lengths, with a CRF and a classifier."""

import torch
import torch.nn as nn
from _draws import initialise, integers, normal, rng
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

WORDS, TAGS = 30, 4


def collate(sentences):
    words = pad_sequence(sentences, batch_first=True, padding_value=0)
    return {"words": words, "tags": words % TAGS, "lengths": [len(s) for s in sentences]}


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, 10, padding_idx=0)
        self.lstm = nn.LSTM(10, 12, num_layers=2, bidirectional=True, batch_first=True)
        self.emit = nn.Linear(24, TAGS)
        self.classify = nn.Linear(24, 1)
        self.transitions = nn.Parameter(normal(TAGS, TAGS))
        self.h0 = nn.Parameter(normal(4, 6, 12))

    def forward(self, words, lengths):
        self.lstm.flatten_parameters()
        packed = pack_padded_sequence(
            self.embed(words), lengths, batch_first=True, enforce_sorted=False
        )
        output, (hidden, _) = self.lstm(packed, (self.h0, torch.zeros_like(self.h0)))
        output, _ = pad_packed_sequence(output, batch_first=True)
        summary = torch.cat((hidden[-2, :, :], hidden[-1, :, :]), dim=1)
        return self.emit(output), self.classify(summary).squeeze(1)

    def crf_loss(self, emissions, tags, mask):
        gold = (emissions.gather(2, tags.unsqueeze(2)).squeeze(2) * mask).sum(1)
        gold += (self.transitions[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]).sum(1)
        alpha = emissions[:, 0]
        for t in range(1, emissions.size(1)):
            following = torch.logsumexp(alpha[:, :, None] + self.transitions, 1) + emissions[:, t]
            alpha = torch.where(mask[:, t, None], following, alpha)
        return (alpha.logsumexp(1) - gold).mean()


corpus = [integers(1, WORDS, rng.randint(1, 12)) for _ in range(24)]
loader = torch.utils.data.DataLoader(corpus, batch_size=6, collate_fn=collate)
model = initialise(Tagger())
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1, initial_accumulator_value=0.01)
criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(2.0))
for epoch in range(3):
    for batch in loader:
        emissions, logits = model(batch["words"], batch["lengths"])
        tagging = model.crf_loss(emissions, batch["tags"], batch["words"].ne(0))
        classifying = criterion(logits, batch["words"][:, 0].gt(15).float())
        model.zero_grad()
        (tagging + classifying).backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimizer.step()
        print(f"{epoch} crf {tagging.item():.6f} class {classifying.item():.6f} norm {norm:.6f}")
print(f"padding row {model.embed.weight[0].sum().item():.6f}")
