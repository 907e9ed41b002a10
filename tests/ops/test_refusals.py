"""What cannot be compiled is refused at build time, with the reason."""

import pytest
import torch

import rushlight

REFUSED = {
    "it is random": lambda x: torch.poisson(x),
    "torch.float16 is not supported": lambda x: (x.half() * 2).float(),
    "has no bound": lambda x: torch.ones(x.sum().long().item()),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_is_refused(reason):
    with pytest.raises(rushlight.Error, match=reason):
        rushlight.build(REFUSED[reason], (torch.rand(1, 2, 4, 4),))


def test_one_hot_checks_its_classes():
    library = rushlight.build(lambda x: torch.nn.functional.one_hot(x, 3), torch.tensor([2, 0]))
    assert library(torch.tensor([0, 1])).tolist() == [[1, 0, 0], [0, 1, 0]]
    with pytest.raises(rushlight.Error, match="out of range"):
        library(torch.tensor([0, 3]))
