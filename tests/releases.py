"""What some supported releases of PyTorch cannot do themselves. Each is found by trying, without rushlight."""

from functools import cache

import pytest
import torch
from product.support import Apply
from torch import nn
from torch.utils._pytree import tree_leaves

from rushlight.errors import quietly

_PROBES = {
    "quantile": lambda x: x.quantile(0.5),
    "a negative correction": lambda x: x.var(correction=-1),
    "bucketize of a number": lambda x: torch.bucketize(1, x[0]),
    "log_softmax of rows picked by the data": lambda x: x[x[:, 0] > 0].log_softmax(1),
    "a slice at a place from the data": lambda x: x[x.sum().long().item() :],
    "the inverse of unique floats": lambda x: x.unique(return_inverse=True)[1],
    "the state of an LSTM": nn.Sequential(nn.LSTM(3, 2)).eval(),
}


@cache
def exports(feature):
    """Whether export succeeds, and gives the results their true dtypes and ranks."""
    probe, x = _PROBES[feature], torch.ones(5, 2, 3) if "LSTM" in feature else torch.ones(2, 3)
    try:
        with quietly(), torch.random.fork_rng([]):
            exported = torch.export.export(Apply(probe), (x,))
            traced = [node.meta["val"] for node in exported.graph.output_node().args[0]]
            exported.run_decompositions({})
    except Exception:
        return False
    return [(each.dtype, each.dim()) for each in traced] == [(each.dtype, each.dim()) for each in tree_leaves(probe(x))]


def needs_export_of(feature):
    return pytest.mark.skipif(not exports(feature), reason=f"this release of PyTorch cannot export {feature}")
