"""Each kind of callee type-checks, prints, runs in the interpreter and compiles."""

import pytest
import torch
from checks import assert_close
from ir.texts import program_text

import rushlight
from rushlight.ir import Builder, Dimension, Function, FunctionType, Global, Program, TensorType, Var

aten = torch.ops.aten

OPERATOR = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %y: f32[3] = aten.add.Tensor(%x, %x, alpha=2)
  return (%y,)
}"""
LITERAL = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %two: f32[3] = aten.mul.Tensor(%x, 2)
  %y: f32[3] = fn(%a: f32[3]) -> f32[3] {
    %sum: f32[3] = aten.add.Tensor(%a, %two)
    return %sum
  }(%x)
  return (%y,)
}"""
GLOBAL = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %y: f32[3] = @triple(%x)
  return (%y,)
}

fn @triple(%a: f32[3]) -> f32[3] [note='any attribute', weight=2] {
  %b: f32[3] = aten.mul.Tensor(%a, 3)
  return %b
}"""
VARIABLE = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %y: f32[3] = @twice(fn(%a: f32[3]) -> f32[3] {
    %b: f32[3] = aten.add.Tensor(%a, %x)
    return %b
  }, %x)
  return (%y,)
}

fn @twice(%f: fn(f32[3]) -> f32[3], %a: f32[3]) -> f32[3] {
  %once: f32[3] = %f(%a)
  %again: f32[3] = %f(%once)
  return %again
}"""
CLOSURES = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %minus: f32[3] = aten.neg(%x)
  %add_x: fn(f32[3]) -> f32[3] = @adder(%x)
  %subtract_x: fn(f32[3]) -> f32[3] = @adder(%minus)
  %two: f32[3] = %add_x(%x)
  %four: f32[3] = aten.mul.Tensor(%two, 2)
  %y: f32[3] = %subtract_x(%four)
  return (%y,)
}

fn @adder(%term: f32[3]) -> fn(f32[3]) -> f32[3] {
  return fn(%a: f32[3]) -> f32[3] {
    %b: f32[3] = aten.add.Tensor(%a, %term)
    return %b
  }
}"""
GENERIC = """
fn @forward(%x: f32[3]) -> (f32[3],) {
  %pair: f32[2] = aten.slice.Tensor(%x, end=2)
  %doubled: f32[2] = @times_length<2>(%pair)
  %y: f32[3] = @times_length<3>(%x)
  %zero: f32[2] = aten.sub.Tensor(%doubled, %pair, alpha=2)
  %nothing: f32[] = aten.sum(%zero)
  %z: f32[3] = aten.add.Tensor(%y, %nothing)
  return (%z,)
}

fn @times_length<n>(%a: f32[n]) -> f32[n] {
  %lengths: f32[n] = aten.full(size=(n,), fill_value=n, dtype=torch.float32)
  %b: f32[n] = aten.mul.Tensor(%a, %lengths)
  return %b
}"""


@pytest.mark.parametrize("functions", [OPERATOR, LITERAL, GLOBAL, VARIABLE, CLOSURES, GENERIC], ids=range(6))
def test_each_triples_its_input(functions):
    text = program_text(functions, "dim n = 4 in (1, None)" * (functions is GENERIC))
    program, x = rushlight.parse(text), torch.randn(3)
    assert str(program) == text
    assert_close(program(x), 3 * x)
    assert_close(program.flatten()(x), 3 * x)
    assert_close(rushlight.build(program, torch.ones(3))(x), 3 * x)


def test_the_builder_makes_every_kind():
    n = Dimension("n", 1, None, 4)
    a, body = Var(TensorType(torch.float32, (n,)), "a"), Builder()
    negate = Function([a], body.body, body.call(aten.neg.default, a), type_params=[n])

    vector = TensorType(torch.float32, (3,))
    f, b, body = Var(negate.type, "f"), Var(vector, "b"), Builder()
    apply = Function([f, b], body.body, body.call(f, b, type_args=[3]))

    x, body = Var(vector, "x"), Builder()
    y = body.call(apply, Global(negate.type, "negate"), x)
    program = Program.of(Function([x], body.body, (y, x)), {"negate": negate})

    assert isinstance(negate.type, FunctionType)
    assert y.type == vector
    value = torch.randn(3)
    assert_close(program(value), (-value, value))
    assert_close(rushlight.build(rushlight.parse(str(program)), value)(value), (-value, value))


def test_the_builder_names_what_an_operator_rejects():
    x, y = (Var(TensorType(torch.float32, (size,)), "x") for size in (2, 3))
    with pytest.raises(rushlight.Error, match=r"aten.add.Tensor cannot take \(f32\[2\], f32\[3\]\)"):
        Builder().call(aten.add.Tensor, x, y)
    with pytest.raises(rushlight.Error, match="not the arguments of"):
        Builder().call(aten.relu.default, x, slope=2)
    with pytest.raises(rushlight.Error, match="cannot be called"):
        Builder().call(x, y)
