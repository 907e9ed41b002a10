"""Lists of operators, as people and PyTorch write them."""

import pytest
import torch

import rushlight
from rushlight.errors import Note
from rushlight.runtime.selection import every_operator, read_selection

CLEAN = {"aten::add": None, "aten::conv2d": None}


@pytest.fixture
def read(tmp_path):
    def read_file(content):
        (tmp_path / "list").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_selection(str(tmp_path / "list"))

    return read_file


@pytest.mark.parametrize(
    "text",
    [
        "aten::conv2d,aten::add",
        " aten::conv2d , aten::add.Tensor, ",
        "aten.conv2d.default,aten.add.Tensor,aten::add",
        "torch.ops.aten.conv2d add.Scalar",
        "aten::add," * 500 + "conv2d",
    ],
    ids=range(5),
)
def test_names_on_the_command_line(text):
    assert read_selection(text) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "aten::conv2d\naten::add\n",
        "aten::conv2d, aten::add",
        "- aten::conv2d\n- aten::add.Tensor\n",
        "---\n- 'aten::conv2d'\n-\n- aten.add.Tensor\n- aten::conv2d\n",
        '["aten::conv2d", "aten::add"]',
        "operators:\n- aten::conv2d\n- aten::add\n",
        "operators:\n  aten::conv2d:\n  aten::add.Tensor: {is_root_operator: true}\n",
        "root_operators:\n- aten::conv2d\n- aten::add.Tensor\ntraced_operators:\n- aten::empty\n",
    ],
)
def test_files_read_alike_however_they_were_saved(read, text):
    commented = "# ours: é\n\n" + "".join(f"{line}  # note: 1\n\n# more\n" for line in text.splitlines())
    for each in (text, commented, "\ufeff" + commented.replace("\n", "\r\n")):
        assert read(each) == CLEAN


def test_dtypes_come_from_the_kernel_metadata(read):
    selection = read(
        "operators: {aten::add.Tensor: {}, aten::add.Scalar: {}, aten::sin: {}}\n"
        "kernel_metadata: {aten::add: [Double, Long], add_cpu: [Float]}"
    )
    assert selection == {"aten::add": {torch.float64, torch.int64}, "aten::sin": None}


def test_all(read):
    assert list(read_selection("all")) == list(read("include_all_operators: true")) == every_operator()
    assert {"aten::conv2d", "aten::relu_", "aten::dropout", "aten::lstm", "aten::fft_rfft"} <= {*every_operator()}
    assert not {"aten::poisson", "aten::len", "aten::linalg_eig"} & {*every_operator()}


def test_what_cannot_be_compiled_is_left_out_with_a_note():
    with pytest.warns(Note) as notes:
        assert list(read_selection("aten::relu_,aten::poisson,aten::len.t,prim::If")) == ["aten::relu_"]
    assert [str(each.message) for each in notes] == [
        "left out, since only TorchScript runs them: aten::len, prim::If",
        "left out, since they cannot be compiled: aten::poisson",
    ]


@pytest.mark.filterwarnings("error")
def test_what_only_pytorchs_kernels_call_is_left_out_in_silence(read):
    text = "operators: {aten::sin: {}, aten::_cat: {is_root_operator: false}, aten::poisson: {is_root_operator: false}}"
    assert list(read(text)) == ["aten::sin"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("aten::add,aten::conv2", "no 'aten::conv2': the nearest are .*aten::conv2d"),
        ("aten::add.Tensr", "no overload 'Tensr'.*Tensor"),
        ("aten::poisson", "no operator that rushlight can compile: aten::poisson"),
        (" , ", "names no operator"),
        ("missing.yaml", "cannot read missing.yaml"),
    ],
)
def test_mistakes_on_the_command_line(text, message):
    with pytest.raises(rushlight.Error, match=message):
        read_selection(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "names no operator"),
        ("- aten::add\n- 3\n", "3 where the name of an operator should be"),
        ("- name: aten::add\n", "where the name of an operator should be"),
        ("- aten::add\n  - [", "PyTorch has no"),
        ("[aten::add", "not valid YAML"),
        ("- !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("operators: 3", "operators must be a mapping"),
        ("operators: {aten::add: {}}\nkernel_metadata: {aten::add: [Flaot]}", "the nearest are Float"),
        ("aten::add".encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_in_a_file(read, content, message):
    with pytest.raises(rushlight.Error, match=message):
        read(content)
