"""PPO in one file: rollouts into preallocated buffers, advantages, and a clipped objective."""

import numpy as np
import torch
import torch.nn as nn
import torch.optim as optim
from _draws import initialise, rng
from torch.distributions.categorical import Categorical

STEPS, ENVS = 16, 4


def advance(state, action):
    """A point is pushed left, not at all or right, and is rewarded for staying near 0."""
    speed = 0.9 * state[:, 1] + 0.1 * (action - 1)
    state = np.stack([state[:, 0] + speed, speed], axis=1)
    reward, done = -np.abs(state[:, 0]), np.abs(state[:, 0]) > 1.5
    state[done] = 0
    return state, reward, done


actor = initialise(nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 3)))
critic = initialise(nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1)))
nn.utils.parametrizations.weight_norm(critic[0])
parameters = [*actor.parameters(), *critic.parameters()]
optimizer = optim.Adam(parameters, lr=0.01, eps=1e-5)

obs = torch.zeros((STEPS, ENVS, 2))
actions, logprobs, rewards, dones, values = (torch.zeros((STEPS, ENVS)) for _ in range(5))
state = rng.uniform(-1, 1, (ENVS, 2)) * [1, 0.2]

for update in range(4):
    optimizer.param_groups[0]["lr"] = 0.01 * (1 - update / 4)
    for step in range(STEPS):
        obs[step] = torch.Tensor(state)
        with torch.no_grad():
            policy = Categorical(logits=actor(obs[step]))
            action = (policy.logits + torch.as_tensor(rng.gumbel(size=(ENVS, 3)))).argmax(-1)
            values[step] = critic(obs[step]).flatten()
        actions[step], logprobs[step] = action, policy.log_prob(action)
        state, reward, done = advance(state, action.cpu().numpy())
        rewards[step], dones[step] = torch.tensor(reward).view(-1), torch.Tensor(done)

    with torch.no_grad():
        advantages, running = torch.zeros_like(rewards), 0
        following = critic(torch.Tensor(state)).reshape(1, -1)
        for t in reversed(range(STEPS)):
            delta = rewards[t] + 0.99 * following * (1.0 - dones[t]) - values[t]
            advantages[t] = running = delta + 0.99 * 0.95 * (1.0 - dones[t]) * running
            following = values[t]
        returns = advantages + values

    for chosen in np.split(rng.permutation(STEPS * ENVS), 2):
        batch = obs.reshape(-1, 2)[chosen]
        policy = Categorical(logits=actor(batch))
        logratio = policy.log_prob(actions.view(-1).long()[chosen]) - logprobs.view(-1)[chosen]
        ratio, advantage = logratio.exp(), advantages.view(-1)[chosen]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        pg_loss = torch.max(-advantage * ratio, -advantage * torch.clamp(ratio, 0.8, 1.2)).mean()
        v_loss = 0.5 * ((critic(batch).view(-1) - returns.view(-1)[chosen]) ** 2).mean()
        entropy = policy.entropy().mean()
        optimizer.zero_grad()
        (pg_loss - 0.01 * entropy + 0.5 * v_loss).backward()
        nn.utils.clip_grad_norm_(parameters, 0.5)
        optimizer.step()
        print(update, *(f"{x.item():.6f}" for x in (pg_loss, v_loss, entropy, rewards.mean())))
