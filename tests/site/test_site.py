"""The built book, served from a subfolder as GitHub Pages serves it, in a real browser."""

import re
import shutil
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "_build"
PAGES = re.findall(r"(?:file|root): (\S+)", (ROOT / "_toc.yml").read_text(encoding="utf-8"))
DEBRIS = re.compile(
    rf"\d+%\||\d+it/s|\w+Warning:|Traceback|/(?:tmp|home|root|Users)/|{re.escape(str(ROOT))}/"
)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site():
    assert (BUILD / "html/index.html").exists(), "Run `make book` first."
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=BUILD)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/html/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    assert program, "Install Chromium, and put it on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, site):
    """A phone's screen. A request to any other host is stopped, and counts as a fault."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.route(re.compile(f"^(?!{re.escape(site)})"), lambda route: route.abort())
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.faults = faults
    yield page
    page.close()


@cache
def anchors(path):
    return set(re.findall(r' id="([^"]+)"', path.read_text(encoding="utf-8")))


def resolves(link):
    parts = urlsplit(link)
    path = BUILD / unquote(parts.path).lstrip("/")
    return path.is_file() and (not parts.fragment or unquote(parts.fragment) in anchors(path))


@pytest.mark.parametrize("name", PAGES)
def test_page(page, site, name):
    page.goto(f"{site}{name}.html")
    page.evaluate("async () => { await window.MathJax?.startup?.promise; await document.fonts.ready }")
    assert page.faults == []

    formulas = page.locator("article .math")
    assert formulas.count() == formulas.filter(has=page.locator("mjx-container")).count()
    assert page.locator("mjx-merror").count() == 0

    links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    assert [link for link in set(links) if link.startswith(site) and not resolves(link)] == []
    if name.startswith("book/runs/"):
        assert f"{site}_sources/{name}.ipynb" in links

    images = page.eval_on_selector_all(
        "article img",
        "all => all.map(i => [i.alt, i.naturalWidth, !!i.closest('figure')?.querySelector('figcaption')])",
    )
    assert [each for each in images if " " not in each[0] or not all(each[1:])] == []

    assert page.locator(".stderr, .traceback").count() == 0
    assert DEBRIS.findall(" ".join(page.locator("article .cell_output").all_text_contents())) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "It scrolls sideways."
    if name.startswith("book/papers/"):
        assert page.locator("article .cell_input:visible").count() == 0


def test_the_address_of_the_book_leads_to_its_first_page(page, site):
    page.goto(site)
    page.wait_for_url(f"{site}book/index.html")
    assert "Does the quantum part help?" in page.locator("article h1").inner_text()


def test_search_finds_a_term(page, site):
    page.goto(f"{site}search.html?q=concurrence")
    page.locator("#search-results a[href*='graph-selection']").first.wait_for()
    assert page.faults == []


@pytest.mark.parametrize("number", ["86.54", "96.73"])
def test_search_finds_a_published_number(page, site, number):
    page.goto(f"{site}search.html?q={number}")
    page.locator("#search-results a[href*='published.html']").first.wait_for()


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("book/papers/")])
def test_every_table_and_plot_of_a_chapter_opens_its_code(page, site, name):
    page.goto(f"{site}{name}.html")
    cells = page.locator("article div.cell:has(.cell_output table, .cell_output img)")
    assert cells.count() > 0
    for cell in cells.all():
        cell.locator("details.above-input > summary").click()
        code = cell.locator(".cell_input").inner_text()
        assert all(f"def {called}(" in code for called in re.findall(r"analysis\.(\w+)\(", code))
