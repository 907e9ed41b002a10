"""The page of `show --html`, as a user works it."""

import pytest
import torch
from targets.browser import LAPTOP, PHONE, assert_suits_any_screen, opened
from torch import nn

import rushlight
from rushlight.page.page import program_page
from rushlight.passes.order import OPTIMIZE, run_passes

pytestmark = pytest.mark.apps

ZOOM = "new DOMMatrix(getComputedStyle(document.querySelector('#canvas')).transform).a"
FITS = """() => {
  const view = document.querySelector("#viewport").getBoundingClientRect();
  const boxes = [...document.querySelectorAll(".card")].map((card) => card.getBoundingClientRect());
  const isIn = (box) => box.top >= view.top && box.bottom <= view.bottom && box.left >= view.left;
  return document.querySelector(".card.output") && boxes.every((box) => isIn(box) && box.right <= view.right);
}"""
BROKEN_SHAPES = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    const text = texts.currentNode, holder = text.parentElement.closest(".card, aside");
    for (const { index, 0: shape } of holder ? text.data.matchAll(/\w+\[[\d,]*\]?/g) : []) {
      const range = new Range();
      range.setStart(text, index), range.setEnd(text, index + shape.length);
      const [box, ...others] = range.getClientRects(), isCut = /\d\[[\d,]+$/.test(shape);
      if (isCut || others.length || box.right > holder.getBoundingClientRect().right) broken.push(shape);
    }
  }
  return broken;
}"""
# Follows the lines of each value, through the borders of frames, from its card to the cards that they end on.
DRAWN_AND_TRUE_EDGES = """() => {
  const { graph, scene, open } = drawing, cards = scene.shapes.filter(({ item }) => !open.has(item));
  const isOn = ([x, y], box, edge) => y === edge && box.x <= x && x <= box.x + box.width;
  const drawn = cards.flatMap(({ item, box }) => {
    const own = scene.routes.filter(({ value }) => value === item);
    const reached = new Set(own.filter(({ points }) => isOn(points[0], box, box.y + box.height)));
    for (const { points } of reached)
      for (const next of own) if (points.some((point) => `${point}` === `${next.points[0]}`)) reached.add(next);
    const isReached = ({ box }) => [...reached].some(({ points }) => isOn(points.at(-1), box, box.y));
    return cards.filter(isReached).map((target) => [item.start, target.item.start]);
  });
  return [drawn, graph.edges.map((edge) => edge.map((card) => scene.shownFor.get(card).start))];
}"""


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 1))

    def forward(self, x):
        return (x + self.body(x)).relu()


class Staged(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2)
        self.stages = nn.Sequential(*(nn.Sequential(*(Residual() for _ in range(count))) for count in (2, 2, 3, 2)))

    def forward(self, x):
        return self.stages(self.stem(x)).mean((2, 3))


class Skips(nn.Module):
    """Several values leave `down`."""

    def __init__(self):
        super().__init__()
        self.down, self.up = (nn.ModuleList(Residual() for _ in range(3)) for _ in range(2))

    def forward(self, x, mask):
        skips = [x := block(x) for block in self.down]
        for block, skip in zip(self.up, reversed(skips), strict=True):
            x = block(x * mask + skip)
        return x, skips[0]


@pytest.fixture(scope="module")
def url_of(tmp_path_factory):
    def written(program):
        path = tmp_path_factory.mktemp("page") / "page.html"
        path.write_text(program_page(program, "net"), encoding="utf-8")
        return path.as_uri()

    return written


@pytest.fixture(scope="module")
def program():
    return rushlight.trace(Staged().eval(), torch.ones(1, 3, 223, 1001))


@pytest.fixture(scope="module")
def staged(url_of, program):
    return url_of(program)


@pytest.fixture
def page(staged):
    with opened(staged) as page:
        yield page


def collapsed(page):
    return page.locator(".card.group .title").all_inner_texts()


def search(page, text, *keys):
    page.fill("#search", text)
    for key in keys:
        page.keyboard.press(key)
    return page.inner_text("#found")


def view(page):
    scrolled = page.evaluate("Math.round(document.querySelector('#viewport').scrollTop)")
    texts = [page.inner_text(each) for each in ("#path", "#details", "#lists")]
    return page.evaluate(ZOOM), scrolled, page.evaluate("drawing.scene.height"), page.input_value("#search"), texts


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_the_whole_model_fits_and_can_be_read_at_first_and_after_fit(staged, viewport):
    with opened(staged, viewport) as page:
        assert collapsed(page) == ["0", "1", "2", "3"]
        assert page.evaluate(FITS) and page.evaluate(ZOOM) >= 0.75
        page.click("text=Expand all")
        assert not collapsed(page) and not page.evaluate(FITS)
        page.click("#zoom-fit")
        assert page.evaluate(FITS) and page.evaluate(ZOOM) >= 0.75
        assert_suits_any_screen(page)


def test_a_long_flat_function_fits_too(url_of):
    def chain(x):
        for _ in range(150):
            x = x.sin() + x
        return x

    with opened(url_of(rushlight.trace(chain, torch.ones(3)))) as page:
        assert page.evaluate(FITS) and page.evaluate(ZOOM) >= 0.75
        assert search(page, "aten.sin", "Shift+Enter") == "150 of 150"
        assert page.inner_text(".card.selected .title") == "sin"


def test_a_stage_expands_and_collapses_by_mouse_and_keyboard(page):
    page.click("[title='Expand stages.2']")
    assert page.locator("[title^='Expand stages.2.']").count() == 3
    page.keyboard.press("Enter")
    assert collapsed(page) == ["0", "1", "2", "3"]


def test_lines_join_the_right_cards_whatever_is_collapsed(url_of):
    x = torch.ones(1, 4, 5, 5)
    with opened(url_of(rushlight.trace(Skips().eval(), (x, x + 1)))) as page:
        for _ in range(12):
            drawn, true = page.evaluate(DRAWN_AND_TRUE_EDGES)
            assert {(a, b) for a, b in drawn} == {(a, b) for a, b in true if a != b}
            if collapsed(page):
                page.locator(".card.group").first.click()
        assert page.locator(".frame").count() > 3


def test_a_layer_shows_its_attributes_and_whole_shapes(page):
    page.click(".card:has-text('stem')")
    assert {"stride=(2, 2)", "groups=1"} <= {*page.locator(".card.selected span").all_inner_texts()}
    assert "groups\t1 (default)" in page.inner_text("#details")
    search(page, "batch_norm", "Enter")
    page.dblclick(".card.selected")
    page.click(".card:has-text('batch_norm') >> nth=0")
    assert "f32[1,4,111,500]" in page.inner_text("#details")
    for viewport in (LAPTOP, {"width": 820, "height": 600}, PHONE):
        page.set_viewport_size(viewport)
        assert page.evaluate(BROKEN_SHAPES) == []


def test_all_layers_is_not_faded_after_a_layer_was_open(page):
    page.dblclick(".card:has-text('stem')")
    assert page.inner_text("#path > :last-child") == "stem"
    page.click("#tabs >> text=all layers")
    assert collapsed(page) and not page.locator(".outside").count()


def test_escape_returns_to_the_graph_that_led_here(page):
    page.dblclick(".card:has-text('stem')")
    page.keyboard.press("Escape")
    assert (page.inner_text("#tabs .current"), page.inner_text(".selected .title")) == ("all layers", "Conv2d")


def test_after_the_passes_a_module_is_picked_out_until_escape(url_of, program):
    with opened(url_of(run_passes(program, OPTIMIZE))) as page:
        assert page.evaluate(FITS)
        search(page, "stages.3.1", "Enter")
        assert page.locator(".card:not(.outside)").count() == 2
        page.keyboard.press("Escape")  # out of the search
        page.keyboard.press("Escape")
        assert not page.locator(".outside").count()


def test_search_marks_its_matches_and_enter_steps_through_them(page):
    assert search(page, "stages.2 add").startswith("3 found")
    assert {*page.locator("mark").all_inner_texts()} == {"stages.2", "add"}
    assert page.get_attribute(".card.found", "title") == "Expand stages.2"
    for block in (0, 1, 2, 0):
        page.keyboard.press("Enter")
        assert page.get_attribute(".card.selected.found", "title") == f"stages.2.{block}"
        assert page.inner_text("#details h3") == "add"
    for spelling in ("aten.conv2d", "aten::conv2d", "torch.ops.aten.conv2d.default"):
        assert search(page, spelling, "Enter") == "1 of 19"
    assert search(page, "stages[2] (", "Enter") == "Nothing matches."


def test_back_and_reload_keep_the_place(page):
    first = view(page)
    search(page, "stages.3 conv2d aten", "Enter", "Enter", "Enter")
    page.click("#zoom-in")
    page.evaluate("document.querySelector('#viewport').scrollBy(0, 90)")
    second = view(page)
    assert second[1] > 0
    page.reload()
    assert view(page) == second
    page.click("#path a")
    assert view(page) != second
    page.reload()
    page.go_back()
    assert view(page) == second
    page.go_back()
    assert view(page)[:3] == first[:3]


def test_names_stay_text(url_of):
    model, name = nn.Sequential(nn.Tanh()), "<img src=x>"
    model.add_module(name, Residual())
    with opened(url_of(rushlight.trace(model.eval(), torch.ones(1, 4, 3, 3)))) as page:
        search(page, "<img add", "Enter")
        assert name in page.inner_text("#canvas") and not page.locator("img").count()
