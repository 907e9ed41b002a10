"""Recurrent layers on packed sequences, whose lengths are constants or inputs."""

import pytest
import torch
from checks import check_on
from torch import nn
from torch.export import Dim
from torch.nn.utils import rnn

import rushlight

LAYERS = {
    "lstm": lambda: nn.LSTM(4, 3, num_layers=2, bidirectional=True),
    "projected": lambda: nn.LSTM(4, 3, proj_size=2, bias=False),
    "gru": lambda: nn.GRU(4, 3, bidirectional=True),
    "rnn": lambda: nn.RNN(4, 3, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("name", LAYERS)
def test_lengths_that_are_an_input(name):
    layer = LAYERS[name]()

    def model(x, lengths):
        packed, state = layer(rnn.pack_padded_sequence(x, lengths.cpu(), enforce_sorted=False))
        return rnn.pad_packed_sequence(packed, padding_value=-2), state

    calls = [(torch.randn(5, 3, 4), torch.tensor(each)) for each in ([3, 5, 2], [1, 1, 1], [4, 2, 4], [5, 5, 5])]
    check_on(model, calls)


def test_lengths_that_are_constants():
    layer = LAYERS["lstm"]()

    def model(x):
        packed, state = layer(rnn.pack_padded_sequence(x, [4, 4, 1], batch_first=True), (torch.ones(4, 3, 3),) * 2)
        other = layer(rnn.pack_sequence([x[0, :2], x[1]], enforce_sorted=False))[0]
        return rnn.pad_packed_sequence(packed, batch_first=True)[0], state, rnn.unpack_sequence(other)

    check_on(model, [(torch.randn(3, 5, 4),) for _ in range(2)])


def test_dynamic_sizes_and_work_on_the_packed_rows():
    layer, linear = LAYERS["gru"](), nn.Linear(6, 2)

    def model(x, lengths):
        packed, state = layer(rnn.pack_padded_sequence(x, lengths, True))
        packed = packed._replace(data=linear(packed.data))
        return rnn.pad_packed_sequence(packed, True, total_length=x.shape[1])[0], state, packed.batch_sizes

    batch = Dim("batch", max=4)
    calls = [
        (torch.randn(len(each), size, 4), torch.tensor(each)) for size, each in [(5, [4, 2]), (1, [1]), (9, [9, 3, 3])]
    ]
    check_on(model, calls, dynamic_shapes=[{0: batch, 1: Dim("length", max=9)}, {0: batch}])


def test_lengths_that_pytorch_refuses_give_an_error():
    layer, x = LAYERS["rnn"](), torch.randn(5, 2, 4)
    library = rushlight.build(lambda x, n: layer(rnn.pack_padded_sequence(x, n.tolist()))[1], (x, torch.tensor([5, 3])))
    for lengths in ([3, 5], [2, 0], [6, 1]):
        with pytest.raises(rushlight.Error, match="checks"):
            library(x, torch.tensor(lengths))
