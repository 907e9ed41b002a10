"""Recommenders, tabular models and policies."""

import numpy as np
import torch
import torch.nn.functional as F
from sweep.cases import batch, case, inputs, is_real, structured, tokens
from torch import nn
from torch.distributions import Categorical, Normal


@case(lambda: [(torch.randint(top, (n, 3)),) for n, top in ((4, 5), (1, 5), (16, 5), (3, 1))], batch(16))
class DeepFm(nn.Module):
    def __init__(self):
        super().__init__()
        self.offsets = np.array((0, *np.cumsum([5, 7, 9])[:-1]), dtype=np.int64)
        self.linear, self.embedding = nn.Embedding(21, 1), nn.Embedding(21, 4)
        self.mlp = nn.Sequential(nn.Linear(12, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.2), nn.Linear(8, 1))

    def forward(self, x):
        x = x + x.new_tensor(self.offsets).unsqueeze(0)
        e = self.embedding(x)
        pairs = 0.5 * torch.sum(torch.sum(e, dim=1) ** 2 - torch.sum(e**2, dim=1), dim=1, keepdim=True)
        return torch.sigmoid((self.linear(x).sum(1) + pairs + self.mlp(e.view(-1, 12))).squeeze(1))


@case(lambda: [(tokens(each, 8).flip(1),) for each in ([8, 3], [1, 1], [0, 8], [5])], batch())
class SequentialRecommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.items, self.positions = nn.Embedding(50, 16, padding_idx=0), nn.Embedding(8, 16)
        self.norm, self.attention = nn.LayerNorm(16, eps=1e-8), nn.MultiheadAttention(16, 2)

    def forward(self, history):
        x = self.items(history)
        x *= self.items.embedding_dim**0.5
        x += self.positions(torch.LongTensor(np.arange(history.shape[1])))
        x *= ~(history == 0).unsqueeze(-1)
        x = x.transpose(0, 1)
        x = x + self.attention(self.norm(x), x, x, attn_mask=~torch.tril(torch.ones((8, 8), dtype=torch.bool)))[0]
        return (x[-1] @ self.items.weight.T).scatter(1, history, -1e9)


def bags():
    starts = ([0, 3, 5], [0, 0, 0], [0, 9, 9], [0, 1, 2])
    return [(torch.randn(3, 4), torch.randint(30, (9,)), torch.tensor(each)) for each in starts]


@case(bags)
class ClickModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(30, 8, mode=mode) for mode in ("sum", "mean", "max"))
        self.bottom, self.top = nn.Linear(4, 8), nn.Linear(6, 1)

    def forward(self, dense, ids, offsets):
        features = torch.stack([self.bottom(dense)] + [bag(ids, offsets) for bag in self.bags], 1)
        rows, columns = torch.tril_indices(4, 4, -1)
        return self.top(torch.bmm(features, features.transpose(1, 2))[:, rows, columns]).squeeze()


@case(inputs((4, 10), (1, 10), (8, 10)), batch(8))
class SparsemaxTabular(nn.Module):
    def __init__(self):
        super().__init__()
        self.bn, self.select, self.fc = nn.BatchNorm1d(10), nn.Linear(10, 10), nn.Linear(10, 4)

    def forward(self, x):
        x = self.bn(torch.where(torch.isnan(x), torch.zeros_like(x), x))
        z = self.select(x)
        z -= z.max(-1, keepdim=True)[0]
        ordered = z.sort(-1, descending=True)[0]
        totals = ordered.cumsum(-1) - 1
        support = (torch.arange(1, 11, dtype=z.dtype) * ordered > totals).sum(-1, keepdim=True)
        mask = torch.clamp(z - totals.gather(-1, support - 1) / support.to(z.dtype), min=0)
        return F.glu(self.fc(mask * x)), mask


def positions():
    legal = [is_real(each, 9) for each in ([5, 7], [1, 1], [9, 9], [1, 9])]
    return [(board, legal[i % 4]) for i, board in enumerate(structured(2, 12, offset=3))]


@case(positions)
class MaskedActorCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(12, 16), nn.Tanh())
        self.actor, self.critic = nn.Linear(16, 9), nn.Linear(16, 1)

    def forward(self, observation, legal):
        hidden = self.body(observation)
        policy = Categorical(logits=torch.where(legal, self.actor(hidden), torch.tensor(-1e8)))
        action = policy.probs.argmax(-1)
        return action, policy.logits, policy.log_prob(action), policy.entropy(), self.critic(hidden)


@case(inputs((2, 6), (1, 6), offset=3), batch())
class SquashedGaussianActor(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.mu, self.log_std = nn.Linear(6, 16), nn.Linear(16, 2), nn.Linear(16, 2)
        self.register_buffer("limit", torch.tensor(2.0))
        self.mean, self.var = np.linspace(-1, 1, 6), np.linspace(0.5, 2, 6)

    def forward(self, x):
        x = ((x - torch.FloatTensor(self.mean)) / torch.tensor(np.sqrt(self.var + 1e-8)).float()).clamp(-5, 5)
        x = F.relu(self.body(x))
        policy = Normal(self.mu(x), self.log_std(x).clamp(-20, 2).exp())
        correction = 2 * (np.log(2) - policy.mean - F.softplus(-2 * policy.mean))
        return float(self.limit) * torch.tanh(policy.mean), (policy.log_prob(policy.mean) - correction).sum(axis=-1)


@case(lambda: [((x * 255).clamp(0, 255).byte(),) for (x,) in inputs((2, 24, 24, 4), (1, 24, 24, 4))()], batch())
class DuelingDistributionalDqn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.residual = nn.Conv2d(4, 32, 3, padding=1), nn.Conv2d(32, 32, 3, padding=1)
        self.value, self.advantage = nn.Linear(288, 11), nn.Linear(288, 44)
        self.support = torch.linspace(-2, 10, 11)

    def forward(self, frames):
        x = self.stem(frames.permute(0, 3, 1, 2).float() / 255.0)
        x = F.max_pool2d(x + self.residual(F.relu(x)), 8).reshape(len(frames), -1)
        value, advantage = self.value(x).view(-1, 1, 11), self.advantage(x).view(-1, 4, 11)
        return (F.softmax(value + advantage - advantage.mean(1, keepdim=True), dim=2) * self.support).sum(2)
