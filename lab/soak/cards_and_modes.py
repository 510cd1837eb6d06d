"""People who keep showing cards, and a guard who keeps changing a door's mode, whatever goes wrong."""

import asyncio
import itertools
import threading
import time
from contextlib import suppress
from datetime import date, timedelta
from typing import Self

from doorward.bus import procedures as p
from doorward.bus.changes import PersonChange
from doorward.bus.errors import Problem
from doorward.bus.reports import Mode
from doorward.lab.simulated_site import SimulatedSite
from doorward.services.door_actuator.lease import LEASE_S

CARD_DOOR, MODE_DOOR = "badge", "hall"
HOLDER, PIN = "holder", "47110"
GOOD, LOST, UNKNOWN, TOO_EARLY = "9000001", "9000002", "9000003", "9000004"
UNWELCOME = ((LOST, PIN), (UNKNOWN, PIN), (TOO_EARLY, PIN))
"""With the right PIN. The good card never comes to the mode's door, so only an order may open that."""
PACE_S = 1.0
OPEN_S = 3.0
SHUT_S = LEASE_S + 5
HOLD_S = 600.0


class CardsAndModes:
    def __init__(self, simulation: SimulatedSite) -> None:
        self._simulation, self._admin = simulation, simulation.admin
        self.open_spans: list[tuple[float, float]] = []
        """From each order to open until a lease after its end was acknowledged, by `time.monotonic()`."""
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._visit, self._guard)]

    def __enter__(self) -> Self:
        asyncio.run(self._issue_cards())
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def unordered_unlocks(self) -> int:
        unlocks = self._simulation.boards[MODE_DOOR].unlocks
        return sum(not any(begin <= when <= end for begin, end in self.open_spans) for when in unlocks)

    async def _issue_cards(self) -> None:
        people = (
            PersonChange(id=HOLDER, name=HOLDER, add_cards=(LOST, GOOD)),
            PersonChange(
                id="early", name="early", add_cards=(TOO_EARLY,), first_day=date.today() + timedelta(30)
            ),
        )
        await self._admin.ask(p.SAVE_PEOPLE, p.SavePeople(people=people))
        for person in people:
            await self._admin.ask(p.SET_PIN, p.Pin(id=person.id, pin=PIN))
        first_card = (await self._admin.ask(p.GET_PERSON, p.RecordId(id=HOLDER))).cards[0]
        await self._admin.ask(p.CHANGE_CARD, p.CardChange(id=HOLDER, card=first_card.key, state="lost"))

    def _visit(self) -> None:
        for unwelcome in itertools.cycle(UNWELCOME):
            for door, card in ((CARD_DOOR, (GOOD, PIN)), (MODE_DOOR, unwelcome), (CARD_DOOR, unwelcome)):
                self._simulation.present_card(door, *card)
                if self._stopping.wait(PACE_S / 2):
                    return

    def _guard(self) -> None:
        orders: list[tuple[Mode, Mode]] = [("released", "normal"), ("hold-open", "locked-down")]
        for opening, ending in itertools.cycle(orders):
            began = time.monotonic()
            self._insist_on("normal")
            with suppress(Problem):
                self._order(opening)
            self._stopping.wait(OPEN_S)
            self._insist_on(ending)
            self.open_spans.append((began, time.monotonic() + LEASE_S))
            if self._stopping.wait(SHUT_S):
                return

    def _insist_on(self, mode: Mode) -> None:
        while True:
            with suppress(Problem):
                return self._order(mode)
            time.sleep(PACE_S / 4)

    def _order(self, mode: Mode) -> None:
        asyncio.run(self._admin.set_mode(MODE_DOOR, mode, time.time() + HOLD_S))
