"""A variational autoencoder written with distributions, scored under a mixture prior too."""

from dataclasses import dataclass

import torch
import torch.distributions as D
from _draws import initialise, normal, uniform
from torch import Tensor, nn
from torch.distributions.kl import kl_divergence
from torch.utils.data import DataLoader, TensorDataset


@dataclass
class Losses:
    reconstruction: Tensor
    divergence: Tensor
    mixture: Tensor


class VAE(nn.Module):
    def __init__(self, size: int = 36, latent: int = 4) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.LazyLinear(24), nn.ELU(), nn.Linear(24, 8))
        self.decoder = nn.Sequential(
            nn.Linear(latent, 24), nn.Softplus(), nn.Linear(24, size), nn.Unflatten(-1, (6, 6))
        )
        self.prior = nn.ParameterDict({"logits": torch.zeros(3), "means": normal(3, latent)})
        self.register_buffer("factor", torch.eye(latent) + 0.1 * torch.ones(latent, latent).tril())

    def forward(self, x: Tensor) -> Losses:
        mean, raw = self.encoder(x).chunk(2, dim=-1)
        posterior = D.Independent(D.Normal(mean, nn.functional.softplus(raw) + 1e-4), 1)
        z = posterior.mean + posterior.stddev * normal(3, *mean.shape)
        likelihood = D.Independent(D.Bernoulli(logits=self.decoder(z)), 2)
        standard = D.Independent(D.Normal(torch.zeros_like(mean), 1.0), 1)
        mixture = D.MixtureSameFamily(
            D.Categorical(logits=self.prior["logits"]),
            D.MultivariateNormal(self.prior["means"], scale_tril=self.factor),
        )
        return Losses(
            -likelihood.log_prob(x).logsumexp(0).mean(),
            kl_divergence(posterior, standard).mean(),
            (posterior.log_prob(z) - mixture.log_prob(z)).mean(),
        )


data = (uniform(64, 6, 6) < torch.linspace(0.1, 0.9, 6)).to(torch.get_default_dtype())
model = VAE()
model(data[:2])  # gives the lazy layer its shape
initialise(model)
loader = DataLoader(TensorDataset(data), batch_size=20, drop_last=True)
optimizer = torch.optim.Adamax(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, epochs=4, steps_per_epoch=3)
for epoch in range(4):
    for (x,) in loader:
        losses = model(x)
        optimizer.zero_grad()
        (losses.reconstruction + 0.5 * (losses.divergence + losses.mixture)).backward()
        optimizer.step()
        scheduler.step()
        print(epoch, {name: f"{value.item():.6f}" for name, value in vars(losses).items()})
