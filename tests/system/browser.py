from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import require

NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]


@contextmanager
def offline_page(url, **options):
    """A page that can reach nothing but `url`, and must not try to."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require("chromium"), args=NO_BACKGROUND_TRAFFIC
        )
        page, foreign = browser.new_page(viewport={"width": 1280, "height": 900}, **options), []
        page.route(
            lambda address: not address.startswith(url),
            lambda route: (foreign.append(route.request.url), route.abort()),
        )
        yield page
        browser.close()
    assert foreign == []
