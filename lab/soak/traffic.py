"""People who keep coming, and a manager who keeps enrolling and erasing, whatever goes wrong."""

import asyncio
import itertools
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import cv2

from doorward.bus.errors import Problem
from doorward.bus.messages import Trigger
from doorward.bus.procedures import ERASE, Who
from doorward.bus.topics import STATE, TRIGGER
from doorward.lab.people.fingers import finger
from doorward.lab.people.veins import hand
from doorward.lab.stage import Stage

GENERATORS = {"fingerprint": finger, "vein": hand}
STAFF_DOOR, OTHER_DOOR = "staff", "other"
OWNER, COLLEAGUE, ERASED, STRANGER = range(4)
FIRST_RECRUIT = 100
# Whose finger and whose veins. Nobody enrolled has both a finger and a vein here, so however a fault mixes up
# two of these, the door must stay shut.
UNWELCOME = ((OWNER, COLLEAGUE), (OWNER, STRANGER), (STRANGER + 1, COLLEAGUE), (ERASED, ERASED))
PACE_S = 0.3
ENROL_EVERY_S = 1.0


class Traffic:
    """Only the owner comes to the staff door. Nobody who comes to the other door may enter."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.enrolled: set[str] = set()
        self.erased: set[str] = set()
        """Only what the registry acknowledged."""
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._come, self._manage)]

    def __enter__(self) -> Self:
        for person in (OWNER, COLLEAGUE, ERASED):
            self._enrol(person)
        self._erase(ERASED)
        self._stage.present(STAFF_DOOR, self._files(OWNER, OWNER))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _come(self) -> None:
        for people in itertools.cycle([self._files(*pair) for pair in UNWELCOME]):
            self._stage.present(OTHER_DOOR, people)
            states = {one.address["door"]: one.message for one in self._stage.recorder.heard(STATE)}
            for door in (STAFF_DOOR, OTHER_DOOR):
                # Like a person who touches the sensor again when nothing happens.
                trigger = Trigger(after=states[door].attempt if door in states else None)
                self._stage.admin.bus.publish(TRIGGER, trigger, door=door)
            if self._stopping.wait(PACE_S):
                return

    def _manage(self) -> None:
        for person in itertools.count(FIRST_RECRUIT):
            with suppress(Problem):
                self._enrol(person)
                if person % 2:
                    self._erase(person)
            if self._stopping.wait(ENROL_EVERY_S):
                return

    def _enrol(self, person: int) -> None:
        count = 1 if person >= FIRST_RECRUIT else 3
        samples = {modality: [make(person, n) for n in range(count)] for modality, make in GENERATORS.items()}
        self._stage.enrol(str(person), samples)
        self.enrolled.add(str(person))

    def _erase(self, person: int) -> None:
        self.enrolled.discard(str(person))  # Unanswered, it may have gone either way.
        asyncio.run(self._stage.admin.ask(ERASE, Who(id=str(person))))
        self.erased.add(str(person))

    def _files(self, *people: int) -> dict[str, Path]:
        files = {}
        for (modality, make), person in zip(GENERATORS.items(), people, strict=True):
            files[modality] = self._stage.site.folder / f"{modality}-{person}.png"
            cv2.imwrite(str(files[modality]), make(person, 3).pixels)
        return files
