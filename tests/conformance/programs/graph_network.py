"""Node classification by graph convolution and attention, built from scatters over edges."""

import torch
import torch.nn.functional as F
from _draws import initialise, integers, normal, uniform

NODES, CLASSES = 40, 3


def scatter_softmax(scores, index):
    spread = index.unsqueeze(-1).expand_as(scores)
    blank = scores.new_zeros(NODES, scores.size(1))
    peak = blank.scatter_reduce(0, spread, scores.detach(), "amax", include_self=False)
    weights = (scores - peak[index]).exp()
    return weights / blank.scatter_add(0, spread, weights).index_select(0, index)


class Convolution(torch.nn.Linear):
    def forward(self, x, edges):
        row, col = edges
        scale = torch.bincount(col, minlength=NODES).float().pow(-0.5)
        scale[scale == float("inf")] = 0
        messages = (scale[row] * scale[col]).view(-1, 1) * super().forward(x)[row]
        return torch.zeros(NODES, self.out_features).index_add_(0, col, messages)


class Attention(torch.nn.Module):
    def __init__(self, inputs, outputs, heads):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(heads, inputs, outputs))
        self.pair = torch.nn.Parameter(torch.Tensor(1, heads, 2 * outputs))
        for parameter in self.parameters():
            torch.nn.init.xavier_uniform_(parameter.data, gain=1.414)

    def forward(self, x, edges):
        h = torch.einsum("ni,hio->nho", x, self.weight)
        scores = F.leaky_relu((torch.cat([h[edges[0]], h[edges[1]]], -1) * self.pair).sum(-1), 0.2)
        messages = scatter_softmax(scores, edges[1])[..., None] * h[edges[0]]
        return torch.zeros_like(h).index_put((edges[1],), messages, accumulate=True).mean(dim=1)


labels = integers(0, CLASSES, NODES)
features = F.normalize(normal(NODES, 8) + F.one_hot(labels, 8), p=1, dim=1) * 4
adjacency = uniform(NODES, NODES) < torch.where(labels[:, None] == labels, 0.2, 0.03)
edges = adjacency.nonzero().t()
loops = torch.arange(NODES).repeat(2, 1)
edges = torch.unique(torch.cat([edges, edges.flip(0), loops], dim=1), dim=1)
train = torch.zeros(NODES, dtype=torch.bool)
train[::2] = True

layers = initialise(torch.nn.ModuleList([Convolution(8, 12), Attention(12, CLASSES, heads=2)]))
optimizer = torch.optim.NAdam(layers.parameters(), lr=0.03, weight_decay=5e-4)
print("edges", edges.shape)
for epoch in range(15):
    optimizer.zero_grad()
    output = layers[1](F.elu(layers[0](features, edges)), edges).log_softmax(1)
    loss = F.nll_loss(output[train], labels[train])
    loss.backward()
    optimizer.step()
    correct = int((output.argmax(1) == labels)[~train].sum())
    print(f"Epoch: {epoch:03d}, Loss: {loss:.6f}, Correct: {correct}")
