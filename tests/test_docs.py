"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from checks import IS_PINNED_TORCH

from tools import operator_table

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/dynamic.md", "docs/ir.md", "docs/write-a-pass.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples), page, "exec"), {"__name__": "__main__"})


def test_links_lead_to_files():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.skipif(not IS_PINNED_TORCH, reason="each release of PyTorch has its own operators")
def test_the_list_of_operators_is_current():
    page = operator_table.PAGE.read_text()
    assert "`softplus`" in page
    assert page == operator_table.current_page(), "run tools/operator_table.py"
