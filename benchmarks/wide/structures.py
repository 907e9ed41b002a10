"""Recommenders, graphs and point clouds."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from zoo import Case

from wide.blocks import Call


def _perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())))


def dlrm() -> Case:
    def score(bottom: nn.Module, tables: nn.ModuleList, top: nn.Module, dense: Tensor, ids: Tensor) -> Tensor:
        features = torch.stack([dense := bottom(dense), *(table(ids[:, n]) for n, table in enumerate(tables))], 1)
        return top(torch.cat([dense, (features @ features.mT)[:, rows, columns]], 1)).sigmoid()

    rows, columns = torch.tril_indices(27, 27, -1)
    tables = nn.ModuleList(nn.Embedding(10_000, 16) for _ in range(26))
    model = Call(score, _perceptron(13, 512, 256, 64, 16), tables, _perceptron(367, 512, 256, 1)[:-1])
    return model, (torch.randn(64, 13), torch.randint(10_000, (64, 26)))


def graph_attention() -> Case:
    def layer(project: nn.Module, score: nn.Module, x: Tensor, edges: Tensor) -> Tensor:
        (source, target), x = edges, project(x).unflatten(1, (4, -1))
        scores = score(x)
        weights = F.leaky_relu(scores[source, :, :1] + scores[target, :, 1:], 0.2).exp()
        totals = torch.ones_like(scores[..., :1]).index_add(0, target, weights)
        return F.elu(x.index_add(0, target, x[source] * weights) / totals).flatten(1)

    def network(first: nn.Module, second: nn.Module, last: nn.Module, x: Tensor, edges: Tensor) -> Tensor:
        return last(second(first(x, edges), edges)).log_softmax(1)

    layers = (Call(layer, nn.Linear(width, 64), nn.Linear(16, 2)) for width in (128, 64))
    return Call(network, *layers, nn.Linear(64, 7)), (torch.randn(2708, 128), torch.randint(2708, (2, 10556)))


def pointnet() -> Case:
    shared = [(nn.Conv1d(a, b, 1), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairwise([3, 64, 128, 1024])]
    parts = nn.Sequential(*(layer for each in shared for layer in each)), _perceptron(1024, 512, 256, 40)[:-1]
    return Call(lambda points, head, x: head(points(x).amax(2)), *parts), (torch.randn(1, 3, 1024),)


MODELS = [dlrm, graph_attention, pointnet]
