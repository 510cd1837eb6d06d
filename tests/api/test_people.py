import base64
import io
import re
from urllib.parse import quote

import PIL.Image
import pytest

from doorward.bus import procedures as p
from doorward.bus.changes import GroupChange, PersonChange
from doorward.bus.errors import Stale
from doorward.lab import demo
from doorward.services.console.api.paths import Identifier


def refused(answer, status, words=""):
    assert answer.status_code == status, answer.text
    assert words in answer.json()["detail"]


def test_a_person_is_added_read_and_erased(api):
    made = api.post("/people", json={"id": "7", "name": "Person 7"})
    days = {"first_day": None, "last_day": None, "unlock_s": None}
    assert (made.status_code, made.headers["location"]) == (201, "/api/v1/people/7")
    assert made.json() == {"id": "7", "name": "Person 7", "groups": ["everyone"], "suspended": False} | days
    refused(api.post("/people", json={"id": "7", "name": "Another"}), 409, "taken")
    assert api.get("/people/7").json() == made.json()
    assert api.delete("/people/7").status_code == 204
    refused(api.get("/people/7"), 404)
    refused(api.patch("/people/7", json={"name": "Nobody is added by this"}), 404)
    refused(api.delete("/people/7"), 404)


def test_any_identifier_works_in_the_path(api, ann):
    for identifier in ("ann/pin", "a/b", "a b", "a.json", "..", "50%2F", "é?#", "/", "a//"):
        path = (
            api.post("/people", json={"id": identifier, "name": "N"})
            .headers["location"]
            .removeprefix("/api/v1")
        )
        assert api.patch(path, json={"name": "M"}).json()["id"] == identifier
        assert api.get(f"{path}/cards").json() == {"items": []}
        assert api.delete(path).status_code == 204
    api.post("/people", json={"id": "HR/1 2", "name": "N"})
    assert api.get(f"/people/{quote('HR/1 2')}").status_code == 200
    assert api.get("/people").json()["total"] == 2


def test_patch_changes_only_what_it_names(api, ann):
    before = api.patch(ann, json={"suspended": True, "groups": []}).json()
    assert api.patch(ann, json={"name": "Renamed"}).json() == before | {"name": "Renamed"}
    assert api.patch(ann, json={"last_day": None}).json() == before | {"name": "Renamed", "last_day": None}
    assert api.patch(ann, json=before).json() == before


def test_what_could_be_misunderstood_is_refused(api, ann):
    before = api.get(ann).json()
    for body, words in {
        '{"suspend": true}': "'suspend' is unknown",
        '{"expires": null}': "'expires' is unknown",
        '{"suspended": "false"}': "true or false",
        '{"suspended": 1}': "true or false",
        '{"suspended": null}': "true or false",
        '{"suspended": true, "suspended": false}': "twice",
        '{"name": null}': "must be text",
        '{"name": "a\\nb"}': "line breaks",
        '{"name": "\\ud800"}': "'name'",
        '{"groups": "everyone"}': "must be a list",
        '{"groups": null}': "must be a list",
        '{"groups": ["nowhere"]}': "no group",
        '{"last_day": 0}': "2031-12-31",
        '{"last_day": ""}': "2031-12-31",
        '{"last_day": "2031-02-30"}': "last_day",
        '{"first_day": "2100-01-01"}': "after the last day",
        '{"unlock_s": NaN}': "unlock_s",
        '{"id": "other"}': "cannot be changed",
        "[]": "JSON object",
        "": "missing",
        "{'name': 1}": "not JSON",
        "[" * 30_000 + "]" * 30_000: "nested",
        "[" * 60_000: "nested",
    }.items():
        refused(api.patch(ann, content=body), 422, words)
    refused(api.delete(ann, params={"dry_run": "true"}), 422, "no parameters")
    refused(api.get("/people", params={"offset": 100}), 422, "'offset' is unknown")
    assert api.get(ann).json() == before
    assert api.patch(ann, json={"name": '[[[[[[[[[["'}).status_code == 200


def test_a_stale_write_is_refused(api, ann):
    read = {"if-match": api.get(ann).headers["etag"]}
    fresh = {"if-match": api.patch(ann, json={"suspended": True}, headers=read).headers["etag"]}
    refused(api.patch(ann, json={"name": "Late"}, headers=read), 412)
    refused(api.delete(ann, headers=read), 412)
    record = api.get(ann).json()
    assert api.delete(ann, headers=fresh).status_code == 204
    api.post("/people", json=record)
    refused(api.patch(ann, json={}, headers=fresh), 412)  # A namesake, alike in every field.
    assert api.patch(ann, json={}, headers={"if-match": "*"}).status_code == 200


def test_the_registry_itself_checks_the_version(api, ann, ask):
    version = api.get(ann).headers["etag"].strip('"')
    api.patch(ann, json={"suspended": True})
    for procedure, request in (
        (p.SAVE_PEOPLE, p.SavePeople(people=(PersonChange(id="ann", version=version, name="Late"),))),
        (p.ERASE, p.RecordId(id="ann", version=version)),
        (p.SAVE_GROUP, GroupChange(name="everyone", version=version, doors=())),
        (p.DELETE_GROUP, p.RecordId(id="everyone", version=version)),
    ):
        with pytest.raises(Stale):
            ask(procedure, request)


def test_pages_skip_and_repeat_nobody_while_people_come_and_go(api):
    everybody = ["m1", "M2", "m3", "M4", "m5", "é"]
    api.patch("/people", json={"people": [{"id": one, "name": one} for one in everybody]})
    seen, path = [], "/people?limit=2"
    while path:
        page = api.get(path.removeprefix("/api/v1")).json()
        seen, path = seen + [one["id"] for one in page["items"]], page["next"]
        api.delete(f"/people/{seen[-1]}")
        api.patch("/people", json={"people": [{"id": f"{a}{len(seen)}", "name": "New"} for a in "ab"]})
    assert seen == everybody


def test_many_are_saved_all_or_not_at_all(api, ann):
    many = [{"id": "ann", "suspended": True}, {"id": "new", "name": "New"}]
    refused(api.patch("/people", json={"people": [*many, {"id": "nameless"}]}), 404, "nameless")
    refused(api.patch("/people", json={"people": [*many, {"id": "ANN"}]}), 422, "twice")
    assert [one["suspended"] for one in api.get("/people").json()["items"]] == [False]
    assert api.patch("/people", json={"people": many}).json() == {"saved": 2}
    assert [one["suspended"] for one in api.get("/people").json()["items"]] == [True, False]


def test_cards_and_pins_are_never_repeated(api, ann):
    api.post("/people", json={"id": "b", "name": "Person B"})
    added = api.post(f"{ann}/cards", json={"number": "123:311"})
    assert (added.status_code, added.json()["ending"]) == (201, "239")
    card = f"{ann}/cards/{added.json()['key']}"
    assert api.patch(card, json={"lost": True}).json()["lost"]
    again = api.post(f"{ann}/cards", json={"number": "8061239"})
    assert (again.status_code, again.json()["lost"]) == (200, True)
    refused(taken := api.post("/people/b/cards", json={"number": "8061239"}), 409, "Person A")
    refused(short := api.put(f"{ann}/pin", json={"pin": "806"}), 422, "4 to 12 digits")
    assert "806" not in taken.text + short.text
    assert api.delete(card).status_code == 204
    refused(api.delete(card), 404)
    assert api.put(f"{ann}/pin", json={"pin": "025819"}).status_code == 204
    assert api.put(f"{ann}/duress-pin", json={"pin": "918520"}).status_code == 204
    assert api.get(f"{ann}/pin").json() == {"has_pin": True, "has_duress_pin": True}
    assert (lifted := api.delete(f"{ann}/blocks")).status_code == 204, lifted.text
    assert api.get(f"{ann}/blocks").json()["items"] == []
    api.delete(f"{ann}/pin")
    assert api.get(f"{ann}/pin").json() == {"has_pin": False, "has_duress_pin": False}


def test_groups(api):
    made = api.post("/groups", json={"name": "R/D"})
    assert made.json() == {
        "name": "R/D",
        "doors": [],
        "every_door": False,
        "hours": "any",
        "on_holidays": True,
    }
    refused(api.post("/groups", json={"name": "r/d"}), 409)
    path, stale = "/groups/R%2FD", {"if-match": made.headers["etag"]}
    api.patch(path, json={"hours": "Mon-Fri 08:00-18:00; Sat 22:00-06:00"})
    changed = api.patch(path, json={"doors": ["front"]}).json()
    assert changed["doors"] == ["front"] and changed["hours"].startswith("Mon-Fri 08:00-18:00")
    assert api.patch(path, json=changed).json() == changed
    for widening in ({"doors": None}, {"hours": None}, {"hours": ""}, {"doors": ["back"]}):
        refused(api.patch(path, json=widening), 422)
    refused(api.delete(path, headers=stale), 412)
    assert api.delete(path).status_code == 204
    refused(api.patch(path, json={}), 404)


def test_visitors_are_apart_from_people(api, ann):
    made = api.post("/visitors", json={"name": "Visitor", "doors": ["front"]}).json()
    assert made.pop("code") and api.get("/visitors").json()["items"] == [made]
    assert [one["id"] for one in api.get("/people").json()["items"]] == ["ann"]
    refused(api.delete("/visitors/ann"), 404)
    assert api.delete(f"/visitors/{made['id']}").status_code == 204
    assert api.get("/visitors").json()["items"] == []


def test_enrolment_needs_consent_and_samples_that_agree(api, ann):
    def file(who, number, zoom=1):
        picture = PIL.Image.fromarray(demo.sample_of(who, "fingerprint", number).pixels)
        picture = picture.resize((picture.width * zoom, picture.height * zoom))
        picture.save(png := io.BytesIO(), "PNG", dpi=(500 * zoom,) * 2)
        return {"modality": "fingerprint", "data": base64.b64encode(png.getvalue()).decode()}

    path, good = f"{ann}/enrolment", [file("member", 0), file("member", 1, zoom=2)]
    good[0] = good[0] | {"dpi": 512}
    refused(api.post(path, json={"samples": good}), 422, "consent")
    refused(api.post(path, json={"samples": good, "consent": False}), 422, "consent")
    for bad in (file("stranger", 0), good[0] | {"data": "AAAA"}, good[0] | {"data": "é"}):
        refused(api.post(path, json={"samples": [*good, bad], "consent": True}), 422, "samples.2")
    before = api.get(path).json()
    assert (before["enrolled"], before["consent"]) == ({}, None)
    enrolment = api.post(path, json={"samples": good, "consent": True}).json()
    assert enrolment["enrolled"]["fingerprint"]["samples"] == 2
    assert enrolment["notes"] == ["samples.0: a print that is tagged 500 dpi is read at the stated 512 dpi"]
    assert enrolment["consent"]["recorded_by"] == "token:test"
    assert any("fingerprint" in door["detail"] and not door["usable"] for door in before["doors"])
    assert enrolment["doors"] != before["doors"]


def test_no_part_of_a_person_is_taken_for_an_identifier(api):
    paths = api.get("/openapi.json").json()["paths"]
    parts = [path.partition("/people/{id}/")[2] for path in paths if "/people/{id}/" in path]
    assert parts and not [part for part in parts if re.fullmatch(Identifier.regex, f"a/{part}")]
