"""Recurrent layers are loops, whatever their length."""

import pytest
import torch
from checks import assert_close, check, check_on
from releases import needs_export_of
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.loader.folder import read_manifest

LAYERS = {
    "lstm": lambda: nn.LSTM(5, 19),
    "deep lstm": lambda: nn.LSTM(5, 8, num_layers=2, bidirectional=True, batch_first=True, dropout=0.5),
    "projected lstm": lambda: nn.LSTM(5, 8, proj_size=3, bias=False, bidirectional=True),
    "gru": lambda: nn.GRU(5, 17, num_layers=2, batch_first=True),
    "relu rnn": lambda: nn.RNN(5, 6, nonlinearity="relu", bidirectional=True, bias=False),
}


@pytest.mark.parametrize("name", LAYERS)
def test_length_and_batch_are_dynamic(name):
    shapes = [{0: Dim("a", max=40), 1: Dim("b", max=30)}]
    check_on(
        LAYERS[name]().eval(), [(torch.randn(*size, 5),) for size in [(4, 3), (1, 1), (33, 7)]], dynamic_shapes=shapes
    )


def test_given_states_and_no_batch():
    check(nn.LSTM(3, 4).eval(), torch.randn(6, 3), (torch.randn(1, 4), torch.randn(1, 4)))
    check(nn.RNN(3, 4).double().eval(), torch.randn(6, 2, 3).double(), torch.randn(1, 2, 4).double())


def test_code_does_not_grow_with_length(tmp_path):
    model, sizes = nn.GRU(3, 4).eval(), []
    for length in (3, 1000):
        x = torch.randn(length, 2, 3)
        program = rushlight.trace(model, x)
        assert_close(rushlight.parse(str(program), model.state_dict())(x), model(x))
        rushlight.build(program, out=tmp_path)
        sizes.append(read_manifest(tmp_path)["code_bytes"])
    assert sizes[1] < sizes[0] + 500


@needs_export_of("the state of an LSTM")
def test_an_exported_layer_is_a_loop_too(tmp_path):
    # Older releases export a recurrent layer only inside another module.
    model, x = nn.Sequential(nn.LSTM(3, 4)).eval(), torch.randn(5, 2, 3)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "lstm.pt2")
    assert_close(rushlight.build(tmp_path / "lstm.pt2", out=tmp_path / "built")(x), model(x))
    assert "for (rl_size t0 = 0;" in (tmp_path / "built/model.c").read_text()
