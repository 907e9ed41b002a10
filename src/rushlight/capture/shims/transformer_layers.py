"""Makes the trace of PyTorch's transformer layers, and their eager run, mean the same.

In inference, eager PyTorch has two fast paths that export does not take. An encoder skips the padding at the end of
each sequence, and returns zeros there. That is what users see, so the trace does it too. A layer takes any float mask
for a boolean one. That is a fault, since a mask is documented to be added, so the eager run does without that path.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from rushlight.errors import Note
from rushlight.torch_api import DisableTorchFunction, replacing, replacing_causal_mask_test

_HIDDEN = -1e4  # A float mask this low leaves a weight of 0.
_MASK_OF_ONES = (
    "an attention mask holds floats of 0 and 1. It is added to the scores, as PyTorch documents, and hides nothing, "
    "although PyTorch's fast path may take it for a boolean one. To hide positions, pass mask.bool()"
)

Encode = Callable[[Tensor], Tensor]  # runs an encoder with a padding mask


@contextmanager
def traced_as_in_inference() -> Iterator[None]:
    def is_causal(original: Any, mask: Tensor | None, hint: bool | None = None, size: int | None = None) -> bool:
        """PyTorch would read the mask's values to tell. Using the mask itself gives the same result."""
        return hint is True

    with _without_fast_paths(_with_zeros), replacing_causal_mask_test(is_causal):
        yield


@contextmanager
def run_as_documented() -> Iterator[None]:
    were_enabled = torch.backends.mha.get_fastpath_enabled()

    def forward(original: Any, *args: Any, **kwargs: Any) -> Any:
        """Only the fast path reads a mask that is falsely called causal, so the check must see what that gives."""
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        masks = [each for name, each in given.items() if name.endswith("mask") and each is not None]
        if any(each.is_floating_point() and each.any() and ((each == 0) | (each == 1)).all() for each in masks):
            warnings.warn(Note(_MASK_OF_ONES), stacklevel=1)
        mask = given.get("src_mask", given.get("attn_mask"))
        if given.get("is_causal") and mask is not None and not ((mask != 0) == torch.ones_like(mask).triu(1)).all():
            with _fast_paths(were_enabled), DisableTorchFunction():
                return original(*args, **kwargs)
        return original(*args, **kwargs)

    with (
        _without_fast_paths(_skipping_padding),
        replacing(nn.TransformerEncoderLayer, "forward", forward),
        replacing(nn.MultiheadAttention, "forward", forward),
    ):
        yield


@contextmanager
def _without_fast_paths(on_padded: Callable[[Any, Encode, Tensor], Tensor]) -> Iterator[None]:
    """A call of an encoder that might skip its padding goes to `on_padded`."""
    were_enabled = torch.backends.mha.get_fastpath_enabled()

    def forward(
        original: Any, self: Any, src: Tensor, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None
    ) -> Any:
        may_skip = were_enabled and getattr(self, "use_nested_tensor", False) and not self.layers[0].training
        if may_skip and src.dim() == 3 and mask is None and src_key_padding_mask is not None:
            return on_padded(self, lambda padding: original(self, src, None, padding, is_causal), src_key_padding_mask)
        return original(self, src, mask, src_key_padding_mask, is_causal)

    with _fast_paths(False), replacing(nn.TransformerEncoder, "forward", forward):
        yield


def _fast_paths(are_enabled: bool) -> AbstractContextManager[object]:
    return replacing(torch.backends.mha, "get_fastpath_enabled", lambda original: are_enabled)


def _skipping_padding(encoder: nn.TransformerEncoder, encode: Encode, padding: Tensor) -> Tensor:
    if not _is_skipped(encoder, padding) or padding.all():  # PyTorch's fast path fails on a batch of nothing.
        return _with_zeros(encoder, encode, padding)
    with _fast_paths(True), DisableTorchFunction():  # It takes none under a function mode.
        return encode(padding)


def _with_zeros(encoder: nn.TransformerEncoder, encode: Encode, padding: Tensor) -> Tensor:
    is_skipped, norm = _is_skipped(encoder, padding), encoder.norm
    is_zeroed = _moved_to_the_end(padding != 0) & is_skipped
    if not encoder.mask_check:
        hidden = torch.zeros_like(padding).masked_fill(is_zeroed, -torch.inf if padding.is_floating_point() else True)
        padding = torch.where(is_skipped, hidden, padding)
    with patch.dict(vars(encoder), norm=None):  # The zeros come ahead of it.
        encoded = encode(padding).masked_fill(is_zeroed[..., None], 0)
    return encoded if norm is None else norm(encoded)


def _is_skipped(encoder: nn.TransformerEncoder, padding: Tensor) -> Tensor:
    """Whether the mask only hides positions, and only at the end of each sequence unless the encoder never checks."""
    is_padding = padding != 0
    only_hides = (~is_padding | (padding <= _HIDDEN)).all() if padding.is_floating_point() else torch.tensor(True)
    return (only_hides & (is_padding == _moved_to_the_end(is_padding)).all()) if encoder.mask_check else only_hides


def _moved_to_the_end(is_padding: Tensor) -> Tensor:
    return torch.arange(is_padding.shape[1]) >= (~is_padding).sum(1, keepdim=True)
