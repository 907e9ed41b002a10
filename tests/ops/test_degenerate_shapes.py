"""Tensors with no elements, no axes or one element."""

import torch
import torch.nn.functional as F
from checks import check


def test_empty_tensors():
    weight, filters = torch.randn(4, 3), torch.randn(2, 3, 1)

    def model(x, full):
        return [
            (x.exp() + full[0], x.t().reshape(-1), x.flip(0), x.tril(), x.cumsum(0), x.softmax(0), x.softmax(1)),
            (x.sum(0), x.mean(0), x.prod(0), x.any(0), x.all(), x.amax(1), x.argmax(1), (x * full[0]).sum()),
            (F.linear(x, weight), F.linear(full, x), F.linear(x.t(), x.t(), full[0]), x.t()[None] @ x[None]),
            (torch.cat([x, x]), F.pad(x, (0, 0, 1, 1), value=2), full[x[:, 0].long()], full.gather(0, x.long())),
            (F.layer_norm(x, (3,)), F.conv1d(x[..., None], filters), F.max_pool2d(x[..., None, None], 1)),
            (F.scaled_dot_product_attention(x, full, full), F.scaled_dot_product_attention(full, x, x)),
        ]

    check(model, torch.randn(0, 3), torch.randn(2, 3))


def test_tensors_with_no_axes():
    def model(x, index):
        return [
            (x.sin() * index, x.t(), x.flip(0), x.expand(2, 3), x.unfold(0, 1, 1), x.squeeze(0), torch.stack([x, x])),
            (x.sum(0), x.mean(), x.amax(-1), x.argmin(), *x.max(0), x.cumsum(0), x.var(correction=0), x.any()),
            (x.softmax(0), x.log_softmax(-1), x.gather(0, index), x.index_select(0, index), x.view(1)[index[None]]),
        ]

    check(model, torch.tensor(1.5), torch.tensor(0))


def test_a_lone_result_plus_a_lone_weight_is_no_residual():
    weight, shift = torch.randn(1, 3), torch.randn(1, 1)

    def model(x):
        y = F.linear(x, weight)
        return (y + shift).tanh() * y

    check(model, torch.randn(1, 3))


def test_distances_to_no_points():
    check(lambda a, b: [torch.cdist(a, b, p) for p in (1, 2, torch.inf)], torch.randn(4, 5), torch.randn(0, 5))


def test_taking_one_element():
    check(lambda x, index: (x.take(index), x[0, 0].take(index * 0)), torch.randn(2, 3), torch.tensor(-2))
