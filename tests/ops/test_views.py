"""Operators that move elements without changing them."""

import torch
import torch.nn.functional as F
from checks import check


def test_views_of_views():
    def model(x):
        return [
            x[1:, ::2, -3:].permute(2, 0, 1)[1].t(),
            x.transpose(0, 2).reshape(10, 6)[3:8:2].flatten(),
            x.flip(0, 2)[:, 1].flip(1)[..., ::3],
            x[:, None, :, 2].expand(3, 2, 4).reshape(6, 4),
            x.unfold(2, 3, 2).unfold(1, 2, 1),
            x.diagonal(1, 2, 0).diagonal(-1),
            x.unflatten(1, (2, 2)).movedim(1, -1)[:1].squeeze(),
            x[-99:99, 7:, 3:1],
            *x.mT.split(2, 1),
            *x.split([1, 0, 3], 1),
            *x.chunk(2, -1),
            *x[..., 0].unbind(1),
        ]

    check(model, torch.randn(3, 4, 5))


def test_outputs_that_are_inputs_weights_or_each_other():
    weight = torch.randn(2, 3)

    def model(x):
        y = x + 1
        return [x, x, y, y, y.view(-1), y[:1], y.t(), weight.t()]

    check(model, torch.randn(2, 3))


def test_writes_through_views():
    def model(x):
        y = x.clone()
        before = y * 1
        y[1:, ::2] += x[:-1, 1::2]
        y.t()[2].mul_(3)
        y.diagonal(1).fill_(7)
        y.view(-1)[5:7] = torch.arange(2)
        y[0, -1] = x[1, 1]
        y.split(2)[1].neg_()
        y.unbind(1)[0].zero_()
        return before, y

    check(model, torch.randn(4, 6))


def test_a_number_written_under_a_mask():
    def model(x):
        whole, rows, columns = x.clone(), x.clone(), x.clone()
        whole[x < 0] = 0
        rows[x[:, 0, 0] < 0] = x[0, 0, 0]
        columns[:, x[0, :, 0] < 0] = -1
        return whole, rows, columns, x.index_put([x > 0], torch.tensor(2.0), accumulate=True)

    check(model, torch.randn(4, 4, 4))


def test_joining_and_padding():
    def model(x, whole):
        return [
            torch.cat([x, whole, x[:, :0], torch.empty(0)], -2),
            torch.stack([x.mT, whole.mT], 1),
            x.repeat(2, 1, 2),
            x.repeat_interleave(2, 1),
            x.roll((1, -2), (1, 2)),
            x.roll(7),
            F.pad(x, (1, -2, -1, 3, 0, 1), value=2.5),
            F.pad(x, (-5, 2)),
            F.pad(whole, (0, 1), value=-1),
            *(F.pad(x, (2, 1, 0, 3), mode) for mode in ("reflect", "replicate", "circular")),
        ]

    check(model, torch.randn(3, 4, 5), torch.randint(9, (3, 4, 5)))


def test_indexing():
    def model(x, index):
        return [
            x[index],
            x[:, -index, index[0]],
            x[index, :, index[:, :1]],
            x.mT[..., index.int()],
            x.index_select(-1, index[0]),
            x.index_select(1, index[0, 0]),
            x.gather(2, index[None]),
            x.take_along_dim(index[:1, :, None], 1),
            F.embedding(index, x[0].t(), padding_idx=0),
            F.one_hot(index, 4),
        ]

    check(model, torch.randn(3, 4, 5), torch.tensor([[2, 0, 1], [1, 1, 2]]))


def test_creation():
    """The tensors are too large to be folded."""

    def model(x):
        filled = [
            torch.zeros_like(x),
            x.new_ones(130, 130, dtype=torch.bool),
            torch.full_like(x, 2.5, dtype=torch.int8),
        ]
        ranges = [torch.arange(20000), torch.arange(9, -40000, -2), torch.arange(0.5, 2000, 0.1)]
        return [*filled, *ranges, torch.eye(130), torch.ones(130, 130).triu(2), x.tril(-1), x[:1].triu(3)]

    check(model, torch.randn(130, 131))
