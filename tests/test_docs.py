"""The manual's links lead somewhere, and its reference and its example of a member hold."""

import re

import numpy as np
import pytest

from app import errors
from app.settings import Settings
from ptarl_core import PTaRLRegressor, load_model
from ptarl_core.model import ensemble
from ptarl_core.training import run
from tests.system.test_packaging import ROOT, code_blocks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert not [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme]


def test_every_setting_and_error_code_is_named():
    named = {name for page in PAGES[2:] for name in re.findall(r"`(\w+)`", page.read_text())}
    assert {f"PTARL_{name.upper()}" for name in Settings.model_fields} <= named
    assert {error.code for error in errors.ServiceError.__subclasses__()} <= named


def test_the_example_of_a_member_is_weighed_stored_and_served(monkeypatch, tmp_path):
    names, members_of = dict(vars(ensemble)), run.members_of
    exec("\n".join(code_blocks(ROOT / "docs/development.md", "python")), names)
    ridge = names["Ridge"]
    monkeypatch.setattr(
        run, "members_of", lambda data: [ridge()] * ridge.suits(data) + members_of(data)
    )
    monkeypatch.setitem(ensemble.EMITTERS, "ridge", names["_emit_ridge"])
    x = np.random.default_rng(0).uniform(size=(200, 3))
    y = x @ [3, -2, 1]
    params = {"n_folds": 2, "trees": False, "scaling": "standard"}
    model = PTaRLRegressor(max_epochs=1, params=params, progress=False).fit(x, y)
    assert model.model_.card.blend["ridge"] > 0.5
    model.save(tmp_path / "model.ptarl")
    assert load_model(tmp_path / "model.ptarl").score(x, y) > 0.95
