"""All that the console keeps on disk: its password's hash, and which screens are paired."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel

from doorward.bus.errors import Problem
from doorward.bus.messages import Slug, Token
from doorward.bus.records import Label
from doorward.bus.stored import read_stored, write_stored
from doorward.shared.site import Site

Mode = Literal["none", "tones", "speech", "both"]
"""Paper B's E1 to E4."""


class Screen(BaseModel):
    id: Token
    door: Slug
    label: Label
    personal: bool
    """Somebody's own phone, which may be anywhere. Otherwise it is fixed at the door."""
    mode: Mode


class State(BaseModel):
    format: Literal[1] = 1
    password_hash: str | None = None
    setup_token: str | None = None
    screens: dict[str, Screen] = {}
    """By the digest of the secret in the screen's cookie."""


class StateFile:
    """The command line changes it too, while the console runs."""

    def __init__(self, site: Site) -> None:
        self._path = site.folder / "data" / "console.json"

    def read(self) -> State:
        return read_stored(self._path, State) if self._path.exists() else State()

    @contextmanager
    def change(self) -> Iterator[State]:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.with_name(".console.lock").open("w") as marker:
                fcntl.flock(marker, fcntl.LOCK_EX)
                state = self.read()
                before = state.model_copy(deep=True)
                yield state
                if state != before:
                    write_stored(self._path, state)
        except OSError as error:
            raise Problem(f"{self._path}: {error.strerror}") from error
