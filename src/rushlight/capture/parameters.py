"""What a model's Python signature says about calling it."""

import inspect
from collections.abc import Mapping, Sequence
from inspect import Parameter

from rushlight.structure import Structure, fits, tensor_names

ONE_INPUT_ADVICE = "A tuple, list or dict is spread over the parameters: to pass it as one input, write (inputs,)"

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _signature(model: object) -> inspect.Signature | None:
    """An exported or built-in model has none."""
    function = getattr(model, "forward", model)
    try:
        return inspect.signature(function) if callable(function) else None
    except (TypeError, ValueError):
        return None


def _named_parameters(model: object) -> dict[str, Parameter]:
    parameters = (_signature(model) or inspect.Signature()).parameters
    return {name: each for name, each in parameters.items() if each.kind not in _VARIADIC}


def in_signature_order(model: object, kwargs: Mapping[str, object]) -> dict[str, object]:
    names = _named_parameters(model) if len(kwargs) > 1 else ()
    return {name: kwargs[name] for name in (*names, *kwargs) if name in kwargs}


def accepts(model: object, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    """As far as its signature tells."""
    signature = _signature(model)
    try:
        return signature is None or bool(signature.bind(*args, **kwargs))
    except TypeError:
        return False


def with_calling_rules(inputs: Structure, model: object, by_position: int) -> Structure:
    """Adds what `rushlight.structure` lists. The first of the `inputs` were given `by_position`."""
    parameters, traced = _named_parameters(model), dict(zip(inputs["keys"], inputs["items"], strict=True))
    order = [name for name, each in parameters.items() if each.kind in _BY_POSITION]
    positional = [*inputs["keys"][:by_position], *order[by_position:]]
    untraced = {name: _constant(each.default) for name, each in parameters.items() if name not in traced}
    defaults = {name: default for name, default in untraced.items() if default}
    constants = {name: item for name, item in traced.items() if not list(tensor_names(item))}
    required = [name for name, item in constants.items() if not _may_be_left_out(parameters.get(name), item)]
    return {
        **inputs,
        **({"positional": positional} if positional != inputs["keys"] else {}),
        **({"defaults": {"kind": "dict", "keys": [*defaults], "items": [*defaults.values()]}} if defaults else {}),
        **({"required": required} if required else {}),
    }


def _may_be_left_out(parameter: Parameter | None, traced: Structure) -> bool:
    """With no default, leaving it out can mean nothing but the traced value."""
    return parameter is not None and (parameter.default is Parameter.empty or fits(traced, parameter.default))


def _constant(value: object) -> Structure | None:
    if type(value) in (bool, int, float, str, type(None)):
        return {"kind": "constant", "value": value}
    if isinstance(value, tuple | list) and all(items := list(map(_constant, value))):
        return {"kind": "tuple", "items": items}
    return None
