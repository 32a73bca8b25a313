import numpy as np
import polars as pl
import pytest

from outlane_connectors.report.page import render
from tests.support.browser import Browser
from tests.support.commands import outlane
from tests.support.hosts import disturbed, keyed, plain, traffic

FIELD = "<script>"
KEY = '"><img src=x.png onerror="console.error(1)">'
LABEL = "</title></svg><b>{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Every section, from data whose names and values are all markup."""
    folder = tmp_path_factory.mktemp("report")
    for seed, name in enumerate(["train.csv", "<i>new.csv"]):
        frame = disturbed(traffic(3000, seed, hosts=2), 2000, 2100, host="h1")
        slow = pl.int_range(pl.len()).is_between(2000, 2099) & (pl.col("host") == "h1")
        frame.with_columns(
            state=pl.when(slow).then(pl.lit(LABEL)).otherwise(pl.lit("normal")),
            host=pl.col("host").replace("h1", KEY),
        ).rename({"latency": FIELD}).write_csv(folder / name)
    model, page = folder / "model", folder / "report.html"
    options = "--key", "host", "--time", "ts", "--label", "state", "--output", model
    assert outlane("train", folder / "train.csv", *options).code == 0
    options = "--label", "state", "--report", page
    assert outlane("evaluate", model, folder / "<i>new.csv", *options).code == 0
    return page


def text(browser, selector):
    return browser.evaluate(f"document.querySelector({selector!r}).innerText")


def test_the_browser_would_notice_an_error_or_a_request(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="x.png"><svg><path d="M nan"/></svg>')
    browser.open(tmp_path / "bad.html")
    assert (tmp_path / "x.png").as_uri() in browser.requests
    assert "attribute d" in str(browser.console)


def test_the_page_has_every_section_and_no_error_or_request(browser, report):
    browser.open(report)
    assert (browser.console, browser.requests) == ([], [report.as_uri()])
    assert browser.evaluate("[...document.querySelectorAll('section')].map(s => s.id)") == [
        *("timeline", "rates", "fields", "incidents", "precision"),
        *("cost", "classes", "clusters", "worst"),
    ]


def test_names_and_values_show_as_text(browser, report):
    browser.open(report)
    assert browser.evaluate("document.querySelectorAll('script, img, h1 i').length") == 0
    assert text(browser, "h1") == "<i>new.csv"
    assert text(browser, "#fields td") == FIELD
    assert KEY in text(browser, "#incidents")
    assert LABEL in text(browser, "#cost")
    assert all(each in text(browser, "#worst") for each in (FIELD, KEY, LABEL))


def test_the_incident_is_drawn_over_its_faults(browser, report):
    browser.open(report)
    axis, *shapes = (
        browser.evaluate(f"document.querySelector('{shape}').getBoundingClientRect().toJSON()")
        for shape in ("rect.track", "rect.incident", "path.faults")
    )
    for shape in shapes:
        edges = [(shape[side] - axis["left"]) / axis["width"] for side in ("left", "right")]
        assert edges == pytest.approx([2000 / 3000, 2100 / 3000], abs=0.015)


def test_a_phone_needs_no_sideways_scrolling(browser, report):
    browser.resize(400, 800)
    browser.open(report)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 400
    browser.resize(1200, 800)


@pytest.mark.parametrize(
    ("rows", "labels", "change"),
    [
        (1, None, {}),
        (2, ["slow", None], {}),
        (300, ["normal"] * 300, {"ts": np.nan}),
        (300, ["normal", "slow"] * 150, {"ts": 5.0, "latency": np.inf}),
        (300, [None] * 300, {"queue": np.nan}),
        (300, None, {"ts": pl.col("ts") / 1e4}),
        (300, None, {"ts": pl.int_range(pl.len()) * 8e8 - 9e9}),
    ],
)
def test_unusual_runs_make_a_sound_page(browser, evaluated, tmp_path, rows, labels, change):
    run = evaluated(plain(), traffic(rows, seed=1).with_columns(**change), labels)
    page = tmp_path / "report.html"
    page.write_text(render(run, run.truth and run.truth.accuracy(), "data", []), "utf-8")
    browser.open(page)
    assert browser.console == []
    assert not {"nan", "nan%", "None"} & set(text(browser, "body").split())


def test_the_page_does_not_grow_with_the_records(evaluated):
    frame = disturbed(traffic(100_000, seed=1), 20_000, 40_000)
    run = evaluated(keyed(), frame, rows_a_batch=20_000)
    assert run.alerts > 15_000
    assert len(render(run, None, "data", [])) < 100_000
