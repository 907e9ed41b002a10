"""The page of `size --html`, as a user works it."""

import re
from collections import Counter

import pytest
import torch
from targets.browser import assert_suits_any_screen, opened
from torch import nn

import rushlight
from rushlight.page.treemap import treemap_page
from rushlight.report.size.accounts import accounts_of
from rushlight.report.size.tables import size_tables

pytestmark = pytest.mark.apps


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    first = nn.Sequential(nn.Linear(32, 64), nn.Softmax(0), nn.Softsign())
    second = nn.Sequential(nn.Linear(64, 48), nn.Softmax(0))
    rushlight.build(nn.Sequential(first, second).eval(), torch.ones(5, 32), folder := tmp_path_factory.mktemp("net"))
    return accounts_of(folder)


@pytest.fixture
def page(accounts, tmp_path):
    described = {name: account.description() for name, account in accounts.items()}
    (tmp_path / "size.html").write_text(treemap_page(described, "net"), encoding="utf-8")
    with opened((tmp_path / "size.html").as_uri()) as page:
        yield page


def rows(page, selector):
    lines = (text.split("\n") for text in page.locator(selector).all_inner_texts())
    return [(name, int(count.replace(",", ""))) for name, *_, count, _ in lines]


def test_a_kernel_leads_to_the_modules_that_need_it(page, accounts):
    kernel, needing = next(name for name in accounts["code"].by("kernels") if "matmul" in name), Counter()
    for (owner, _), count in accounts["code"].charges.items():
        needing[owner.module] += count * (owner.kernel == kernel)
    page.click(f"#rows a:has-text('{kernel}')")
    page.wait_for_selector("text=Needed by 2 modules")
    assert dict(rows(page, ".needing")) == +needing
    page.click(".needing:has-text('1.0')")
    page.wait_for_selector("#path :text-is('1.0')")
    assert f"{accounts['code'].by('modules')['1.0']:,} bytes in all" in page.inner_text("#rows")
    page.go_back()
    page.reload()
    assert dict(rows(page, ".needing")) == +needing


def test_modules_are_ranked_across_the_tree(page, accounts):
    page.click("#accounts >> text=Weights")
    page.wait_for_selector("#path :text-is('Weights')")
    page.click("text=modules, ranked")
    page.wait_for_selector(".current:text-is('modules, ranked')")
    assert rows(page, ".size")[:2] == [*accounts["weights"].by("modules").items()][:2]
    assert_suits_any_screen(page)


def test_loops_are_named_as_in_the_terminal(page, accounts):
    def loops(text):
        return {loop: set(names.split(", ")) for loop, names in re.findall(r"(rl_loop\d+) +\[(.*?)\]", text)}

    assert loops(page.inner_text("#rows")) == loops(size_tables({"code": accounts["code"]})) != {}
