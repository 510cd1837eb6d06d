"""Every page, in Chromium, against axe-core and at a phone's width."""

import re

import pytest

Axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe

LONG_NAME = "Simulated " + "member" * 12
PHONE = {"width": 320, "height": 640}


def findings(page):
    found = [f"{v['id']}: {v['nodes'][0]['html']}" for v in Axe().run(page).response["violations"]]
    page.set_viewport_size(PHONE)
    if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
        found.append("scrolls sideways on a phone")
    page.set_viewport_size({"width": 1280, "height": 800})
    return [f"{page.url}: {one}" for one in found]


def test_the_first_page_has_no_finding(open_page):
    page = open_page()
    page.goto("/setup")
    assert findings(page) == []


def test_no_other_page_has_a_finding(manager, member, pair, open_page):
    member("m", LONG_NAME)
    manager.post("/doors/open", data={"door": "store"})
    samples = manager.post("/enrol", data={"id": "m", "agreed": "on"}).headers["location"]
    plan = manager.post("/people/import", files={"file": b"id,name\nm,Renamed\nn,New"}).headers["location"]
    page, screen = open_page(manager), open_page(pair("front"))
    found = []
    for path in (
        *("/", "/people", "/people/new", "/person?id=m", "/person/erase?id=m", plan),
        *("/enrol?id=m", samples, "/enrol/test?id=m", "/groups", "/group", "/screens", "/audit", "/demo"),
        *("/password", "/login", "/pair", "/person?id=nobody"),
    ):
        page.goto(path)
        assert page.url.endswith(path)
        assert bool(re.match("That did not work", page.title())) == path.endswith("nobody")
        found += findings(page)
    screen.goto("/screen")
    found += findings(screen)
    for dialog in ("PIN or code", "How it works", "Sound"):
        screen.get_by_role("button", name=dialog).click()
        found += findings(screen)
        screen.keyboard.press("Escape")
    assert found == []
