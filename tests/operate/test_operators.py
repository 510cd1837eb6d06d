"""Roles on the bus, keys for users' own services, and operators on the command line and in a restore."""

import asyncio
import json
import os
import pwd

import pytest

from doorward.bus import procedures as p
from doorward.bus.acl import allowed_filters, is_allowed
from doorward.bus.changes import GroupChange
from doorward.bus.errors import Forbidden, Problem
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.messages import Override, Trigger
from doorward.bus.permissions import Operator, OperatorRole
from doorward.bus.topics import ADMIN, DECIDER, OVERRIDE, Topic
from doorward.lab.simulated_site import door_settings, make_site, run_simulated_site
from doorward.ops.backup.archive import back_up
from doorward.ops.backup.restore import restore
from doorward.services.console.state import StateFile
from doorward.services.console.tokens import bearer
from doorward.shared.site.admin import administer
from doorward.shared.site.folder import Site

CALLS = {
    "challenge get-rules get-clock get-mode get-standbys get-last-wait": "receptionist guard auditor",
    "get-alarms get-report": "guard auditor",
    "lock-down keep-open acknowledge": "guard",
    "list-people get-overview count-members get-person explain": "receptionist auditor",
    "lift-blocks": "receptionist",
    "save-people erase enrol judge-samples extract set-pin change-card find-cards add-visitor": "receptionist",
    "search-audit report-access report-entries": "auditor",
    "save-group delete-group save-schedule save-calendar trust-clock grant-code check-pin lookup": "",
    "send-test get-pin-wait": "",
}
"""Who may make each call besides an administrator. It is written by hand, so a new call needs a decision."""


def key_of(role):
    return ServiceIdentity(service="key-mine", role=Role.ADMIN, held_to=role)


@pytest.mark.parametrize("role", OperatorRole)
def test_the_broker_lets_a_key_make_only_its_role_s_calls(role):
    calls = [
        name.split("/")[4] for name in allowed_filters(key_of(role), publishing=True) if "/call/" in name
    ]
    wanted = (names for names, roles in CALLS.items() if role in ("administrator", *roles.split()))
    assert set(calls) == set(" ".join(wanted).split())


@pytest.mark.parametrize(
    ("role", "writes", "reads"),
    [
        ("receptionist", "trigger", "capture/face card-capture state"),
        ("guard", "trigger override", "decision state"),
        ("auditor", "", "decision state"),
    ],
)
def test_the_broker_holds_a_key_to_its_role_s_topics(role, writes, reads):
    topics = (
        "trigger override credential sample/face capture/face card-capture scores/face claim decision state"
    )
    for publishing, wanted in ((True, writes), (False, reads)):
        names = {topic: f"doorward/v1/door/front/{topic}" for topic in topics.split()}
        allowed = [t for t, name in names.items() if is_allowed(key_of(role), name, publishing=publishing)]
        assert allowed == wanted.split()


def test_a_call_or_topic_for_admin_parties_has_no_default_permission():
    with pytest.raises(TypeError):
        p.Procedure("registry/new", p.Nothing, p.Nothing)
    with pytest.raises(TypeError):
        Topic("new", p.Nothing, ADMIN, DECIDER)


def test_receivers_hold_operators_and_keys_to_their_roles(tmp_path, doorward, running):
    door = door_settings(tmp_path / "site", "front", {"card": "files"}) | {"policy": {"require": ["card"]}}
    site = make_site(tmp_path / "site", throwaway="demo", doors={"front": door})
    keys = {role: Site(tmp_path / role) for role in ("receptionist", "guard")}
    for role, key in keys.items():
        assert doorward(site, "key", f"my-{role}", "--role", role, "--out", key.folder)[0] == 0
    assert "first run" in doorward(site, "key", "my-guard", "--role", "administrator")[1]
    admin = running(run_simulated_site(site)).admin
    desk, guard = (running(administer(key)) for key in keys.values())
    boss = Operator("boss", OperatorRole.ADMINISTRATOR)

    # The registry refuses by the role that is claimed, and a key gains nothing by claiming more.
    for caller in (admin.acting_as(Operator("ana", OperatorRole.GUARD)), desk.acting_as(boss)):
        with pytest.raises(Forbidden, match="may not administer"):
            asyncio.run(caller.ask(p.SAVE_GROUP, GroupChange(name="mine")))

    async def opens(caller, purpose, **override):
        async with caller.attempt("front", Trigger(purpose=purpose), 1) as (attempt, ended):
            caller.bus.publish(OVERRIDE, Override(attempt=attempt.id, **override), door="front")
            await asyncio.sleep(0.5)
            return ended.done()

    for purpose in ("remote", "entry", "code"):
        with pytest.raises(Problem, match="did not answer"):
            asyncio.run(opens(desk.acting_as(boss), purpose, operator="boss"))
    assert asyncio.run(guard.acting_as(boss).open_remotely("front")).outcome == "accept"

    assert doorward(keys["guard"], "doors", "lock-down")[0] == 0
    assert "may not read people" in doorward(keys["guard"], "people")[1]
    assert "may not give orders" in doorward(keys["receptionist"], "doors", "normal")[1]
    assert "only a key" in doorward(keys["guard"], "token", "more", "--role", "administrator")[1]
    assert doorward(site, "revoke", "key", "my-guard")[0] == 0
    assert "my-guard" not in doorward(site, "keys")[1]
    with pytest.raises(Problem, match="records cannot be reached"):
        asyncio.run(guard.ask(p.GET_RULES, p.Nothing(), timeout_s=0.5))
    by = {row.kind: row.operator for row in asyncio.run(admin.ask(p.SEARCH_AUDIT, p.AuditQuery())).rows}
    assert by["accept"] == by["lock-down"] == "key:my-guard"
    assert by["key-made"] == by["revoked"] == f"shell:{pwd.getpwuid(os.getuid()).pw_name}"
    assert not asyncio.run(opens(admin, "remote", operator="ana", role="receptionist"))


def test_a_restore_brings_back_no_removed_operator_or_revoked_token(
    new_site, doorward, tmp_path, monkeypatch
):
    file = StateFile(site := new_site())
    assert doorward(site, "init")[0] == 0
    monkeypatch.setenv("DOORWARD_PASSWORD", "a password for tests")
    for name in ("ana", "ben"):
        assert doorward(site, "operators", "add", name, "--role", "administrator")[0] == 0
    kept, lost = (
        doorward(site, "token", name, "--role", "guard")[1].rstrip("\n") for name in ("kept", "lost")
    )
    back_up(site, tmp_path / "backup", "a long passphrase")
    assert (
        doorward(site, "operators", "remove", "ben")[0] == doorward(site, "revoke", "token", "lost")[0] == 0
    )
    assert "last administrator" in doorward(site, "operators", "set", "ana", "--role", "guard")[1]
    file.path.write_text("damaged")
    notes = []
    restore(site, tmp_path / "backup", "a long passphrase", "tester", notes.extend)
    assert [one["name"] for one in json.loads(doorward(site, "operators", "--json")[1])] == ["ana"]
    assert bearer(file.read(), kept) and not bearer(file.read(), lost)
    assert any(note.endswith("left out: ben") for note in notes)
