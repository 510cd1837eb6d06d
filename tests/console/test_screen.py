"""The door screen as somebody who cannot see it meets it, in Chromium with iOS's rules."""

import re
from pathlib import Path

import pytest

from doorward.bus import procedures as p
from doorward.bus.changes import PersonChange
from doorward.bus.topics import DECISION, FEEDBACK, STATE
from doorward.lab.demo import CARDS
from doorward.shared.site.pauses import RESTART_AFTER_S

expect = pytest.importorskip("playwright.sync_api").expect

IOS = Path(__file__).with_name("ios.js").read_text()
WRONG_CODE = "0" * 16


@pytest.fixture
def kiosk(pair, open_page):
    def opened(door="front", camera="allow"):
        page = open_page(pair(door), viewport={"width": 320, "height": 568})
        page.add_init_script(f"{IOS}; device.camera = '{camera}'")
        page.goto("/screen")
        return page

    return opened


@pytest.fixture
def reset(simulation, manager, ask):
    """Ends a door's attempt, and clears its failures, as the end of a lock-down does."""

    def door(name):
        for order, mode in (("lock-down", "locked-down"), ("end-lock-down", "normal")):
            simulation.recorder.clear()
            manager.post(f"/doors/{order}", data={"door": name})
            simulation.recorder.first(STATE, mode=mode)

    return door


@pytest.fixture
def code(ask, site):
    """Of `a`, at the front door. Their PIN is 246813."""
    ask(p.SAVE_PEOPLE, p.SavePeople(people=(PersonChange(id="a", name="A"),)))
    ask(p.SET_PIN, p.Pin(id="a", pin="246813"))
    return ask(p.GRANT_CODE, p.CodeGrant(id="a", door="front", allow=True)).code


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def until(page, condition):
    for _ in range(1000):
        if condition(device := page.evaluate("({ ...device, answer: null })")):
            return device
        page.wait_for_timeout(20)
    raise AssertionError(device)


def hears(page, words):
    return until(page, lambda device: any(words in said for said in device["whole"]))


def type_in(page, number, identifier="a"):
    page.get_by_label("Your identifier").fill(identifier)
    page.get_by_label("Your PIN").fill(number)
    page.keyboard.press("Enter")


def buttons_are_in_view(page):
    for width, height in ((844, 390), (320, 568)):
        page.set_viewport_size({"width": width, "height": height})
        boxes = page.locator("#screen button").evaluate_all(
            "all => all.map((one) => one.getBoundingClientRect())"
        )
        assert len(boxes) == 4 and all(box["bottom"] <= height and box["right"] <= width for box in boxes)


def test_each_camera_fault_is_told_and_repeat_mends_it(simulation, site, manager, member, kiosk, reset):
    member()
    page = kiosk(camera="NotAllowedError")
    expect(page.locator("#trouble")).to_contain_text("does not allow")
    assert "Nobody can be photographed at the screen <b>Test screen" in manager.get("/").text
    assert not until(page, bool)["isAwake"]
    page.evaluate("device.isHeld = true")
    click(page, "Sound")
    expect(page.get_by_label("Vibrate")).to_be_hidden()
    assert until(page, lambda device: "does not allow" in device["saying"])["isAwake"]

    simulation.present("front", {"fingerprint": site.folder / "cast/member/fingerprint/3.png"})
    expect(page.get_by_role("heading", level=1)).to_have_text("No camera")
    expect(page.get_by_role("dialog")).to_be_hidden()
    buttons_are_in_view(page)
    page.evaluate("device.camera = 'allow'")
    click(page, "Repeat")
    expect(page.locator(".viewfinder")).to_be_visible()
    assert "photographed" not in manager.get("/").text
    buttons_are_in_view(page)
    page.evaluate("device.isHeld = false")
    device = hears(page, "No face in view")
    assert not device["cut"] and 1500 in device["tones"]
    assert [said.split()[0] for said in device["whole"][:4]] == ["The", "Look", "Keep", "No"]

    page.evaluate("device.camera = 'ask'; document.querySelector('video').srcObject.getTracks()[0].stop()")
    hears(page, "The camera has stopped")
    expect(page.locator("#direction")).to_be_empty()
    click(page, "Repeat")
    page.evaluate("device.laterMs = 4000")
    hears(page, "asking whether to allow it")
    page.evaluate("device.answer()")
    expect(page.locator(".viewfinder")).to_be_visible()
    reset("front")


def test_without_speech_all_is_announced_and_no_help_ends_with_the_visit(manager, kiosk, code):
    page = kiosk()
    click(page, "Sound")
    page.get_by_label("No help").check()
    click(page, "Done")
    page.evaluate("device.whole = []")
    click(page, "PIN or code")
    for _ in range(2):
        type_in(page, "1111")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Wrong identifier or PIN")
        expect(page.get_by_label("Your PIN")).to_be_empty()
        page.evaluate("""window.changes ??= []; if (!changes.length) new MutationObserver(([one]) =>
            changes.push(one.target.textContent)).observe(keypad.querySelector("[role=alert]"), { childList: true })""")
    assert "Wrong" in page.evaluate("changes")[-1]
    click(page, "Cancel")
    click(page, "Start")
    expect(page.get_by_role("status")).to_contain_text("forearm's length")
    click(page, "Repeat")
    expect(page.locator("#again")).to_contain_text("forearm's length")
    assert not until(page, bool)["whole"]
    manager.post("/doors/lock-down", data={"door": "front"})
    expect(page.get_by_role("heading", level=1)).to_have_text("Locked down")
    manager.post("/doors/end-lock-down", data={"door": "front"})
    hears(page, "The door is ready again")


def test_a_lock_down_a_phone_and_unpairing_are_each_said(manager, kiosk, pair):
    page = kiosk()
    page.get_by_role("heading").click()
    pair("front", personal=True).post("/screen/start")
    hears(page, "In use")
    page.evaluate("device.isHeld = true")
    manager.post("/doors/lock-down", data={"door": "front"})
    until(page, lambda device: "Locked down" in device["saying"])
    page.evaluate("device.isHeld = false")
    manager.post("/doors/end-lock-down", data={"door": "front"})
    hears(page, "ready again")
    for screen in re.findall(r'value="(\w+)" aria-label="Unpair', manager.get("/screens").text):
        manager.post("/screens/unpair", data={"id": screen})
    assert "lost its connection" not in str(hears(page, "no longer paired"))
    click(page, "Pair again")
    expect(page.get_by_role("alert")).to_contain_text("no longer paired")


def test_five_wrong_codes_tell_the_true_wait_and_a_manager_lifts_the_block(
    simulation, manager, tab, pair, code, reset, ask
):
    screen = pair("front")

    def send(number):
        simulation.recorder.clear()
        assert screen.post("/screen/keypad", data={"id": "a", "number": number}).status_code == 204
        return simulation.recorder.first(DECISION)

    assert [send(WRONG_CODE).wait_s > 290 for _ in range(5)] == [False] * 4 + [True]
    simulation.recorder.first(STATE, slowed=True)
    paused = screen.post("/screen/keypad", data={"id": "a", "number": code})
    assert paused.status_code == 409 and "Wait 30 seconds" in paused.text and "in 5 minutes" in paused.text
    reset("front")
    assert send(code).outcome == "reject"
    assert "their codes are blocked for 5 minutes" in manager.get("/person?id=a").text
    tab("/person?id=a", "/person/unblock")()
    assert send(code).outcome == "accept"
    lifted = ask(p.SEARCH_AUDIT, p.AuditQuery(kind="block-lifted")).rows[0]
    assert (lifted.person, lifted.operator, lifted.reason) == ("a", "admin", "codes")


def test_a_strangers_phone_locks_nobody_out_and_learns_of_nobody(manager, pair, code, reset, ask):
    def send(screen, pin, identifier="a"):
        return screen.post("/screen/keypad", data={"id": identifier, "number": pin})

    own, fixed = pair("front", personal=True), pair("store")
    assert send(own, "246813").status_code == 204
    reset("front")
    told = {}
    for identifier in ("a", "nobody"):
        other = pair("front", personal=True)
        told[identifier] = [send(other, pin, identifier).text for pin in ["1111"] * 5 + ["246813"]]
    assert (
        told["a"] == told["nobody"] and ["5 minutes" in one for one in told["a"]] == [False] * 2 + [True] * 4
    )
    assert send(own, "246813").status_code == 204 and not ask(p.GET_PERSON, p.RecordId(id="a")).blocks
    reset("front")

    assert ["5 minutes" in send(fixed, "1111").text for _ in range(6)] == [False] * 4 + [True] * 2
    ask(p.SET_PIN, p.Pin(id="a", pin="135791"))
    assert send(fixed, "135791").status_code == 204
    reset("store")


def test_a_phone_that_keeps_failing_pauses_only_phones(simulation, manager, pair, reset):
    phone = pair("gate", personal=True)
    for identifier in ("x", "y", "z"):
        simulation.recorder.clear()
        assert phone.post("/screen/keypad", data={"id": identifier, "number": "111111"}).status_code == 204
        simulation.recorder.first(STATE, attempt=None, slowed_for_phones=identifier == "z")
    paused = phone.post("/screen/start")
    assert "pauses for them. Wait 30 seconds" in paused.text and "Phones slowed" in manager.get("/").text
    assert pair("gate").post("/screen/start").status_code == 204
    reset("gate")


def test_a_lifted_block_and_an_ended_pause_leave_the_open_keypad(simulation, kiosk, pair, code, reset, ask):
    reset("front")
    screen = pair("front")
    for _ in range(5):
        simulation.recorder.clear()
        screen.post("/screen/keypad", data={"id": "a", "number": WRONG_CODE})
        simulation.recorder.first(DECISION)
    page = kiosk()
    click(page, "PIN or code")
    type_in(page, code)
    alert = page.get_by_role("dialog").get_by_role("alert")
    expect(alert).to_contain_text("the door pauses")
    assert "5 minutes" in screen.post("/screen/start").text
    ask(p.LIFT_BLOCKS, p.RecordId(id="a"))
    until(page, lambda _: "5 minutes" not in screen.post("/screen/start").text)
    assert "the door pauses" in screen.post("/screen/start").text
    simulation.recorder.clear()
    reset("front")
    expect(page.locator("#keypad [role=alert]")).to_be_empty()


def test_cancel_withdraws_a_code_that_waits(simulation, site, member, kiosk, code, reset):
    member()
    page = kiosk(camera="NotAllowedError")
    click(page, "Start")
    simulation.present("front", {"fingerprint": site.folder / "cast/member/fingerprint/3.png"})
    simulation.recorder.first(FEEDBACK)
    click(page, "PIN or code")
    type_in(page, code)
    hears(page, "One moment")
    click(page, "Cancel")
    assert not simulation.recorder.until(lambda: simulation.recorder.heard(DECISION), RESTART_AFTER_S + 1)
    simulation.present("front", {})
    reset("front")


def test_the_fixed_screen_displaces_a_phone(simulation, pair, reset):
    phone, fixed = pair("gate", personal=True), pair("gate")
    phone.post("/screen/start")
    assert "Press Start to go first" in fixed.get("/screen").text
    assert fixed.post("/screen/start").status_code == 204
    assert "In use" in phone.post("/screen/start").text
    reset("gate")


def test_a_pin_that_claimed_an_attempt_must_still_stand(simulation, site, member, pair, ask):
    member()
    ask(p.SET_PIN, p.Pin(id="member", pin="246813"))
    assert pair("store").post("/screen/keypad", data={"id": "member", "number": "246813"}).status_code == 204
    ask(p.SET_PIN, p.Pin(id="member", pin=None))
    simulation.present(
        "store", {m: site.folder / "cast/member" / m / "3.png" for m in ("face", "fingerprint")}
    )
    decision = simulation.recorder.first(DECISION)
    simulation.present("store", {})
    assert (decision.cause, decision.person) == ("not-allowed", "member") and "PIN" in decision.reason


def test_a_pin_that_is_changed_before_the_card_comes_opens_nothing(simulation, manager, pair, ask, reset):
    manager.post("/people/new", data={"id": "a", "name": "A", "groups": "everyone", "card": CARDS["member"]})
    ask(p.SET_PIN, p.Pin(id="a", pin="246813"))
    pair("gate").post("/screen/keypad", data={"id": "a", "number": "246813"})
    ask(p.SET_PIN, p.Pin(id="a", pin="135791"))
    simulation.present_card("gate", CARDS["member"])
    decision = simulation.recorder.first(DECISION)
    assert (decision.cause, decision.person) == ("not-allowed", "a") and "PIN was changed" in decision.reason
    reset("gate")


def test_a_code_straight_after_start_is_taken(kiosk, code):
    page = kiosk()
    click(page, "Start")
    click(page, "PIN or code")
    type_in(page, code)
    hears(page, "Come in")
    expect(page.get_by_role("dialog")).to_be_hidden()
