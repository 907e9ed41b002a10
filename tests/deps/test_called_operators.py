"""A trace remembers the operators that the model called, where functionalization replaced them."""

from deps import models

import rushlight
from rushlight.ir.uses import uses_in


def test_a_view_of_an_updated_tensor_is_not_charged_to_its_reader():
    assert {use.chain for use in uses_in(rushlight.trace(*models.updated()))} == {
        ("aten.clone",),
        ("aten.add_.Tensor", "aten.add.Tensor"),
        ("aten.t",),
        ("aten.sin",),
    }
