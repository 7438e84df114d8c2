"""Reports in a real browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import fieldwave
from tests.support.field import strict_json
from tests.support.logs import analyze, log

HOSTILE = '<b>&"x'
QUIET = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


def opened(browser, path):
    """The page's text, after checking that it loads nothing, runs nothing and fits the window."""
    page, events = browser.new_page(viewport={"width": 900, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    assert events == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 900
    assert page.locator("script, svg b, td b, .answer b").count() == 0
    assert page.pdf().startswith(b"%PDF")
    return page


@pytest.mark.slow
@pytest.mark.parametrize("arms", [2, 32])
def test_a_report_keeps_arm_names_as_text(browser, tmp_path, arms):
    names = ["$x^$ _\\", HOSTILE, *(f"arm {number}" for number in range(arms - 2))]
    frame = log(0, 100 * arms, np.full((4, arms), 1 / arms), [0.2, 0.5, *[0.3] * (arms - 2)], arms=names)
    page = opened(browser, analyze(frame, propensity="p", reference=names[0]).save(tmp_path))
    assert page.locator(".answer p").first.inner_text().count(f"“{HOSTILE}”") == 2
    assert page.locator("svg").count() == 4
    assert all(
        HOSTILE in figure.text_content() and figure.bounding_box()["height"] > 100
        for figure in page.locator("svg").all()
    )
    assert "nan" not in page.inner_text("main").lower().split()
    assert HOSTILE in set(pd.read_csv(tmp_path / "contrasts.csv")["arm"])
    assert r'$<$b$>$\&"x' in (tmp_path / "tables" / "contrasts.tex").read_text()
    assert r'\<b\>\&"x' in (tmp_path / "tables" / "contrasts.md").read_text()
    assert strict_json((tmp_path / "report.json").read_text())["winner"]["arm"] == HOSTILE


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_a_live_study_whose_outcome_never_varies_still_gets_its_report(browser, field, kind):
    study = field(waves={"count": 2, "size": 30}, outcome={"type": kind})
    study.complete((0, 0, 0))
    assert "The outcome never varies" in opened(browser, study.root / "reports" / "report.html").inner_text("main")


@pytest.mark.slow
def test_audit_and_plan_reports(browser, field, tmp_path):
    frame = log(arms=["a", "b", HOSTILE]).assign(p=1 / 3)
    page = opened(browser, fieldwave.audit_log(frame, arm="arm", wave="wave", propensity="p").save(tmp_path))
    assert page.inner_text(".answer").startswith("Failed")
    assert HOSTILE in page.inner_text("main")
    page = opened(
        browser, fieldwave.plan(field(name=HOSTILE).root, truth=[0.2, 0.3, 0.4], replicates=50).save(tmp_path)
    )
    assert (page.inner_text("h1"), page.locator("svg").count()) == (f"Plan for {HOSTILE}", 3)


def test_results_display_in_notebooks(field):
    assert "did best" in analyze(log())._repr_html_()
    assert "<table" in fieldwave.status(field().root)._repr_html_()
