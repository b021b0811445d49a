import base64
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import pymc_relevance as pmr


@pytest.fixture(scope="module")
def page(quick_fit, awkward, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    quick_fit(awkward).report(path)
    return path


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
@pytest.mark.parametrize("width", [1100, 360])
def test_a_browser_opens_it_offline_without_complaint(page, width):
    events = []
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: events.append(what))
        tab.on(
            "request", lambda request: request.url.startswith("data:") or events.append(request.url)
        )
        tab.goto(page.as_uri())
        assert events == [page.as_uri()]
        assert tab.title() == "What drives <b>y</b> in $?"
        assert "<script>alert(1)</script>" in tab.inner_text("table >> nth=0")
        assert tab.locator("script, b").count() == 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.pdf().startswith(b"%PDF")


def test_names_are_plain_text_in_the_pictures(page):
    pictures = re.findall(r"svg\+xml;base64,([^\"]+)", page.read_text("utf-8"))
    nodes = [
        node for svg in pictures for node in ElementTree.fromstring(base64.b64decode(svg)).iter()
    ]
    assert {"$x_1$", "=SUM(A1)", "a & b"} <= {node.text for node in nodes}
    assert not [node for node in nodes if node.tag.endswith("script")]


def test_the_first_screen_gives_the_answer_and_the_verdict(page, small_fit, tmp_path):
    assert "Do not rely on this fit" in page.read_text("utf-8").split("<main>")[0]
    small_fit.report(tmp_path / "small.html")
    text = (tmp_path / "small.html").read_text("utf-8")
    first_screen = text.split("<main>")[0]
    assert "Do not rely" not in first_screen
    assert "These data cannot tell whether" in first_screen  # of forty rows
    assert f"accounts for {small_fit.relevance().loc['a', 'mean']:.0%}" in first_screen
    assert text.count("not cause") == 1
    assert not plt.get_fignums()


def test_its_code_reproduces_the_fit(fit, small, tmp_path):
    fitted = fit(
        small, model=pmr.SparseAnova(1, decay=pmr.Gamma(5, 1)), inputs=["a", "c"], random_seed=None
    )
    fitted.report(tmp_path / "page.html")
    code = re.search(
        r"<pre>(import.*)\nfit.report", (tmp_path / "page.html").read_text("utf-8"), re.S
    )
    exec(unescape(code[1]), names := {"data": small})
    assert names["fit"].relevance().equals(fitted.relevance())


@pytest.mark.parametrize(
    ("name", "method", "target"),
    [
        ("SparseAnova", "variational", lambda y: y > 3.5),
        ("SparseAnova", "gibbs", lambda y: np.random.default_rng(3).poisson(0.5, len(y))),
        ("ArdNetwork", "laplace", np.exp),
        ("ArdGaussianProcess", "nuts", np.positive),
        ("ArdGaussianProcess", "advi", np.positive),
        ("SupportVectorRegression", "laplace", np.positive),
        (
            "RelevanceVectorMachine",
            "laplace",
            lambda y: np.random.default_rng(3).normal(size=len(y)),
        ),
        ("BasisSearch", "laplace", np.positive),
        ("Supanova", "laplace", np.positive),
    ],
)
def test_every_model_has_a_report(quick_fit, small, tmp_path, name, method, target):
    quick_fit(small.assign(y=target(small.y)), name, method).report(tmp_path / "page.html")
    text = re.sub(r'src="[^"]+"', "", (tmp_path / "page.html").read_text("utf-8"))
    assert f"{name}, fitted by {method}" in text
    assert not re.search(r"\bnan\b", text)
