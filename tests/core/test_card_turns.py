"""The card reader's pure parts: which attempt a card serves, the keypad, bits and files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.bus.errors import Problem
from doorward.bus.messages import Attempt, Command, Credential, Override, Trigger, new_token
from doorward.bus.reports import DoorState
from doorward.bus.topics import ABSENCE, CARD_CAPTURE, CREDENTIAL, OVERRIDE, TRIGGER
from doorward.services.card_reader.files import events_in
from doorward.services.card_reader.formats import bits_of_card, card_from_bits
from doorward.services.card_reader.keypad import KEY_GAP_S
from doorward.services.card_reader.reader import Card, Key, Misread
from doorward.services.card_reader.repeats import LIFT_S, Repeats
from doorward.services.card_reader.turns import MAX_AGE_S, Send, Turns
from doorward.shared.readers.cards import read_card


class Door:
    """Plays the door and the people for one `Turns`, and keeps what it sends."""

    def __init__(self, takes_cards=True, triggers=True):
        self.turns, self.now = Turns(takes_cards=takes_cards, triggers=triggers), 0.0
        self.actions, self.attempt = [], None

    def sent(self, topic):
        return [one.message for one in self.actions if isinstance(one, Send) and one.topic is topic]

    def wait(self, seconds):
        self.now += seconds
        self.actions += self.turns.tick(self.now)

    def card(self, number, age_s=0):
        self.actions += self.turns.on_event(Card(number), self.now - age_s, self.now)

    def type(self, keys):
        for key in keys:
            self.actions += self.turns.on_event(Key(key), self.now, self.now)

    def begin(self, trigger=None):
        self.attempt = Attempt(id=new_token(), trigger=trigger or self.sent(TRIGGER)[-1], remaining_s=20)
        self.repeat()

    def repeat(self):
        self.actions += self.turns.on_attempt(self.attempt, self.now)

    def decide(self, outcome="reject", cause="no-match"):
        self.actions += self.turns.on_command(Command(attempt=self.attempt.id, outcome=outcome, cause=cause))


STEPS = {
    "card": lambda door, number: door.card(number),
    "pin": lambda door, number: door.type(f"**{number}#"),
    "code": lambda door, number: door.type(f"**{number}#"),
    "claim": lambda door, number: door.type(f"**7*{number}#"),
    "half": lambda door, _: door.type("99"),
    "answer": lambda door, _: door.sent(TRIGGER) and door.begin(),
    "finger": lambda door, _: door.begin(Trigger(modality="fingerprint")),
    "capture": lambda door, _: door.begin(Trigger(purpose="capture", modality="card")),
    "repeat": lambda door, _: door.attempt and door.repeat(),
    "end": lambda door, _: door.attempt and door.decide(),
}
PAUSES_S = (0, 0, 0, 0.1, 1.5, 2.5, 7, 21)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(PAUSES_S), st.sampled_from([*STEPS, "card", "answer"])), min_size=10)
)
def test_whatever_is_presented_serves_one_attempt_promptly_and_with_its_own_card(steps):
    door, presented_at, card_before, first_use, last_card = Door(), {}, {}, {}, None
    for serial, (pause_s, step) in enumerate(steps, 1000):
        number, before = str(serial) * (4 if step == "code" else 1), len(door.actions)
        door.wait(pause_s)
        presented_at[number], card_before[number] = door.now, last_card
        last_card = number if step == "card" else last_card
        STEPS[step](door, number)
        for topic, message in (one for one in door.actions[before:] if isinstance(one, Send)):
            if topic is TRIGGER:
                continue
            purpose = {CREDENTIAL: "entry", CARD_CAPTURE: "capture", OVERRIDE: "code"}[topic]
            assert (message.attempt, purpose) == (door.attempt.id, door.attempt.trigger.purpose)
            for secret in filter(None, [message.code] if topic is OVERRIDE else [message.card, message.pin]):
                attempt, at = first_use.setdefault(secret, (message.attempt, door.now))
                assert attempt == message.attempt
                assert at - presented_at[secret] <= MAX_AGE_S
            if topic is CREDENTIAL and message.pin and not message.person:
                assert message.card == card_before[message.pin]
    for attempt in {one.attempt for one in door.sent(CREDENTIAL)}:
        own = [one for one in door.sent(CREDENTIAL) if one.attempt == attempt]
        assert len({one.card for one in own} - {None}) <= 1 and len({one.pin for one in own} - {None}) <= 1


@pytest.mark.parametrize("keys", ["1234#", "*1234#", "99*1234#", "9*9*1234#", "#1234#"])
def test_a_card_and_then_its_pin_are_sent_and_repeated(keys):
    door = Door()
    door.card("5")
    door.begin()
    assert door.turns.steady == "waiting"
    door.type(keys)
    door.repeat()
    assert [(one.card, one.pin, one.person) for one in door.sent(CREDENTIAL)] == [
        ("5", None, None), ("5", "1234", None), ("5", "1234", None)
    ]  # fmt: skip
    door.decide("accept", "allowed")
    door.repeat()
    assert (door.actions[-1], door.turns.steady) == ("accepted", "idle")
    door.turns.on_state(DoorState(lock="unlocked"), ends_attempt=False)
    assert door.turns.steady == "unlocked"


@pytest.mark.parametrize(
    ("keys", "kind", "fields"),
    [
        ("1001*1234#", Credential, {"person": "1001", "pin": "1234"}),
        ("5**1001*123456789012#", Credential, {"person": "1001", "pin": "123456789012"}),
        ("1001*1234567890123#", Override, {"person": "1001", "code": "1234567890123"}),
        ("1234567890123#", Override, {"code": "1234567890123"}),
    ],
)
def test_keys_without_a_card_are_a_claim_or_a_code(keys, kind, fields):
    door = Door()
    door.type(keys)
    door.begin()
    assert door.actions[-1].message == kind(attempt=door.attempt.id, **fields)


@pytest.mark.parametrize("between", ["pause", "end", "card"])
def test_half_typed_keys_do_not_pass_to_the_next_person(between):
    door = Door()
    door.card("5")
    door.begin()
    door.type("12")
    if between == "pause":
        door.wait(KEY_GAP_S + 0.1)
    else:
        door.decide() if between == "end" else door.card("6")
    door.type("34#")
    assert [one.pin for one in door.sent(CREDENTIAL) if one.pin] == ["34"] * (between == "pause")


def test_a_card_that_the_door_does_not_take_in_time_is_told_so_and_dropped():
    door = Door()
    door.card("5")
    door.wait(MAX_AGE_S + 0.1)
    door.begin()
    door.card("6", age_s=MAX_AGE_S + 0.1)
    door.decide()
    door.turns.on_state(DoorState(lock="locked", slowed=True), ends_attempt=False)
    door.card("7")
    door.begin(Trigger())
    assert door.actions.count("busy") == 3 and not door.sent(CREDENTIAL)


def test_a_card_does_only_what_the_door_lets_it():
    joins, ignored = Door(triggers=False), Door(takes_cards=False, triggers=False)
    for door in (joins, ignored):
        door.card("5")
        door.begin(Trigger(modality="fingerprint"))
    assert [one.topic for one in joins.actions] == [CREDENTIAL]
    assert ignored.actions == ["refused"]


def test_a_fault_is_told_to_the_live_attempt_and_the_next():
    door = Door()
    door.begin(Trigger())
    door.actions += door.turns.on_health("unplugged")
    door.begin(Trigger(purpose="capture", modality="card"))
    door.turns.on_health(None)
    door.begin(Trigger())
    assert [one.reason for one in door.sent(ABSENCE)] == ["unplugged"] * 2


def test_a_card_that_lies_on_the_reader_counts_once_and_not_at_all_after_a_start():
    repeats = Repeats(0, LIFT_S)
    assert not any(repeats.is_new("5", second) for second in range(10))
    lying = [repeats.is_new(card, second) for second in range(20, 30) for card in "56"]
    assert lying == [True, True] + [False] * 18


@pytest.mark.parametrize(
    ("bits", "written"),
    [  # Worked out by hand: parity, facility, number, parity.
        ("0 01111011 0000000100110111 1", "123:311"),
        ("1 0000000000000001 0000000000000011 1", "1:3"),
        ("1 0000000000000000 0100000000000000000 0", "0:131072"),
    ],
)
def test_wiegand_bits_give_the_number_that_facility_and_number_do(bits, written):
    bits = bits.replace(" ", "")
    assert card_from_bits(bits) == Card(read_card(written, len(bits)))


@settings(derandomize=True)
@given(st.sampled_from([26, 34, 37]), st.integers(1, 2**24 - 1), st.integers(0, 36))
def test_any_one_wrong_bit_is_a_misread(length, number, place):
    bits, place = bits_of_card(number, length), place % length
    assert card_from_bits(bits) == Card(str(number))
    assert isinstance(card_from_bits(bits[:place] + "10"[int(bits[place])] + bits[place + 1 :]), Misread)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "card", "keys"),
    [
        ("8061239", "8061239", ""),
        ("0x7B0137\r\n", "8061239", ""),
        ("123:311\r\n0042\r\n", "8061239", "0042#"),
        ("7*1234 5678#\n", None, "7*12345678#"),
        ("", None, ""),
    ],
)
def test_a_file_holds_a_card_or_keys(text, card, keys, encoding):
    assert events_in(text.encode(encoding), None) == [Card(card)] * bool(card) + list(map(Key, keys))


@pytest.mark.parametrize("content", [b"8.06E+06", b"\xff\x00", b"8061239\nsecret"])
def test_a_file_that_is_no_card_is_refused_without_being_quoted(content):
    with pytest.raises(Problem) as refusal:
        events_in(content, None)
    assert "secret" not in str(refusal.value) and "8.06" not in str(refusal.value)


@pytest.mark.parametrize("key", ["0101", "10100101"])
def test_a_key_that_is_reported_as_a_card_is_no_card(key):
    assert isinstance(card_from_bits(key), Misread)
