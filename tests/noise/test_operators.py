"""Random operators against PyTorch, which gets the library's noise."""

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from product.support import Apply, refusal
from torch import distributions, nn
from torch._higher_order_ops import scan
from torch.export import Dim

import rushlight
from rushlight.capture.noise import drawing_from
from rushlight.check.trials import EntryCall, Trial
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Function
from rushlight.ir.noise.distributions import is_draw
from rushlight.ir.noise.generator import SEED
from rushlight.ir.noise.stream import Stream
from rushlight.ir.program import Program

aten = torch.ops.aten
X = torch.linspace(0.1, 0.9, 15).reshape(3, 5)
ROWS = [{0: Dim("rows", max=3)}]


def assert_follows(library, model, *inputs):
    """On another seed than the self-check's."""
    library.seed(-5)
    with torch.no_grad(), drawing_from(Stream({SEED: torch.tensor(-5)})):
        expected = [model(each) for each in inputs]
    assert_close([library(each) for each in inputs], expected)


def relatives(x):
    torch.randn(3), torch.poisson(x)  # Nothing reads these.
    partly = x.clone()
    partly[:, 1::2].normal_(1, 2)
    return [
        *(partly, torch.rand_like(x.T), torch.randn(2, dtype=torch.complex64), torch.normal(x[0], x)),
        *(x.double().uniform_(), torch.randint_like(x, 2, 9), torch.randperm(x.shape[0]), x.bool().bernoulli_(x)),
        *(torch.multinomial(x, 2), F.gumbel_softmax(x, hard=True), torch.randn_like(x[x > 0.5])),
        *(distributions.Normal(x, x).rsample(), distributions.Categorical(logits=x).sample((4,))),
    ]


def test_the_relatives_follow_pytorch_at_any_size():
    library = rushlight.build(relatives, X, dynamic_shapes=ROWS)
    assert_follows(library, relatives, X, X[:2])


def jolt(x):
    torch.rand(2)  # Nothing reads it.
    return x + torch.rand_like(x)


def wander(x):
    x = torch.cond(x.sum() > 0, jolt, torch.sin, (x,))
    (x,) = torch.while_loop(lambda x: torch.rand(()) < 0.8, lambda x: (x + torch.rand_like(x),), (x,))
    total, noise = scan(lambda total, row: (total + row, torch.rand(5)), torch.zeros(5), x)
    return total + torch.rand(5), noise


def test_branches_and_loops_draw_anew():
    library = rushlight.build(wander, X)
    assert_follows(library, wander, -X, X)
    assert library(X)[1].unique().numel() == 15


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(5, 64), nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 5))

    def encode(self, x):
        mean, log_variance = self.encoder(x).chunk(2, -1)
        return mean + (log_variance / 2).exp() * torch.randn_like(mean), mean

    def forward(self, x):
        return self.decoder(self.encode(x)[0])

    def mean(self, x):
        return self.encode(x)[1]

    def prior(self):
        return torch.rand(5)

    def seed(self, x):
        return self.mean(x) + 1


def test_entries_share_the_generator_and_unread_noise_leaves_it_alone():
    model = Autoencoder()
    library = rushlight.build(model, X, entries={"mean": X, "prior": ()})
    with drawing_from(Stream()):
        expected = [model(X), model.prior()]
    library.entries["mean"](X)
    assert_close([library(X), library.entries["prior"]()], expected)


def test_an_entry_may_be_called_seed_unless_there_is_noise(tmp_path):
    model = Autoencoder()
    library = rushlight.build(model, entries={"seed": X}, out=tmp_path)
    library.seed(3)
    assert_close(library(X), model.seed(X))
    assert "uint64_t seed" not in (tmp_path / "model.h").read_text()
    assert "the entry 'seed' is taken" in refusal(Apply(torch.rand_like), entries={"seed": X})


def test_a_quantized_archive_draws_the_same_noise(tmp_path):
    model = Autoencoder()
    torch.export.save(torch.export.export(model, (X,)), tmp_path / "model.pt2")
    library = rushlight.build(tmp_path / "model.pt2", quantize="int8")
    with torch.no_grad(), drawing_from(Stream()):
        expected = [model(X), model(X)]
    assert library.quantization["layers"]
    for each in expected:
        assert (library(X) - each).abs().max() < (expected[0] - expected[1]).abs().max() / 20


def test_a_run_of_a_program_shows_the_noise_of_its_library():
    builder = Builder()
    results = tuple(builder.call(each, (4,)) for each in (aten.rand.default, aten.rand.default, aten.randn.default))
    program = Program.of(Function((), builder.body, results))
    library, seen = rushlight.build(program, ()), []
    state = Trial("forward", (), "", earlier=[EntryCall("forward", ())]).state_before({"forward": program})
    program.run((), lambda call, result: seen.append(result) if is_draw(call) else None, state)
    library()
    assert_close(library(), seen)
    assert not seen[0].equal(seen[1])


def test_a_traced_program_is_still_pytorchs():
    model, before = Apply(lambda x: x + torch.randn_like(x)), torch.get_rng_state()
    program = rushlight.parse(str(rushlight.trace(model, X)))
    assert "aten.randn_like" in str(program)
    program.run([X])
    assert torch.get_rng_state().equal(before)
    expected = model(X)
    torch.set_rng_state(before)
    assert program(X).equal(expected)


def test_what_pytorch_rejects_is_a_status():
    library = rushlight.build(lambda p, s, w: (p.bernoulli(), torch.normal(0.0, s), w.multinomial(1)), (X, X, X))
    for inputs in ((X + 1, X, X), (X, -X, X), (X, X, X - 0.2), (X, X, X * 0), (X, X, X / 0), (X * torch.nan, X, X)):
        with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
            library(*inputs)


def reseeding(x):
    torch.manual_seed(0)
    return x + torch.rand(5)


def test_a_model_cannot_bring_its_own_seed():
    generator = torch.Generator()
    assert "use library.seed" in refusal(lambda x: x + torch.rand(5, generator=generator), X)
    assert "use library.seed" in refusal(reseeding, X)
