"""The wide set: models of the kinds that people deploy, at their real sizes, with seeded weights."""

from collections.abc import Callable

import torch
from zoo import Case, calibrated

from wide import classifiers, pixels, sequences, sound, structures

MODELS: dict[str, Callable[[], Case]] = {
    make.__name__: make for family in (classifiers, pixels, sound, sequences, structures) for make in family.MODELS
}


def load(name: str) -> Case:
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    if any(isinstance(each, torch.nn.modules.batchnorm._BatchNorm) for each in model.modules()):
        calibrated(model, *(torch.cat([each, torch.randn_like(each)]) for each in inputs))
    return model.eval().requires_grad_(False), inputs
