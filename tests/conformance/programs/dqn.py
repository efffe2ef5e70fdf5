"""Double DQN in a corridor, with a replay memory of tuples and a softly updated target."""

import copy
import random
from collections import deque, namedtuple

import torch
from _draws import initialise
from torch import nn

Transition = namedtuple("Transition", ("state", "action", "next_state", "reward"))
random.seed(0)

policy = initialise(nn.Sequential(nn.Linear(6, 24), nn.PReLU(), nn.Linear(24, 2)))
target = copy.deepcopy(policy).requires_grad_(False)
optimizer = torch.optim.AdamW(policy.parameters(), lr=0.01, amsgrad=True)
memory = deque(maxlen=40)


def observe(place):
    return torch.zeros(1, 6).scatter_(1, torch.LongTensor([[place]]), 1)


def learn():
    batch = Transition(*zip(*random.sample(memory, 12), strict=True))
    goes_on = torch.tensor(tuple(s is not None for s in batch.next_state), dtype=torch.bool)
    following = torch.cat([s for s in batch.next_state if s is not None])
    future = torch.zeros(12)
    with torch.no_grad():
        future[goes_on] = target(following).gather(1, policy(following).max(1)[1][:, None])[:, 0]
    q = policy(torch.cat(batch.state)).gather(1, torch.cat(batch.action))
    loss = nn.SmoothL1Loss()(q, (future * 0.9 + torch.cat(batch.reward)).unsqueeze(1))
    optimizer.zero_grad()
    loss.backward()
    for parameter in policy.parameters():
        parameter.grad.data.clamp_(-0.1, 0.1)
    optimizer.step()

    blended = target.state_dict()
    for key, value in policy.state_dict().items():
        blended[key] = value * 0.1 + blended[key] * 0.9
    target.load_state_dict(blended)
    return loss


place = 2
for t in range(60):
    state = observe(place)
    if random.random() < 0.5:
        action = torch.tensor([[random.randrange(2)]], dtype=torch.long)
    else:
        action = policy(state).max(1).indices.view(1, 1)
    place += (-1, 1)[action]
    done = place in (0, 5)
    reward = torch.tensor([float(place == 5)])
    memory.append(Transition(state, action, None if done else observe(place), reward))
    place = 2 if done else place
    if len(memory) >= 16 and t % 2:
        print(f"t={t} place={place} loss={100 * learn().item():.6f}%")
