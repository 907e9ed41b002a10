"""RNN, GRU and LSTM: one product for the whole input, and a loop over time for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rushlight.capture.onnx.node import RULES, Node, choice, rule
from rushlight.capture.onnx.rules.control import scan
from rushlight.capture.onnx.tensors import Tensor, stacked

Activation = Callable[[Tensor], Tensor]
# With the attributes that each takes from the lists of alphas and betas.
_ACTIVATIONS = {"relu": ("Relu", 0), "tanh": ("Tanh", 0), "sigmoid": ("Sigmoid", 0), "softplus": ("Softplus", 0)}
_ACTIVATIONS |= {"leakyrelu": ("LeakyRelu", 1), "elu": ("Elu", 1), "hardsigmoid": ("HardSigmoid", 2)}


@dataclass(frozen=True)
class _Direction:
    """What a step needs, beside the input's share of the gates."""

    weight: Tensor
    bias: Tensor | None
    peepholes: Tensor | None
    functions: Sequence[Activation]
    clip: float | None

    def activated(self, which: int, x: Tensor) -> Tensor:
        return self.functions[which](x.clamp(-self.clip, self.clip) if self.clip else x)


def _plain(own: _Direction, share: Tensor, hidden: Tensor) -> list[Tensor]:
    return [own.activated(0, hidden.linear(own.weight, own.bias) + share)]


def _gru(own: _Direction, share: Tensor, hidden: Tensor, linear_before_reset: int = 0) -> list[Tensor]:
    shares, biases = share.split(1, 3), own.bias.split(0, 3) if own.bias else [None]
    *gates, new = hidden.linear(own.weight, own.bias).split(1, 3)
    keep, reset = (own.activated(0, gate + each) for gate, each in zip(gates, shares, strict=False))
    new = reset * new if linear_before_reset else (reset * hidden).linear(own.weight.split(0, 3)[2], biases[-1])
    new = own.activated(1, new + shares[2])
    return [new + keep * (hidden - new)]


def _lstm(own: _Direction, share: Tensor, hidden: Tensor, cell: Tensor, input_forget: int = 0) -> list[Tensor]:
    enter, leave, forget, new = (hidden.linear(own.weight, own.bias) + share).split(1, 4)
    if peepholes := own.peepholes and own.peepholes.split(0, 3):
        enter, forget = enter + peepholes[0] * cell, forget + peepholes[2] * cell
    enter = own.activated(0, enter)
    cell = (-enter + 1 if input_forget else own.activated(0, forget)) * cell + enter * own.activated(1, new)
    return [own.activated(0, leave + peepholes[1] * cell if peepholes else leave) * own.functions[2](cell), cell]


def _functions(node: Node, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    functions, settings = list[Activation](), {"alpha": list(alphas), "beta": list(betas)}
    for each in names:
        name, count = choice("an activation", each.lower(), _ACTIVATIONS)
        attrs = {key: values.pop(0) for key, values in list(settings.items())[:count] if values}
        functions.append(partial(RULES[name], node, **attrs))
    return functions


def layer(
    cell: Callable[..., list[Tensor]],
    usual: Sequence[str],
    node: Node,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    layout: int = 0,
    clip: float | None = None,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    **own_attrs: int,
) -> list[Tensor]:
    ways = choice("direction", direction, {"forward": [False], "reverse": [True], "bidirectional": [False, True]})
    functions = _functions(node, activations or [*usual] * len(ways), activation_alpha, activation_beta)
    x, graph = x.moved(layout, 0), node.graph
    shape = (len(ways), x.shape[1], recurrent.shape[2])
    states = [
        each.moved(layout, 0).expand(shape) if each else graph.full(shape, 0, x.dtype)
        for each in (hidden, memory)[: 1 + (cell is _lstm)]
    ]
    is_valid = (
        [graph.arange(x.shape[0]).reshape((x.shape[0], 1, 1)).compare("lt", lengths.along(0, 2))] if lengths else []
    )
    runs = []
    for way, is_reversed in enumerate(ways):
        input_bias, own_bias = biases.select(0, way).split(0, 2) if biases else (None, None)
        own_functions = functions[way * len(usual) :]
        own = _Direction(
            recurrent.select(0, way), own_bias, peepholes and peepholes.select(0, way), own_functions, clip
        )
        step = partial(_step, partial(cell, own, **own_attrs), len(states))
        sequences = [x.linear(weights.select(0, way), input_bias), *is_valid]
        runs.append(scan(step, [each.select(0, way) for each in states], sequences, is_reversed))
    *finals, outputs = zip(*runs, strict=True)
    if lengths:  # ONNX Runtime gives an empty sequence a state of zeros.
        finals = [tuple(lengths.along(0, 2).compare("eq", 0).choose(0, each) for each in kind) for kind in finals]
    return [
        stacked(outputs, 2).moved(1, 0) if layout else stacked(outputs, 2).moved(2, 1),
        *(stacked(each, layout) for each in finals),
    ]


def _step(cell: Callable[..., list[Tensor]], count: int, *params: Tensor) -> list[Tensor]:
    """Past its end, a sequence keeps its state and gives zeros."""
    states, (share, *flags) = params[:count], params[count:]
    new = cell(share, *states)
    if not flags:
        return [*new, new[0]]
    return [*map(flags[0].choose, new, states), flags[0].choose(new[0], 0)]


rule("RNN")(partial(layer, _plain, ["Tanh"]))
rule("GRU")(partial(layer, _gru, ["Sigmoid", "Tanh"]))
rule("LSTM")(partial(layer, _lstm, ["Sigmoid", "Tanh", "Tanh"]))
