"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest
from checks import IS_PINNED_TORCH
from skips import summary

import rushlight
from tools import operator_table

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/dynamic.md", "docs/ir.md", "docs/python-api.md", "docs/write-a-pass.md"]
)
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


@pytest.mark.parametrize("name", rushlight.__all__)
def test_the_reference_has_every_name_and_parameter(name):
    page, value = (ROOT / "docs/python-api.md").read_text(encoding="utf-8"), getattr(rushlight, name)
    assert re.search(rf"`(rushlight\.)?{name}`", page)
    if inspect.isfunction(value):
        section = next(each for each in page.split("\n## ") if name in each.partition("\n")[0].split())
        assert set(inspect.signature(value).parameters) <= set(re.findall(r"\w+", section))


def test_a_run_ends_by_saying_what_it_skipped_and_how_to_get_it():
    reasons = ["Skipped: qemu-arm is not installed (apt install qemu-user)", *["Skipped: node is not installed"] * 2]
    first, _, _, advice = summary([*reasons, "Skipped: needs an x86-64 processor"])
    assert first.split(None, 1) == ["2", "skipped: node is not installed"]
    assert advice.endswith("apt-get install nodejs qemu-user")
