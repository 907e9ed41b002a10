"""A seeded sample of ONNX's own node tests. `make conformance` runs them all."""

from random import Random

from conformance.onnx_nodes import cases, judge


def test_a_sample_is_right():
    verdicts = {name: judge(name) for name in Random(0).sample(sorted(cases()), 30)}
    others = {name: verdict for name, verdict in verdicts.items() if verdict.outcome != "pass"}
    assert len(others) <= 3 and {each.outcome for each in others.values()} <= {"refused"}, others
