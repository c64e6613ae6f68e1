"""Ways to use the console as a person does. PTARL_TEST_SCREENSHOTS may name a folder."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from tests.system.browser import offline_page
from tests.toys import toy_csv

MARKUP = "<b>it's</b><img src=x>"
LINK = "<a href='/x'>yes</a>"
PATIENCE_MS = 60_000
WIDTHS = {"phone": 390, "desk": 1280}

_IS_DRAWN = """() => !document.querySelector(".loading")
    && [...document.querySelectorAll(".chart")].every((chart) => !chart.checkVisibility()
        || chart.querySelector("svg")?.clientWidth === chart.clientWidth)"""
# Only a grid of a user's own rows may scroll sideways, inside its box.
_TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll(
        ".card, .tile, dialog, .scroll:not(:has(.grid))")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1)
    .map((box) => box.ariaLabel ?? box.tagName)"""
_UNNAMED = """() => [...document.querySelectorAll("input, select, textarea, button, a")]
    .filter((own) => own.checkVisibility() && !own.ariaLabel && !own.labels?.length)
    .filter((own) => !own.matches("button, a") || !own.textContent).map((own) => own.outerHTML)"""
_TRANSFER = """([content, names]) => {
    const transfer = new DataTransfer();
    for (const name of names) transfer.items.add(new File([content], name));
    return transfer;
}"""


def marked_csv(task: str, n_rows: int = 300, seed: int = 0) -> str:
    """A toy table with markup for a column's name and for a class."""
    table = toy_csv(task, n_rows, seed)
    return table.replace("id,a,", f"id,{MARKUP},").replace(",yes", f",{LINK}")


@contextmanager
def console_page(url: str, **options: object) -> Iterator[Page]:
    """No script on it may fail, or go against the content security policy."""
    expect.set_options(timeout=PATIENCE_MS)
    with offline_page(url, **options) as page:
        faults: list[object] = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.goto(url)
        yield page
        assert faults == []


def visit(page: Page, route: str) -> None:
    page.goto(f"{page.url.partition('#')[0]}#/{route}")


def press(within: Page | Locator, name: str, role: str = "button") -> None:
    """By the keyboard."""
    within.get_by_role(role, name=name, exact=True).first.press("Enter")


def part(page: Page, name: str) -> Locator:
    return page.get_by_role("region", name=name, exact=True)


def control(within: Page | Locator, label: str) -> Locator:
    controls = within.locator("input, select, textarea").filter(visible=True)
    return within.get_by_label(label, exact=True).and_(controls)


def figure(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("group", name=name, exact=True).locator(".figure")


def rows_of(page: Page, table: str) -> Locator:
    return page.get_by_role("group", name=f"Table of {table}", exact=True).locator("tbody tr")


def drop(within: Locator, content: str, *names: str) -> None:
    transfer = within.page.evaluate_handle(_TRANSFER, [content, list(names or ["rows.csv"])])
    within.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})


def choose(page: Page | Locator, choices: dict[str, str]) -> None:
    for label, option in choices.items():
        control(page, label).select_option(label=option)


def run_job(api, page: Page, button: str = "Train") -> dict:
    """Presses a button that submits a job, and runs the job."""
    press(page, button)
    page.wait_for_url(re.compile("#/jobs/"))
    return api.finish({"id": page.url.rpartition("/")[2]})


def download(page: Page, button: str) -> tuple[str, Path]:
    with page.expect_download() as saved:
        press(page, button)
    return saved.value.suggested_filename, saved.value.path()


def download_rows(page: Page, button: str) -> tuple[str, list[dict[str, str]]]:
    name, path = download(page, button)
    return name, list(csv.DictReader(path.read_text().splitlines()))


def look(page: Page, name: str) -> None:
    """It fits a phone, its controls have names, and no user's text has become an element."""
    for device, width in WIDTHS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function(_IS_DRAWN)
        if folder := os.environ.get("PTARL_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{device}.png", full_page=True)
        assert page.evaluate(_TOO_WIDE) == [], device
    assert page.evaluate(_UNNAMED) == []
    assert page.locator(":is(main, dialog) :is(img, b, i, svg a)").count() == 0
