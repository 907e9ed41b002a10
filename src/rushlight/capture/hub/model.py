"""Turns a Hugging Face model, by name or folder, into a module of tensors with example inputs."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from rushlight.capture.hub.checkpoint import outputs_to_omit
from rushlight.capture.hub.inputs import Shape, choose_shapes, format_shape, make_inputs
from rushlight.capture.hub.loading import load_model, needs_package
from rushlight.capture.hub.provenance import Provenance
from rushlight.capture.hub.tasks import note_later_stages
from rushlight.capture.needless_inputs import TOKENIZER_OUTPUTS
from rushlight.errors import Error, first_line


class Pretrained(nn.Module):
    """A transformers model that takes tensors and returns a plain dict of tensors, with no cache."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.options = {"use_cache": False} if "use_cache" in inspect.signature(model.forward).parameters else {}
        self.omitted: Collection[str] = ()

    def run(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        result = self.model(**inputs, **self.options)
        outputs = {}
        for name, value in (result if isinstance(result, Mapping) else {"output": result}).items():
            if isinstance(value, Tensor):
                outputs[name] = value
            elif isinstance(value, tuple | list):
                outputs |= {f"{name}_{index}": item for index, item in enumerate(value) if isinstance(item, Tensor)}
        return {name: value for name, value in outputs.items() if name not in self.omitted}


def load_pretrained(name: str, shapes: Mapping[str, Shape]) -> tuple[nn.Module, tuple[Tensor, ...]]:
    """The model in evaluation mode, and its example inputs. `shapes` overrides theirs, by name."""
    model, missing = load_model(name)
    note_later_stages(name)
    chosen = choose_shapes(model, shapes)
    wrapper = _with_parameters(list(chosen))(model).eval().requires_grad_(False)
    provenance = Provenance({key: weight for key, weight in model.state_dict().items() if key in missing})
    try:
        inputs = make_inputs(model, chosen)
        with torch.no_grad(), provenance if missing else nullcontext():
            # Exporting reads no values, so it would miss a position past the end of a table.
            outputs = wrapper(*inputs)
    except ImportError as error:
        raise needs_package(name, error) from error
    except Exception as error:
        listed = " ".join(f"{input_name}={format_shape(shape)}" for input_name, shape in chosen.items())
        raise Error(
            f"hf:{name} does not run on {listed} ({first_line(error)}). "
            "Set other sizes with --shape, or pass file.py:function with inputs of your own."
        ) from error
    wrapper.omitted = outputs_to_omit(name, model, {output: provenance.of(value) for output, value in outputs.items()})
    return wrapper, inputs


def _with_parameters(names: list[str]) -> type[Pretrained]:
    """A subclass whose `forward` has these parameters, since the compiled inputs are named after them."""
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *names)]

    def forward(self: Pretrained, *args: Tensor, **kwargs: Tensor) -> dict[str, Tensor]:
        # Capture tries what else a tokenizer returns, to learn whether the model reads it.
        tried = {name: kwargs.pop(name) for name in TOKENIZER_OUTPUTS if name in kwargs and name not in names}
        return self.run(inspect.Signature(parameters[1:]).bind(*args, **kwargs).arguments | tried)

    vars(forward)["__signature__"] = inspect.Signature(parameters)
    return type(Pretrained.__name__, (Pretrained,), {"forward": forward})
