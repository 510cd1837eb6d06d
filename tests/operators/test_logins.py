"""Signing in, and what ends a sign-in."""

import errno
import json
import re
import time

import pyotp
import pytest
from fastapi import Request
from fastapi.responses import StreamingResponse

from doorward.bus.errors import Forbidden, Problem
from doorward.bus.permissions import May, Operator, OperatorRole
from doorward.bus.reports import Alarm
from doorward.services.console import passwords, state
from doorward.services.console.logins import Logins
from doorward.services.console.routes import Routes, needs
from doorward.services.console.second_factor import step_of
from doorward.services.console.setup import reset_password, setup_token
from doorward.services.console.tokens import bearer

PASSWORD = "a password for tests"
NEW = {"password": "another long password", "again": "another long password"}


def is_signed_in(browser):
    return browser.get("/events").status_code == 200


@pytest.fixture
def clock(monkeypatch):
    """`clock.append(seconds)` moves the wall clock on. It otherwise stands still."""
    moves = [time.time()]
    monkeypatch.setattr(time, "time", lambda: sum(moves))
    return moves


def test_the_one_password_of_format_1_is_the_first_administrator_s(site, served):
    file = state.StateFile(site)
    screen = {"id": "0" * 32, "door": "front", "label": "Hall", "personal": False, "mode": "both"}
    old = {"password_hash": passwords.hash_password(PASSWORD), "setup_token": None, "screens": {"d": screen}}
    file.path.write_text(json.dumps({"format": 1} | old))
    assert setup_token(site) is None
    browser = served.browser()
    assert browser.post("/login", data={"password": PASSWORD}).status_code == 303
    assert browser.get("/operators").status_code == 200 and is_signed_in(served.signed_in(" Admin"))
    saved = json.loads(file.path.read_text())
    assert (saved["format"], list(saved["logins"]), saved["screens"]) == (
        2,
        ["admin"],
        {"d": screen | {"owner": None}},
    )


def test_a_sign_in_outlives_a_restart_but_not_a_sign_out_or_twelve_hours(served, logins, clock):
    staying, leaving = served.signed_in("guard"), served.signed_in("guard")
    leaving.post("/logout")
    served.restart()
    assert is_signed_in(staying) and not is_signed_in(leaving)
    clock.append(12 * 3600)
    assert not is_signed_in(staying)


def test_each_change_to_a_login_ends_its_sign_ins_for_good_and_has_a_row(served, logins, rows):
    manager = served.signed_in("administrator")
    changes = [("role", {"role": "auditor"}), ("role", {"role": "guard"}), ("password", NEW)]
    ended = []
    for what, form in changes:
        ended.append(served.signed_in("guard"))
        assert manager.post(f"/operator/{what}", data={"name": "guard"} | form).status_code == 303
        assert not any(map(is_signed_in, ended))
    ended.append(served.signed_in("guard", password=NEW["password"]))
    manager.post("/operator/remove", data={"name": "guard"})
    manager.post("/operators", data={"name": "guard", "role": "guard"} | NEW)
    assert not any(map(is_signed_in, ended)) and is_signed_in(manager)
    first = rows("operator-changed")[0]
    assert (first.operator, first.reason, first.changes[0].after) == ("administrator", "guard", "auditor")
    assert [row.operator for row in rows("operator-removed")] == ["administrator"]


def test_any_open_stream_is_cut_when_its_operator_is_removed(served, logins):
    sent = []

    @served.app.get("/stream")
    @needs(May.WATCH)
    async def stream(request: Request):
        async def lines():
            for line in ("before", "after", "later"):
                yield line
                sent.append(line)
                logins.remove("guard")

        return StreamingResponse(lines())

    served.console.routes = Routes(served.app.routes)
    assert "after" not in served.signed_in("guard").get("/stream").text
    assert sent == ["before"]


def test_a_request_whose_body_comes_after_its_sender_s_removal_does_nothing(served, logins, tokens):
    def slowly(body, meanwhile):
        meanwhile()  # The test client asks for the body only when the application does.
        yield body.encode()

    logins.set_role("auditor", OperatorRole.ADMINISTRATOR)
    form = slowly("name=kept&role=administrator", lambda: logins.remove("auditor"))
    as_form = {"content-type": "application/x-www-form-urlencoded"}
    assert served.signed_in("auditor").post("/tokens", content=form, headers=as_form).status_code == 401
    assert not tokens.everything()

    as_program = {"authorization": f"Bearer {tokens.make('program', OperatorRole.GUARD)}"}
    order = slowly("{}", lambda: tokens.revoke("program"))
    answer = served.browser().post("/api/v1/doors/front/release", content=order, headers=as_program)
    assert answer.status_code == 401


def test_a_paired_browser_shows_its_receptionist_no_duress_alarm(served, logins):
    console, browser = served.console, served.signed_in("receptionist")
    screen = state.Screen(id="0" * 32, door="front", label="Desk", personal=False, mode="none")
    _, secret = console.pairings.pair(console.pairings.offer(screen, "administrator"), "192.0.2.1")
    browser.cookies.set(console.cookie("screen"), secret)
    alarm = {"id": "1" * 32, "kind": "duress", "door": "front", "person": "7", "name": "Under Duress"}
    console.monitor.alarms = (Alarm(**alarm, time=time.time(), count=1),)
    assert "Under Duress" in served.signed_in("guard").get("/password").text
    refused = browser.post("/screen/keypad", headers={"accept": "text/html"})
    assert refused.status_code == 400 and "Under Duress" not in refused.text


def test_the_last_administrator_stays_and_only_administrators_manage(site, logins):
    for change in (logins.remove, lambda name: logins.set_role(name, OperatorRole.GUARD)):
        with pytest.raises(Problem, match="last administrator"):
            change("administrator")
    logins.set_role("auditor", OperatorRole.ADMINISTRATOR)
    logins.remove("administrator")
    with pytest.raises(Forbidden):
        Logins(site, Operator("ana", OperatorRole.RECEPTIONIST))
    for name in ("shell:root", "two words", "console", "", "GUARD"):
        with pytest.raises(Problem):
            logins.add(name, OperatorRole.GUARD, "a hash")


def test_wrong_guesses_stop_only_the_guesser_and_tell_no_names(served, logins, rows):
    def answers(name):
        tries = [served.try_to_sign_in(name, "192.0.2.9", password="a wrong guess") for _ in range(7)]
        return [(one.status_code, one.text) for one in tries]

    known = answers("guard")
    assert known == answers("my-secret-password") and "Too many tries" in known[-1][1]
    assert served.try_to_sign_in("guard", "192.0.2.9").status_code == 400
    assert is_signed_in(served.signed_in("guard"))
    for number in range(25):  # Signing in as oneself in between buys no further guesses.
        served.try_to_sign_in("auditor", "192.0.2.9")
        last = served.try_to_sign_in(f"name{number}", "192.0.2.9")
    assert "Too many tries" in last.text
    served.console.credentials.failures.end_period()
    reasons = [row.reason for row in rows("sign-in-failed")]
    assert (
        len(reasons) == 11 and reasons[0] == "as guard, from 192.0.2.9" and "20 as an unknown" in reasons[-1]
    )
    assert "secret" not in str(rows("sign-in-failed"))


def test_a_code_is_rfc_6238_s():
    secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"  # Its appendix B gives 94287082 at 59 s.
    assert [step_of("287 082", secret, now) for now in (59, 89, 90)] == [1, 1, None]
    assert step_of("２８７０８é", secret, 59) is None


def test_a_second_factor_is_needed_works_once_and_can_be_taken_off(served, logins, clock):
    browser, elsewhere = served.signed_in("guard"), served.signed_in("guard")
    shown = browser.get("/password").text
    app = pyotp.TOTP(re.search(r'id="code-key">([^<]+)', shown)[1].replace(" ", ""))
    assert "<svg" in shown

    def turn_on(password, code):
        return browser.post("/second-factor", data={"password": password, "code": code})

    assert turn_on(PASSWORD, "1").status_code == turn_on("wrong", app.at(int(time.time()))).status_code == 400
    browser.cookies = turn_on(PASSWORD, app.at(int(time.time()))).cookies
    assert is_signed_in(browser) and not is_signed_in(elsewhere)

    def works(code):
        return served.try_to_sign_in("guard", code=code).status_code == 303

    assert not works("") and not works(app.at(int(time.time())))
    clock.append(30)
    assert works(code := app.at(int(time.time()))) and not works(code)
    served.restart()
    assert not works(code)
    logins.remove_second_factor("guard")
    assert works("")


def test_a_reset_lets_the_first_administrator_back_in_and_leaves_the_others(site, served, logins):
    guard = served.signed_in("guard")
    reset_password(site, "shell:tester")
    assert not is_signed_in(guard) and is_signed_in(served.signed_in("guard"))
    assert served.try_to_sign_in("administrator").status_code == 400
    assert served.browser().post("/setup", data={"token": setup_token(site)} | NEW).status_code == 303
    assert served.signed_in("", password=NEW["password"]).get("/operators").status_code == 200
    assert len(logins.everybody()) == 4 and setup_token(site) is None


def test_a_guard_can_sign_in_when_the_disk_is_full(served, logins, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(state, "write_stored", full)
        assert is_signed_in(browser := served.signed_in("guard"))
    logins.remove("guard")
    assert not is_signed_in(browser)


def test_a_token_lasts_until_it_runs_out_or_is_revoked(site, tokens, clock):
    file = state.StateFile(site)
    brief, old, new = (tokens.make("hr", OperatorRole.RECEPTIONIST, days) for days in (1, 2, 3))
    assert bearer(file.read(), brief) == Operator("token:hr", OperatorRole.RECEPTIONIST)
    assert brief not in file.path.read_text()
    clock.append(86_400)
    tokens.revoke(tokens.everything()[1].id[:8])
    assert [bool(bearer(file.read(), one)) for one in (brief, old, new, "")] == [False, False, True, False]
    assert len(tokens.revoke("hr")) == 2 and not bearer(file.read(), new)
