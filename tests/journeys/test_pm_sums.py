"""On real runs, what Cohorts shows a PM adds up, and can be taken to a spreadsheet."""

import csv
import re

import pytest
from playwright.sync_api import expect

from bloatscope.cohorts.selection import read_cohorts
from bloatscope.store import Store, user
from tests.support.app import running_app
from tests.support.browser import open_tab, settle, visit
from tests.support.cohorts import load_tau2


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("sums") / "store.duckdb")
    return load_tau2(store, "gpt-4.1-airline", "gpt-4o-airline", "qwen2.5-7b-airline", "gpt-4.1-retail")


@pytest.fixture(scope="module")
def url(real):
    with running_app(real.path) as url:
        yield url


def download_rows(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=re.compile(f"^(download )?{label}$")).click()
    content = download.value.path().read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


def test_a_sentence_its_chart_and_the_table_give_the_figures_of_the_claim(page, url):
    visit(page, f"{url}/cohorts?within=model")
    summary = page.locator(".st-key-summary")
    expect(summary).to_contain_text("Costs leave out 50 runs with no price")
    expect(summary).not_to_contain_text("no two groups share")
    claim = r"carry ([\d.]+)× more tool-result tokens per call.*?typically ([\d,]+) against ([\d,]+), model held equal"
    times, failed, successful = re.search(claim, summary.inner_text()).groups()
    assert f"{int(failed.replace(',', '')) / int(successful.replace(',', '')):.1f}" == times

    page.locator(".st-key-show-tool_result_tokens").get_by_role("button").click()
    expect(page.get_by_role("heading", name="Tool-result tokens per call")).to_be_visible()
    expect(page.locator(".st-key-chart-distribution")).to_contain_text(f"median {failed}, model held equal")
    settle(page)

    open_tab(page, "All measures")
    row = page.get_by_role("row").filter(has_text="Tool-result tokens per call")
    expect(row.get_by_role("cell")).to_contain_text([failed, successful, "Differs"])
    expect(page.get_by_role("columnheader").first).to_have_text("Measure, model held equal")
    verdict = page.get_by_role("columnheader", name="Verdict").bounding_box()
    assert verdict["x"] + verdict["width"] <= page.viewport_size["width"]
    units = {row["measure"]: row["unit"] for row in download_rows(page, "This table as CSV")}
    assert units["Cost per run"] == "US dollars" and all(units.values())


def test_the_tools_come_second_and_a_bar_lists_its_own_runs(page, url, real):
    visit(page, f"{url}/cohorts?view=Tools")
    expect(page.get_by_role("tab").nth(1)).to_have_text("Tools")
    page.locator('[role="graphics-symbol"][aria-label*="book_reservation: runs that called it"]').last.click()
    expect(page).to_have_url(re.compile("mark=book_reservation"))
    settle(page)
    query = "SELECT DISTINCT run_id FROM tools WHERE tool = 'book_reservation' AND called > 0"
    callers = {row["run_id"] for row in real.rows(query)}
    expect(page.locator(".st-key-runs-tools")).to_contain_text(f"{len(callers)} runs.")
    assert {row["run_id"] for row in download_rows(page, "These runs as CSV")} == callers
    tool = next(row for row in download_rows(page, "CSV") if row["Tool"] == "book_reservation")
    assert int(tool["Runs that called it"]) == len(callers) < int(tool["Runs that offered it"])


def test_a_saved_comparison_needs_a_name_and_is_not_lost_unasked(page, url, real):
    def save_as(name):
        page.get_by_label("Save this comparison as").fill(name)
        page.get_by_role("button", name="Save", exact=True).click()
        settle(page)

    visit(page, f"{url}/cohorts?view=Scan+with+a+model")
    page.get_by_role("button", name="More").click()
    save_as(" ")
    expect(page.get_by_text("Give the comparison a name.")).to_be_visible()
    save_as("Mine")
    expect(page.get_by_text("1 saved comparison")).to_be_visible()
    page.get_by_text("Pair runs of the same task").click()
    expect(page).to_have_url(re.compile("paired=no"))
    settle(page)
    save_as("Mine")
    expect(page.get_by_text("Replace the saved comparison “Mine”?")).to_be_visible()
    assert read_cohorts(real)["Mine"].paired
    page.get_by_role("button", name="Replace it").click()
    expect(page.get_by_role("button", name="Replace it")).to_have_count(0)
    assert not read_cohorts(real)["Mine"].paired

    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Delete the saved comparison “Mine”?")).to_be_visible()
    assert read_cohorts(real)
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_text("1 saved comparison")).to_have_count(0)
    assert not read_cohorts(real)


def test_a_price_may_have_a_decimal_comma(page, url, real):
    visit(page, f"{url}/settings?model=gpt-4.1")
    page.get_by_label("Input, $ a million tokens", exact=True).fill("1,2")
    page.get_by_role("button", name="Save the figures").click()
    expect(page.get_by_text("Saved. The figures of")).to_be_visible()
    assert user.read_settings(real).prices["gpt-4.1"].input == 1.2
