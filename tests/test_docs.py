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


def test_links_lead_to_files_and_headings():
    def prose(page):
        return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)

    def anchors(page):
        """As GitHub makes them: in lower case, without punctuation, and with a hyphen for each space."""
        headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {file}#{anchor}".rstrip("#"))
    assert not broken, "\n".join(broken)


@pytest.mark.skipif(not IS_PINNED_TORCH, reason="each release of PyTorch has its own operators")
def test_the_list_of_operators_is_current():
    page = operator_table.PAGE.read_text()
    assert "`softplus`" in page
    assert page == operator_table.current_page(), "run tools/operator_table.py"
