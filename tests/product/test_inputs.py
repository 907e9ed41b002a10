"""Inputs are converted where that keeps their meaning, and refused by name where it does not."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight

FEATURES, IDS = np.ones((2, 4), np.float32), np.array([0, 4])


@pytest.fixture(scope="module")
def library(scorer):
    return rushlight.load(scorer.folder)


@pytest.fixture(scope="module")
def convolution():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 4, 3))
    return model, rushlight.build(model, torch.randn(2, 3, 40, 30).to(memory_format=torch.channels_last))


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "array": lambda x: x.numpy(),
    "Fortran order": lambda x: np.asfortranarray(x.numpy()),
    "every other element": lambda x: x.numpy().repeat(2, axis=3)[..., ::2],
    "negative strides": lambda x: x.flip(2).numpy()[:, :, ::-1],
    "big-endian": lambda x: x.numpy().astype(">f4"),
    "float64 in Fortran order": lambda x: np.asfortranarray(x.double().numpy()),
    "read-only": lambda x: read_only(x.numpy()),
    "unaligned": lambda x: unaligned(x.numpy()),
    "lists": lambda x: x.tolist(),
    "channels last": lambda x: x.to(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "float64 tensor": lambda x: x.double(),
    "bfloat16 tensor": lambda x: x.bfloat16(),
    "parameter": nn.Parameter,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_width_gives_the_right_answer(convolution, form):
    model, library = convolution
    x = torch.randn(2, 3, 40, 30).bfloat16().float()
    given = FORMS[form](x)
    result = library(given)
    assert type(result) is (torch.Tensor if torch.is_tensor(given) else np.ndarray)
    assert_close(result, model(x))


@pytest.mark.parametrize("dtype", ["int32", "uint8", "uint64", ">i8"])
def test_integers_of_any_width_are_converted(library, dtype):
    assert_close(library(FEATURES, IDS.astype(dtype)), library(FEATURES, IDS))


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((FEATURES,), {}, "'ids' is missing"),
        ((FEATURES, IDS, IDS), {}, r"takes 2 inputs \(features, ids\), not 3"),
        ((FEATURES,), {"features": FEATURES}, "'features' is given twice"),
        ((FEATURES,), {"idz": IDS}, "'idz' is unknown"),
        ((FEATURES.T, IDS), {}, r"'features' must have shape \(2, 4\), not \(4, 2\)"),
        ((FEATURES, IDS[None]), {}, r"'ids' must have shape \(2,\), not \(1, 2\)"),
        ((FEATURES, IDS * 1.0), {}, "'ids' must hold integer values .* not float64"),
        ((FEATURES, IDS > 0), {}, "'ids' must hold integer values .* not bool"),
        ((FEATURES.astype(np.uint8), IDS), {}, "'features' must hold floating-point values .* not uint8"),
        ((FEATURES * 1j, IDS), {}, "'features' must hold floating-point values .* not complex"),
        ((None, IDS), {}, "'features' .* not NoneType"),
        (("cat.png", IDS), {}, "'features' .* not str"),
        (([[1.0], [1.0, 2.0]], IDS), {}, "'features' is not a dense array"),
        ((torch.ones(2, 4).to_sparse(), IDS), {}, "'features' is not a dense array"),
        ((FEATURES, np.array([0, 2**63], np.uint64)), {}, "'ids' holds values that do not fit"),
    ],
)
def test_a_wrong_count_shape_or_kind_is_refused_by_name(library, args, kwargs, message):
    with pytest.raises(rushlight.Error, match=message):
        library(*args, **kwargs)


@pytest.mark.parametrize("index", [5, -1, 2**32, 2**62, -(2**63)])
def test_an_index_out_of_range_is_refused_and_does_no_harm(scorer, library, index):
    with pytest.raises(rushlight.Error, match=r"index is out of range.*'ids'"):
        library(FEATURES, [0, index])
    library.reset()
    scorer.assert_matches(library.entries["forward"])


def test_threads_can_share_a_library(convolution):
    model, library = convolution
    inputs = list(torch.randn(8, 2, 3, 40, 30))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(library, inputs * 50))
    assert_close(results, list(map(model, inputs)) * 50)


def test_dynamic_sizes_are_read_off_the_inputs_and_kept_in_range():
    rows = {0: torch.export.Dim("rows", min=2, max=6)}
    library = rushlight.build(lambda a, b: a + b, (torch.ones(3, 2), torch.ones(3, 2)), dynamic_shapes=(rows, rows))
    a, b = torch.randn(2, 6, 2)
    assert_close(library(a, b), a + b)
    with pytest.raises(rushlight.Error, match=r"'a' must have shape \(2 to 6, 2\), not \(7, 2\)"):
        library(np.ones((7, 2)), np.ones((7, 2)))
    with pytest.raises(rushlight.Error, match=r"'b' .* must agree"):
        library(a, b[:4])
