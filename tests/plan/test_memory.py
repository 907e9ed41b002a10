"""Where the workspace's buffers go."""

from itertools import combinations, pairwise

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from rushlight.c_source import ALIGNMENT
from rushlight.ir.nodes import Span
from rushlight.ir.sizes import Dimension
from rushlight.kernels.gemm.packing import PACK
from rushlight.plan.memory import place_workspace
from rushlight.plan.steps import Plan, Step
from rushlight.plan.views import Buffer, View


def whole(buffer: Buffer) -> View:
    return View.dense(buffer, (buffer.count,))


def plan_of(uses, inputs=(), outputs=()) -> Plan:
    """`uses` lists the buffers that each step touches."""
    steps = [Step(PACK, 1, dict(enumerate(map(whole, buffers))), "", Span()) for buffers in uses]
    return Plan(steps, list(map(whole, inputs)), list(map(whole, outputs)))


buffers = st.builds(Buffer, st.sampled_from([torch.bool, torch.float32, torch.int64]), st.integers(1, 200))


@given(st.lists(st.tuples(buffers, st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=20))
def test_buffers_that_are_alive_together_never_overlap(lives):
    workspace = place_workspace(plan_of([[buffer for buffer, *steps in lives if step in steps] for step in range(10)]))
    starts = workspace.offsets
    ends = {buffer: start + buffer.count * buffer.dtype.itemsize for buffer, start in starts.items()}
    assert all(starts[buffer] % ALIGNMENT == 0 and ends[buffer] <= workspace.size for buffer, *_ in lives)
    for (a, *a_steps), (b, *b_steps) in combinations(lives, 2):
        if min(a_steps) <= max(b_steps) and min(b_steps) <= max(a_steps):
            assert ends[a] <= starts[b] or ends[b] <= starts[a]


def test_a_chain_of_any_length_needs_two_buffers():
    chain = [Buffer(torch.float32, 256) for _ in range(30)]
    assert place_workspace(plan_of(pairwise(chain))).size == 2 * 1024


def test_small_buffers_share_the_place_of_a_dead_large_one():
    large, *small = (Buffer(torch.float32, count) for count in (256, 128, 64, 64))
    assert place_workspace(plan_of([[large], small])).size == 1024


def test_inputs_outputs_and_weights_take_no_workspace():
    x, y, weight = Buffer(torch.float32, 4), Buffer(torch.float32, 4), Buffer(torch.float32, 4, np.ones(4, np.float32))
    assert place_workspace(plan_of([[x, weight, y]], [x], [y])).size == 0


def test_a_dynamic_buffer_has_room_for_its_largest_size():
    length = Dimension("n", low=1, high=10, example=2)
    assert place_workspace(plan_of([[Buffer(torch.float32, 16 * length * length)]])).size == 6400
