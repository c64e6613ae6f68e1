"""The console's main path in Firefox, by WebDriver: Playwright drives only its own build of it."""

import base64
import os
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.app.in_process import serving
from tests.servers import accepts, free_port, require, wait_for
from tests.system.console import LINK, MARKUP, marked_csv
from tests.system.processes import Process

OFFLINE = {
    "network.dns.disabled": True,  # the service has a plain address
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}
END = "\ue010"
_FIND = """const [selector, text] = arguments;
    return [...document.querySelectorAll(selector)].find((element) =>
        (element.matches("[type=file], option") ? element.parentNode : element).checkVisibility()
        && element.textContent.includes(text))"""
_HEAR_FAULTS = """window.faults = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(type, (x) => faults.push(`${type}: ${x.message ?? x.reason}`))"""


class Firefox(httpx.Client):
    def do(self, path, **body):
        reply = self.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def run(self, script, *arguments):
        return self.do("execute/sync", script=script, args=arguments)

    def see(self, selector, text=""):
        """Waits for such an element, and gives its path."""
        wait_for(lambda: self.run(_FIND, selector, text), f"{selector} with {text!r}")
        (element,) = self.run(_FIND, selector, text).values()
        return f"element/{element}"

    def press(self, text):
        self.do(f"{self.see('main button, nav a, main a, main option', text)}/click")

    def type(self, selector, text):
        self.do(f"{self.see(selector)}/value", text=str(text))

    def fill(self, label, text):
        self.do(f"{self.see(selector := f'[aria-label={label!r}]')}/clear")
        self.type(selector, text)

    def look(self, name):
        wait_for(lambda: not self.run(_FIND, ".loading, .chart:not(:has(svg))", ""), "the page")
        if folder := os.environ.get("PTARL_TEST_SCREENSHOTS"):
            image = base64.b64decode(self.get("moz/screenshot/full").json()["value"])
            (Path(folder) / f"firefox-{name}.png").write_bytes(image)
        assert self.run("return document.documentElement.scrollWidth <= innerWidth")
        assert self.run("return faults") == []


@contextmanager
def firefox(url, folder):
    port, binary = free_port(), require("firefox-esr")
    command = [require("geckodriver"), f"--port={port}", f"--websocket-port={free_port()}"]
    arguments = ["-headless", "--width=1280", "--height=900"]
    options = {"binary": binary, "args": arguments, "prefs": OFFLINE}
    with (
        Process(command, folder, dict(os.environ)),
        Firefox(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as browser,
    ):
        wait_for(lambda: accepts(port), "geckodriver")
        wanted = {"alwaysMatch": {"moz:firefoxOptions": options}}
        session = (
            f"{browser.base_url}/session/{browser.do('session', capabilities=wanted)['sessionId']}"
        )
        browser.base_url = session
        try:
            browser.do("url", url=url)
            browser.run(_HEAR_FAULTS)
            yield browser
        finally:
            browser.delete(session)


def test_from_a_file_to_a_monitored_model(tmp_path):
    (file := tmp_path / "shop.csv").write_text(marked_csv("binary"))
    with serving(tmp_path) as api, firefox(str(api.base_url), tmp_path) as page:
        page.type("[type=file]", file)
        page.press("Linear model")
        page.fill("Model name", "shop")
        page.fill("Time limit, seconds", "20 sec")
        page.press("Train")
        page.see("[role=alert]", "“20 sec” is not a plain number")
        page.look("dataset")
        page.fill("Time limit, seconds", "200")
        page.press("Train")
        page.see("h1", "Train Linear model for y")
        api.finish(api.items("/v1/jobs")[0])
        page.press("Open the model")
        page.see(".chart", MARKUP)

        page.press("Scores")
        page.type("[type=range]", END)
        page.see("section.verdict", "of 1.")
        page.look("scores")
        page.press("Back to the model's")
        page.press("Try a row")
        page.see("output")
        page.do(f"{page.see('.narrow input')}/clear")
        page.type(".narrow input", "4")
        page.see(".chart", f"{MARKUP} = 4")
        page.see("output", LINK)
        page.look("try")

        page.press("Versions")
        page.press("Promote")
        page.see("h3", "shop@production")
        page.press("Its monitor")
        page.press("Turn it on")
        page.see(".empty", "Version 1 has no rows yet")
        page.press("Files")
        page.type("[type=file]", file)
        page.press("Predict")
        page.see("section", "The first rows of shop.csv")
        page.run("location.hash = '#/monitors/shop/answers'")
        page.see("h2", "Send true answers")
        page.type("[type=file]", file)
        page.press("Send the answers")
        page.see(".good", "Of 300 answers, 300 matched a row.")
        page.press("Health")
        page.see(".good", "Healthy.")
        page.look("monitor")
