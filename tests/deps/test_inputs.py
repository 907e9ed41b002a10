"""Other registries, several inputs, the cache, and inputs that cannot be read."""

import pytest
from deps.support import PATTERNS, REGISTRY, TINY, TINY_EDGES, graph_of, link, without_leaves, written, zig

from rushlight.deps.elf import image


@pytest.fixture
def source(tmp_path):
    return written(tmp_path / "tiny.c", TINY)


@pytest.fixture
def refusal(cli, tmp_path):
    def check(message, *arguments):
        cli("deps", *arguments, "-o", tmp_path / "refused.yaml").assert_failed(message)
        assert not (tmp_path / "refused.yaml").exists()

    return check


def test_patterns_describe_another_runtime(cli, source, tmp_path):
    graph = graph_of(cli, tmp_path, source, *PATTERNS, "--root-pattern", "^boot$", "--root-pattern", "^twice$")
    assert without_leaves(graph) == TINY_EDGES | {"__ROOT__": {"math::zero", "math::add"}}
    assert graph_of(cli, tmp_path, source, *PATTERNS, "--transitive")["math::four_times"] == {
        "math::twice",
        "math::add",
    }


def test_operators_need_no_namespace(cli, tmp_path):
    source = written(tmp_path / "flat.c", TINY.replace("math::", "op/v1."))
    graph = graph_of(cli, tmp_path, source, *PATTERNS, "--operator-pattern", "^op/")
    assert without_leaves(graph) == {"op/v1.twice": {"op/v1.add"}, "op/v1.four_times": {"op/v1.twice"}}


@pytest.mark.parametrize(
    "target", ["x86_64-linux-gnu", "aarch64-linux-gnu", "arm64-apple-macos", "thumbv7em-none-eabi"]
)
def test_bitcode_may_be_for_any_target(cli, source, tmp_path, target):
    zig("clang", "-O2", "-g", "-flto", source, "-o", tmp_path / "tiny.o", target=target)
    assert without_leaves(graph_of(cli, tmp_path, tmp_path / "tiny.o", *PATTERNS)) == TINY_EDGES


def test_ir_with_typed_pointers_is_read(cli, tmp_path):
    text = """
        @name = private constant [5 x i8] c"a::b\\00"
        @callee = private constant [5 x i8] c"a::c\\00"
        declare void @enroll(i8*, void ()*)
        declare void @perform(i8*)
        define internal void @"a kernel"() {
          call void @perform(i8* getelementptr ([5 x i8], [5 x i8]* @callee, i64 0, i64 0))
          ret void
        }
        define void @start() {
          call void @enroll(i8* getelementptr ([5 x i8], [5 x i8]* @name, i64 0, i64 0), void ()* @"a kernel")
          ret void
        }
    """
    assert without_leaves(graph_of(cli, tmp_path, written(tmp_path / "old.ll", text), *PATTERNS)) == {"a::b": {"a::c"}}


HOOKS = (
    REGISTRY
    + """
static kernel *hook, *slots[2];
static kernel **slot(void) { return slots; }
void set_hook(kernel *function) { hook = function; }
static int first(int x) { return perform("op::first", x); }
static int second(int x) { return perform("op::second", x); }
static int through_hook(int x) { return hook(x); }
static int through_slot(int x) { return slots[x](x); }
static const char *const names[] = {"op::left", "op::right"};
static int through_names(int x) { return perform(names[x], x); }
void start(void) {
    set_hook(first);
    slot()[1] = second;
    enroll("op::hook", through_hook);
    enroll("op::slot", through_slot);
    enroll("op::names", through_names);
}
"""
)


def test_pointers_and_names_pass_through_variables(cli, tmp_path):
    assert without_leaves(graph_of(cli, tmp_path, written(tmp_path / "hooks.c", HOOKS), *PATTERNS)) == {
        "op::hook": {"op::first"},
        "op::slot": {"op::second"},
        "op::names": {"op::left", "op::right"},
    }


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("char *ask(void); int run(int x) { return perform(ask(), x); }", "run calls an operator whose name is not"),
        ("char *ask(void); void more(void) { enroll(ask(), twice); }", "more registers an operator whose name"),
        (
            'int run(int x) { return perform((char *)(long)x, x); } void more(void) { enroll("math::run", run); }',
            "run calls an operator whose name is not",
        ),
    ],
)
def test_a_name_that_is_not_constant_gets_a_warning(cli, tmp_path, code, warning):
    outcome = cli("deps", written(tmp_path / "asks.c", TINY + code), *PATTERNS, "-o", tmp_path / "graph.yaml")
    assert outcome.status == 0
    assert f"warning: {warning}" in outcome.err


@pytest.mark.parametrize(
    ("compile_flags", "flags"),
    [
        (["-O0"], []),
        (["-fno-plt"], ["-z", "now"]),
        (["-fcf-protection", "-ffunction-sections"], ["--icf=all", "-z", "force-ibt"]),
        (["-fvisibility=hidden"], ["-z", "pack-relative-relocs"]),
    ],
)
def test_a_library_may_be_built_in_any_way(cli, tmp_path, compile_flags, flags):
    table = """
        static int third(int x) { return perform("math::third", x); }
        static kernel *const table[] = {twice, third};
        int pick(int x) { return table[x](x); }
        void more(void) { enroll("math::pick", pick); }
    """
    source = written(tmp_path / "tiny.c", TINY + table)
    library = link(tmp_path / "tiny.so", source, flags=flags, compile_flags=compile_flags)
    expected = TINY_EDGES | {"math::pick": {"math::add", "math::third"}}
    assert without_leaves(graph_of(cli, tmp_path, library, *PATTERNS)) == expected


def test_sources_and_libraries_are_linked_by_name(cli, source, tmp_path):
    user = (
        REGISTRY + 'int twice(int); static int own(int x) { return twice(x); } void f(void) { enroll("my::op", own); }'
    )
    user, library = written(tmp_path / "user.c", user), link(tmp_path / "tiny.so", source)
    for first in (user, link(tmp_path / "user.so", user)):
        graph = graph_of(cli, tmp_path, first, library, library, *PATTERNS)
        assert without_leaves(graph) == TINY_EDGES | {"my::op": {"math::add"}}


def test_a_library_is_cached_by_build_id(cli, source, tmp_path, monkeypatch):
    decoded = []
    monkeypatch.setattr(image, "Image", lambda file, real=image.Image: decoded.append(file.path.name) or real(file))
    library = link(tmp_path / "tiny.so", source, flags=["--build-id"])
    (tmp_path / "copy.so").write_bytes(library.read_bytes())
    for each in (library, tmp_path / "copy.so"):
        assert without_leaves(graph_of(cli, tmp_path, each, *PATTERNS)) == TINY_EDGES
    assert decoded == ["tiny.so"]
    assert without_leaves(graph_of(cli, tmp_path, library, *PATTERNS[:2])) == {}
    link(library, written(source, TINY.replace("math::add", "math::mul")), flags=["--build-id"])
    assert graph_of(cli, tmp_path, library, *PATTERNS)["math::twice"] == {"math::mul"}


def test_a_library_that_cannot_be_read_says_why(refusal, source, tmp_path):
    whole = link(tmp_path / "whole.so", source).read_bytes()
    refusal("is not a shared library", tmp_path / "tiny.o")
    refusal("is stripped", link(tmp_path / "stripped.so", source, flags=["--strip-all"]))
    hooks = written(tmp_path / "hooks.c", HOOKS)
    refusal("is stripped of its local symbols", link(tmp_path / "no_locals.so", hooks, flags=["--discard-all"]))
    refusal("another architecture, AArch64", link(tmp_path / "arm.so", source, target="aarch64-linux-gnu"))
    refusal("another architecture, x86", link(tmp_path / "32.so", source, target="i386-linux-gnu"))
    for size in (4, 40, 64, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut.so").write_bytes(whole[:size])
        refusal("cut short", tmp_path / "cut.so")


def test_bitcode_that_cannot_be_read_says_why(refusal, source, tmp_path):
    zig("clang", "-emit-llvm", source, "-o", tmp_path / "whole.bc")
    whole = (tmp_path / "whole.bc").read_bytes()
    (tmp_path / "cut.bc").write_bytes(whole[: len(whole) // 2])
    refusal("cut short", tmp_path / "cut.bc")
    newer = 'define void @f() {\n  novelty void\n}\n!0 = !{!"clang version 99.1.0"}\n'
    refusal("is from a newer LLVM", written(tmp_path / "newer.ll", newer))
    (tmp_path / "newer.bc").write_bytes(from_the_future(whole))
    refusal("is from a newer LLVM", tmp_path / "newer.bc")


def from_the_future(bitcode):
    """Bitcode whose first block names LLVM 99 and another epoch, which is how a changed format announces itself."""

    def number(value):  # in 5-bit pieces, each with a bit that says whether more follow
        return [(value & 31 | 32, 6), *number(value >> 5)] if value > 31 else [(value, 6)]

    def record(code, values):
        return [(3, 5), *(field for value in (code, len(values), *values) for field in number(value))]

    block = bits = 0
    for value, width in (*record(1, b"LLVM99.1.0"), *record(2, [1]), (0, 5)):
        block, bits = block | value << bits, bits + width
    words, old_words = -(-bits // 32), int.from_bytes(bitcode[8:12], "little")
    return (
        bitcode[:8] + words.to_bytes(4, "little") + block.to_bytes(4 * words, "little") + bitcode[12 + 4 * old_words :]
    )


def test_other_mistakes_say_what_to_change(cli, refusal, source, tmp_path):
    refusal("there is no file", tmp_path / "missing.cpp")
    refusal("is a folder", tmp_path)
    refusal("is empty", written(tmp_path / "empty.so", ""))
    refusal("is a static archive", written(tmp_path / "lib.a", "!<arch>\n"))
    refusal("is of no known kind", written(tmp_path / "notes.txt", "aten::add"))
    refusal("broken.c:1:9: error", written(tmp_path / "broken.c", "int x = ;"))
    refusal("no operator is registered or called", source)
    refusal("'(' is not a regular expression", source, "--root-pattern", "(")
    refusal("has no 'quantizedcpu': the nearest are QuantizedCPU", source, "--backends", "CPU,quantizedcpu")
    refusal("has no ''", source, "--backends", "")
    cli("deps", source, *PATTERNS, "-o", tmp_path / "nowhere" / "graph.yaml").assert_failed("folder does not exist")
    cli("deps", source, *PATTERNS, "-o", source).assert_failed("is also an input")
    assert source.read_text() == TINY
