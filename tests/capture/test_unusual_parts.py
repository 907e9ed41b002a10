"""Tensor subclasses and TorchScript inside a model, and what cannot be built at all."""

import subprocess
import sys

import pytest
import torch
from checks import assert_close, check_on
from product.support import Apply, place, refusal
from torch import nn
from torch._functorch import predispatch
from torch.utils._pytree import tree_map_only

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
CALLS = [(torch.ones(2, 4),), (torch.linspace(-9, 9, 8).reshape(2, 4),)]


class Opaque(torch.Tensor):
    """Stands for its parts' product, and rounds the input of each operator that reads it."""

    def __new__(cls, steps, scale):
        return cls._make_wrapper_subclass(cls, steps.shape, dtype=scale.dtype)

    def __init__(self, steps, scale):
        self.steps, self.scale = steps, scale

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        if operator is torch.ops.aten.detach.default:
            return cls(args[0].steps.detach(), args[0].scale.detach())
        plain = tree_map_only(torch.Tensor, lambda x: x.steps * x.scale if isinstance(x, cls) else x.round(), args)
        return operator(*plain, **kwargs or {})


class Flattening(Opaque):
    def __tensor_flatten__(self):
        return ["steps", "scale"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Flattening(**parts)


class Tagged(nn.Parameter):
    pass


class Labelled(torch.Tensor):
    pass


class Scaling(nn.Module):
    def __init__(self, weight, kind):
        super().__init__()
        if kind == "buffer":
            self.register_buffer("weight", weight)
        else:
            self.weight = nn.Parameter(weight, requires_grad=False) if kind == "parameter" else weight

    def forward(self, x):
        return x * self.weight


def steps():
    return torch.randint(-9, 9, (2, 4), dtype=torch.int8), torch.rand(2, 1)


@pytest.mark.parametrize("kind", ["parameter", "buffer", "attribute"])
def test_a_subclass_computes_in_its_own_way(kind):
    check_on(nn.Sequential(*(Scaling(Flattening(*steps()), kind) for _ in range(2))), CALLS)


def test_a_subclass_that_only_labels_its_tensor():
    weights = (Tagged(torch.randn(4)), "attribute"), (torch.randn(4).as_subclass(Labelled), "buffer")
    check_on(nn.Sequential(*(Scaling(*each) for each in weights)), CALLS)


def test_a_subclass_that_hides_its_tensors_is_named():
    message = refusal(nn.Sequential(Scaling(Opaque(*steps()), "buffer")), CALLS[0])
    assert "'0.weight'" in message
    assert "__tensor_flatten__" in message


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 4))

    def forward(self, x):
        return self.total.add_(x) * 2


def test_traced_parts():
    block = torch.jit.trace(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).eval(), CALLS[0])
    check_on(nn.Sequential(block, Apply(torch.jit.trace(lambda x: x.sin() * 2, CALLS[0])), block), CALLS)


def test_a_traced_part_keeps_its_state():
    model = nn.Sequential(torch.jit.trace(Counting(), torch.zeros(2, 4), check_trace=False))
    library = rushlight.build(model, CALLS[0])
    assert not model[0].total.any()
    for (x,) in CALLS:
        assert_close(library(x), model(x))


def test_a_scripted_part_is_named():
    message = refusal(nn.Sequential(nn.ReLU(), torch.jit.script(nn.Linear(4, 4))), CALLS[0])
    assert "calls '1', a TorchScript module" in message


def by_autograd(x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(x.sin().sum(), x)[0]  # Refused.


def by_transform(x):
    return torch.func.grad(lambda y: y.sin().sum())(x)  # Refused.


def by_jacobian(x):
    return torch.func.jacrev(torch.sin)(x)  # Refused.


@pytest.mark.skipif(not hasattr(predispatch, "_make_dual"), reason="this release of PyTorch cannot export jvp")
def test_a_forward_derivative_builds():
    check_on(lambda x: torch.func.jvp(torch.sin, (x,), (x,))[1], CALLS)


@pytest.mark.parametrize("function", [by_autograd, by_transform, by_jacobian])
def test_a_derivative_is_named(function):
    message = refusal(nn.Sequential(nn.ReLU(), Apply(function)), CALLS[0])
    assert f"{place(function, '# Refused')} in module '1' takes a derivative" in message


def test_numpy_is_named():
    def function(x):
        return torch.from_numpy(x.numpy() * 2)

    assert f"{place(function, 'numpy')} computes in NumPy" in refusal(function, CALLS[0])


@torch.library.custom_op("unusual::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@torch.library.custom_op("unusual::shapeless", mutates_args=())
def shapeless(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@pytest.mark.parametrize("operator", [twice, shapeless])
def test_a_custom_operator_is_pointed_to_bind(operator):
    assert "rushlight.bind" in refusal(lambda x: operator(x), CALLS[0])


def test_running_out_of_memory_says_so():
    script = """
import resource, torch, rushlight
torch.set_num_threads(1)
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
try:
    rushlight.build(lambda x: (x[:, None] * x).amax(), torch.ones(50_000))
except rushlight.Error as error:
    print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("out of memory")
