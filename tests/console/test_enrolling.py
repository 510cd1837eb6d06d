"""Enrolling in Chromium, from files and from a camera that plays a file."""

import re

import cv2
import numpy as np
import PIL.Image
import pytest

from doorward.bus import procedures as p
from doorward.bus.changes import PersonChange
from doorward.lab import demo
from doorward.services.console.guard import UPLOAD_BYTES

expect = pytest.importorskip("playwright.sync_api").expect

IS_DRAWN = "(canvas) => canvas.width <= 96 && canvas.getContext('2d').getImageData(9, 9, 1, 1).data[3] > 0"


def cast(site, role, modality, *impressions):
    return [site.folder / "cast" / role / modality / f"{number}.png" for number in impressions]


@pytest.fixture
def page(manager, open_page, tab, ask):
    ask(p.SAVE_PEOPLE, p.SavePeople(people=(PersonChange(id="new", name="New"),)))
    page = open_page(manager)
    page.goto(tab("/enrol?id=new", "/enrol")(agreed="on").headers["location"])
    return page


def enrolled(ask):
    return {m: held.samples for m, held in ask(p.GET_PERSON, p.RecordId(id="new")).enrolled.items()}


def test_each_file_is_listed_with_its_verdict_and_none_costs_the_next(page, site, member, tmp_path, findings):
    member()
    (huge := tmp_path / "huge.png").write_bytes(bytes(UPLOAD_BYTES + 1))
    portrait, theirs = cast(site, "stranger", "face", 2), cast(site, "member", "fingerprint", 3)
    fingers = page.get_by_role("region", name="Fingerprint")
    fingers.get_by_label("Files").set_input_files([huge, *portrait, *theirs])
    expect(fingers.get_by_role("status")).to_contain_text(
        "already enrolled for member (Simulated member). Remove"
    )
    rows = fingers.locator(".taken li")
    expect(rows).to_contain_text(["3.png Already enrolled", "huge.png Not usable", "2.png Not usable"])
    expect(rows.nth(1)).to_contain_text("larger than 30 MB")
    expect(rows.nth(2)).to_contain_text("choose a clear scan of one whole fingerprint")
    assert [row.locator("canvas").evaluate(IS_DRAWN) for row in rows.all()] == [True, False, True]
    assert findings(page) == []

    fingers.get_by_role("button", name="Remove 1. 3.png").click()
    expect(rows).to_have_count(2)
    fingers.get_by_role("button", name="Remove 1. huge.png").click()
    expect(rows).to_have_text([re.compile("2.png")])


def test_the_uploader_is_told_how_a_doubtful_file_was_read(page, site, tmp_path):
    [path] = cast(site, "stranger", "fingerprint", 0)
    PIL.Image.open(path).save(stamped := tmp_path / "stamped.png", dpi=(300, 300))
    fingers = page.get_by_role("region", name="Fingerprint")
    fingers.get_by_label("Files").set_input_files(stamped)
    for place in fingers.get_by_role("status"), fingers.locator(".taken li"):
        expect(place).to_contain_text("tagged 300 dpi is read at 500 dpi")


def test_finish_waits_for_every_panels_files_and_stops_at_a_refusal(page, site, ask):
    held = []
    page.route("**/enrol/file?*", lambda route: held.append(route))
    faces, fingers = (page.get_by_role("region", name=name) for name in ("Face", "Fingerprint"))

    def finish_while_checking(files):
        page.get_by_role("button", name="Finish enrolling").click()
        expect(page.locator("#finishing")).to_contain_text("when the files have been checked")
        for _ in range(files):
            while not held:
                page.wait_for_timeout(10)
            held.pop().continue_()

    faces.get_by_label("Files").set_input_files(__file__)
    finish_while_checking(1)
    expect(page.locator("#finishing")).to_contain_text("Not finished: test_enrolling.py could not be used")

    faces.get_by_label("Files").set_input_files(cast(site, "member", "face", 0))
    fingers.get_by_label("Files").set_input_files(cast(site, "member", "fingerprint", 0))
    finish_while_checking(2)
    expect(page.get_by_role("heading", name="They can use front, store", exact=True)).to_be_visible()
    assert enrolled(ask) == {"face": 1, "fingerprint": 1}


def test_finish_never_overtakes_a_removal(page, site, ask):
    held, fingers = [], page.get_by_role("region", name="Fingerprint")
    fingers.get_by_label("Files").set_input_files(cast(site, "member", "fingerprint", 0, 1))
    expect(fingers.get_by_role("status")).to_contain_text("2 good samples")
    page.route("**/enrol/clear?*", lambda route: held.append(route))
    fingers.get_by_role("button", name="Remove 1. 0.png").click()
    page.get_by_role("button", name="Finish enrolling").click()
    expect(page.locator("#finishing")).to_contain_text("It finishes when")
    held.pop().continue_()
    expect(page.get_by_text("They cannot use any door yet")).to_be_visible()
    assert enrolled(ask) == {"fingerprint": 1}


def test_a_face_from_the_camera_alone_opens_no_door_and_the_page_says_so(page, film, ask):
    still, noise = demo.sample_of("member", "face", 3).pixels, np.random.default_rng(0)
    film([cv2.add(still, noise.integers(0, 4, still.shape, np.uint8)) for _ in range(60)])
    faces = page.get_by_role("region", name="Face")
    faces.get_by_role("button", name="This device's camera").click()
    expect(faces.locator(".taken li").first).to_contain_text("This device's camera Good")
    faces.get_by_role("button", name="Stop").click()
    expect(faces.get_by_role("status")).to_contain_text("good sample")
    assert faces.locator("video").evaluate("(video) => video.srcObject") is None
    assert faces.locator(".taken canvas").first.evaluate(IS_DRAWN)
    page.get_by_role("button", name="Finish enrolling").click()
    expect(page.get_by_text("They cannot use any door yet")).to_be_visible()
    expect(page.locator(".rows small")).to_have_text(["Lacks fingerprint."] * 2 + ["Lacks card and PIN."])
    assert list(enrolled(ask)) == ["face"]
