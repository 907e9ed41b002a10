"""What cannot be compiled is refused at build time, with the reason."""

import pytest
import torch
import torch.nn.functional as F

import rushlight

REFUSED = {
    "aten.sort: it has no kernel": lambda x: x.sort()[0],
    "aten.index_put: it has no kernel": lambda x: x.index_put([x[0, 0, 0].long()], x[0]),
    "it is random": lambda x: x + torch.rand(4),
    "indexing by a mask": lambda x: x[x > 0].sum(),
    "transposed convolution": lambda x: F.conv_transpose2d(x, x.transpose(0, 1)),
    "3-D convolution": lambda x: F.conv3d(x[None], x[None]),
    "max pooling's indices": lambda x: F.max_pool2d(x, 2, return_indices=True),
    "torch.float16 is not supported": lambda x: (x.half() * 2).float(),
    "torch.complex64 is not supported": lambda x: x == 1j,
    "turns a tensor into a Python number": lambda x: x * x.sum().item(),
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
