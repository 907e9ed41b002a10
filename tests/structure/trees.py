"""Random module trees that do everything which makes scopes hard to turn into methods."""

from typing import NamedTuple

import torch
from hypothesis import strategies as st
from torch import nn

import rushlight

SHAPE = (2, 3)


class Spec(NamedTuple):
    """One module. Modules are numbered, parents first, and call only higher numbers, so none calls itself."""

    parent: int
    second_parent: int | None
    tied_to: int | None
    steps: list
    returns: int


def steps(number, count, callees):
    """What a forward does, as (name, argument) pairs."""
    anyone = st.integers(0, count - 1)
    kinds = [
        st.tuples(st.sampled_from(["weight", "use"]), anyone),
        st.tuples(st.sampled_from(["weight", "keep", "in_place", "through_view", "tanh"]), st.just(number)),
    ]
    if callees:
        kinds.append(st.tuples(st.just("call"), st.sampled_from(callees)))
    nested = st.recursive(
        st.one_of(kinds),
        lambda inner: st.tuples(st.sampled_from(["fork", "jit_fork", "wrap"]), st.lists(inner, min_size=1, max_size=2)),
        max_leaves=3,
    )
    return st.lists(st.one_of(*kinds, nested), max_size=3)


@st.composite
def trees(draw, calls_strangers=True):
    """Each module calls all its children. A stranger is a module that it does not hold."""
    count = draw(st.integers(2, 6))
    earlier = [st.integers(0, max(number - 1, 0)) for number in range(count)]
    parents = [(draw(each), draw(st.none() | each)) for each in earlier]
    specs = []
    for number in range(count):
        later = list(range(number + 1, count))
        children = [each for each in later if parents[each][0] == number]
        body = draw(steps(number, count, later if calls_strangers else children))
        body = draw(st.permutations([("tanh", number), *body, *(("call", child) for child in children)]))
        specs.append(Spec(*parents[number], draw(st.none() | earlier[number]), body, draw(st.integers(0, 2))))
    return specs


class Node(nn.Module):
    def __init__(self, spec, everyone):
        super().__init__()
        self.spec, self.everyone, self.kept = spec, everyone, None
        self.weight = nn.Parameter(torch.randn(SHAPE), requires_grad=False)

    def forward(self, x):
        y = self.run(self.spec.steps, x)
        if self.spec.returns == 0:
            x.add_(y)
            return None
        return y if self.spec.returns == 1 else (y, y.sin())

    def run(self, steps, x):
        for name, argument in steps:
            x = self.step(name, argument, x)
        return x

    def step(self, name, argument, x):
        match name:
            case "tanh":
                return x.tanh()
            case "weight":
                return x + self.everyone(argument).weight
            case "keep":
                self.kept = x.cos()
                return x
            case "use":
                return x if self.everyone(argument).kept is None else x * self.everyone(argument).kept
            case "in_place":
                return x.mul_(0.5)
            case "through_view":
                x[0].sub_(1)
                return x
            case "call":
                result = self.everyone(argument)(x)
                return x if result is None else result[0] - result[1] if isinstance(result, tuple) else result
            case "wrap":
                return rushlight.wrap(self.run)(argument, x)
        fork, wait = (rushlight.fork, rushlight.wait) if name == "fork" else (torch.jit.fork, torch.jit.wait)
        future = fork(lambda y: self.run(argument, y), x * 2)
        return x.sin() + wait(future)


class Root(Node):
    """Leaves no state behind, and its input as it was."""

    def forward(self, x):
        y = self.run(self.spec.steps, x + 1)
        for module in self.modules():
            module.kept = None
        return y


def grow(specs):
    """The model and an input."""
    torch.manual_seed(0)
    modules = []
    for spec in specs:
        module = (Node if modules else Root)(spec, lambda number: modules[number])
        if modules:
            modules[spec.parent].add_module(f"m{len(modules)}", module)
            if spec.tied_to is not None:
                module.weight = modules[spec.tied_to].weight
        modules.append(module)
    for number, spec in list(enumerate(specs))[1:]:
        if spec.second_parent is not None:
            modules[spec.second_parent].add_module(f"alias{number}", modules[number])
    return modules[0].eval(), torch.randn(SHAPE)
