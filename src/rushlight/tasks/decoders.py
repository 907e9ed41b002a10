"""A repository's own decoder, with its key-value cache as the library's state.

Only a tensor can carry a dynamic size into a trace. So `seen` and `source` are inputs whose values are never read:
`seen` has one more element than the cache has tokens, and `source` one for each position of the encoder's output.
"""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from rushlight.errors import Error


def extent(count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.bool)


class _Store(nn.Module):
    """One layer's keys and values. The spare row keeps a trace from treating a full store as a case of its own."""

    keys: Tensor
    values: Tensor

    def __init__(self, like: Any, rows: int) -> None:
        super().__init__()
        for name in ("keys", "values"):
            batch, heads, _, depth = getattr(like, name).shape
            self.register_buffer(name, torch.zeros(batch, heads, rows + 1, depth))


class _Filled(DynamicLayer):  # type: ignore[misc]
    """Shows the model only the rows of a store that are filled, so attention costs no more than those."""

    is_initialized = True

    def __init__(self, store: _Store, length: Any) -> None:
        self.store, self.length = store, length

    @property
    def keys(self) -> Tensor:
        return self.store.keys[:, :, : self.length]

    @property
    def values(self) -> Tensor:
        return self.store.values[:, :, : self.length]

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        start, self.length = self.length, self.length + keys.shape[2]
        self.store.keys[:, :, start : self.length] = keys
        self.store.values[:, :, start : self.length] = values
        return self.keys, self.values

    def get_seq_length(self) -> Any:
        return self.length


def _cache_name(model: Any) -> str:
    """It differs between releases of transformers."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def _stores(model: Any, cache: Any, rows: int) -> nn.ModuleList:
    """Like the layers of a cache that the model has filled."""
    layers = list(getattr(cache, "layers", [cache]))
    kinds = {type(each) for each in layers}
    while len(layers) > 1 and getattr(layers[-1], "keys", ()) is None:  # It may be sized for a deeper encoder.
        layers.pop()
    if not kinds <= {DynamicLayer, DynamicSlidingWindowLayer} or any(each.keys is None for each in layers):
        held = ", ".join(sorted(each.__name__ for each in kinds))
        raise Error(f"{type(model).__name__} keeps more than keys and values for each layer ({held}), which tasks lack")
    return nn.ModuleList(_Store(each, rows) for each in layers)


def _filled(stores: Iterable[Any], length: Any) -> Any:
    return Cache(layers=[_Filled(each, length) for each in stores])


class _Cached(nn.Module):
    def reset(self) -> None:
        """A build takes the stores as it finds them for their initial values."""
        for store in (each for each in self.modules() if isinstance(each, _Store)):
            store.keys.zero_(), store.values.zero_()


class DecoderOnly(_Cached):
    def __init__(self, model: Any, rows: int) -> None:
        super().__init__()
        self.model, self.cache_name = model, _cache_name(model)
        takes_last = "logits_to_keep" in inspect.signature(model.forward).parameters
        self.options = {"use_cache": True} | ({"logits_to_keep": 1} if takes_last else {})
        first = model(input_ids=torch.zeros(1, 2, dtype=torch.long), use_cache=True)
        self.stores = _stores(model, first.get(self.cache_name), rows)

    def decode(self, ids: Tensor, seen: Tensor) -> Tensor:
        """Adds tokens to the cache, and scores each that might come next."""
        cache = _filled(self.stores, seen.shape[0] - 1)
        logits: Tensor = self.model(input_ids=ids[None].long(), **{self.cache_name: cache}, **self.options).logits
        return logits[0, -1]


class EncoderDecoder(_Cached):
    """`example` is an input of the encoder. If `source_rows` is given, the encoder's output has up to so many."""

    def __init__(self, model: Any, rows: int, example: Tensor, source_rows: int | None = None) -> None:
        super().__init__()
        self.model, self.cache_name = model, _cache_name(model)
        encoded = self._encoded(example)
        _, self.example_rows, self.width = encoded.shape
        cache = self._run(torch.zeros(1, dtype=torch.long), encoded, None)[self.cache_name]
        if not isinstance(cache, EncoderDecoderCache):
            raise Error(f"{type(model).__name__} has a cache of its own kind, which tasks lack")
        self.stores = _stores(model, cache.self_attention_cache, rows)
        self.source_stores = _stores(model, cache.cross_attention_cache, source_rows or self.example_rows)

    def _run(self, ids: Tensor, encoded: Tensor, cache: Any) -> Any:
        outputs = BaseModelOutput(last_hidden_state=encoded)
        inputs = {"encoder_outputs": outputs, "decoder_input_ids": ids[None].long(), self.cache_name: cache}
        return self.model(**inputs, use_cache=True)

    def _encoded(self, source: Tensor) -> Any:
        return self.model.get_encoder()(source[None] if source.is_floating_point() else source[None].long())[0]

    def encode(self, source: Tensor) -> None:
        """Only the decoder knows how to make its keys and values. The rest of its first step is dead code."""
        cache = EncoderDecoderCache(DynamicCache(), _filled(self.source_stores, 0))
        self._run(torch.zeros(1, dtype=torch.long), self._encoded(source), cache)

    def decode(self, ids: Tensor, seen: Tensor, source: Tensor | None = None) -> Tensor:
        length = self.example_rows if source is None else source.shape[0]
        cache = EncoderDecoderCache(_filled(self.stores, seen.shape[0] - 1), _filled(self.source_stores, length))
        logits: Tensor = self._run(ids, torch.zeros(1, length, self.width), cache).logits
        return logits[0, -1]
