import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rushlight
import rushlight.ops
from rushlight import torch_api
from rushlight.ir.sizes import Dimension, lower_bound, upper_bound
from rushlight.ops import registry

SOURCE = Path(rushlight.__file__).parent
PRIVATE_MODULE = re.compile(r"torch(\.\w+)*\.(_[a-zA-Z]|experimental)[\w.]*")
PYTHONS_OWN = {"_asdict", "_fields", "_getframe", "_handle", "_replace"}
KEYS = {name for each in (torch.nn.LSTM(1, 1), torch.Tensor) for name in dir(each)} - set(dir(torch.ops.aten))


def is_private(name):
    return (name.startswith("_") and not name.startswith("__")) or name == "experimental"


def private_uses(text):
    """A private attribute is allowed on what the file itself defines, and on `aten`, where it names an operator."""
    nodes = list(ast.walk(ast.parse(text)))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | PYTHONS_OWN
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), name):
                own.add(name)
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (each.name for each in names if PRIVATE_MODULE.fullmatch(each.name))
            case ast.ImportFrom(str(module), names):
                yield from filter(PRIVATE_MODULE.fullmatch, (f"{module}.{each.name}" for each in names))
            case ast.Attribute(owner, name) if is_private(name) and name not in own:
                if not re.search(r"\baten$|^super\(\)$", ast.unparse(owner)):
                    yield ast.unparse(node)
            case ast.Attribute(ast.Attribute(attr="node"), "expr" | "shape_env"):
                yield ast.unparse(node)
            case ast.Constant(str(word)) if PRIVATE_MODULE.fullmatch(word) or (is_private(word) and word in KEYS):
                yield word


def test_only_torch_api_touches_private_names():
    files = [path for path in SOURCE.rglob("*.py") if path != Path(torch_api.__file__)]
    found = [f"{path.relative_to(SOURCE)}: {use}" for path in files for use in private_uses(path.read_text())]
    assert not found, "give these a name in torch_api.py"


@pytest.mark.parametrize(
    "text",
    [
        "import torch.export._trace",
        "from torch.utils import _pytree as pytree",
        "from torch.fx.experimental.proxy_tensor import make_fx",
        "torch._C.fork",
        "torch.fx.experimental",
        "operator._schema",
        "size.node.expr",
        "vars(module)['_buffers']",
        "import_module('torch._refs')",
    ],
)
def test_each_kind_of_private_use_is_seen(text):
    assert list(private_uses(text))


def test_only_operators_that_some_release_lacks_are_absent():
    assert {name.partition(".")[0] for name in registry.ABSENT} <= {"cholesky", "_upsample_lanczos2d_aa"}


def test_a_remainder_has_the_sign_of_its_divisor():
    n = Dimension("n", 1, 1 << 40, 2)  # Too many values to try them all.
    assert (lower_bound(torch_api.PythonMod(-n, 4)), upper_bound(torch_api.PythonMod(-n, 4))) == (0, 3)
    assert upper_bound(torch_api.Max(0, 5 - n)) == 4


def as_release(version, code):
    code = f"import torch, rushlight\ntorch.__version__ = torch.torch_version.TorchVersion({version!r})\n{code}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def show_digits():
    model = f"{Path(__file__).parents[1]}/examples/digits.py:digits"
    return f"import sys, rushlight.cli.main as cli\nsys.argv[1:] = ['show', {model!r}]\ncli.main()"


def test_a_newer_release_gets_one_line_from_the_command():
    done = as_release("2.100.0.dev1+cpu", show_digits())
    assert done.returncode == 0
    assert re.fullmatch(r"note: torch 2\.100\.0\S* is newer than .*\n", done.stderr)


def test_a_newer_release_gets_one_note_from_python():
    done = as_release(
        "3.0.0",
        "import warnings\n"
        "with warnings.catch_warnings(record=True, action='always') as seen:\n"
        "    for _ in range(2): rushlight.trace(torch.relu, (torch.ones(1),))\n"
        "print(*(each.message for each in seen if each.category is rushlight.errors.Note), sep='\\n')",
    )
    assert re.fullmatch(r"torch 3\.0\.0 is newer than .*\n", done.stdout)


@pytest.mark.parametrize("version", [f"{torch_api.OLDEST}.0a0+git1", f"{torch_api.NEWEST_TESTED}.7+cu130"])
def test_a_tested_release_gets_no_word(version):
    done = as_release(version, "import rushlight.torch_api")
    assert (done.returncode, "Note" in done.stderr) == (0, False)


def test_an_older_release_is_refused():
    done = as_release("2.8.0", show_digits())
    assert (done.returncode, done.stderr.partition(":")[0]) == (1, "error")
    assert "needs torch 2.9 or later, not 2.8.0" in done.stderr
