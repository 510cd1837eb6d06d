"""What a door remembers through a restart: its run of failures, and a lock-down."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import structlog
from pydantic import BaseModel, Field

from doorward.bus.errors import Problem
from doorward.bus.stored import read_stored, write_stored
from doorward.shared.site.pauses import MAX_FAILURES

log = structlog.get_logger()


class Remembered(BaseModel):
    """It holds no time, as a Pi has no sure clock: a restart begins a pause anew."""

    format: Literal[1] = 1
    failures: int = Field(ge=0)
    locked_down: bool = False


class Memory:
    def __init__(self, path: Path) -> None:
        self._path, is_there = path, path.exists()
        self.kept = Remembered(failures=MAX_FAILURES * is_there, locked_down=is_there)
        with suppress(Problem):  # A damaged file costs one pause, and locks the door until the PC answers.
            self.kept = read_stored(path, Remembered)

    def keep(self, failures: int, *, locked_down: bool = False) -> None:
        if (failures, locked_down) != (self.kept.failures, self.kept.locked_down):
            self.kept = Remembered(failures=failures, locked_down=locked_down)
            try:
                write_stored(self._path, self.kept)
            except OSError as error:
                log.warning("a restart would forget this door's failures and lock-down", why=str(error))
