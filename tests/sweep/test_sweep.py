"""Models written as tutorials and research code write them, each called on other inputs than its example."""

import copy
import os
import random

import pytest
import torch
from checks import assert_close
from sweep import audio, decisions, generative, geometry, language, vision  # noqa: F401 - these fill CASES
from sweep.cases import CASES

import rushlight

IS_WHOLE = "SWEEP" in os.environ  # `make sweep` sets it
SAMPLE = sorted({*random.Random(0).sample(sorted(CASES), 4), "YoloWithCachedGrid"})  # That one asks most of capture.


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # The old idioms are the point.
@pytest.mark.parametrize("name", CASES if IS_WHOLE else SAMPLE)
def test_model_agrees_with_eager(name):
    case = CASES[name]
    calls = case.calls()
    library = rushlight.build(case.model(), calls[0], dynamic_shapes=case.dynamic_shapes)
    oracle = case.model()  # A twin, so that nothing the build did to the model can hide a fault.
    with torch.no_grad():
        for inputs in calls:
            assert_close(library(*inputs), oracle(*copy.deepcopy(inputs)))
