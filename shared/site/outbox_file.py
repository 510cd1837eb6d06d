"""The SQLite file in which an outbox's rows outlast a power cut."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from doorward.bus.errors import Problem, cause_of
from doorward.shared.site import uptime

FORMAT = 1
MAX_ROWS = 250_000
"""Some 75 MB, and three months of a door with 2,000 attempts a day."""

_TABLES = """
CREATE TABLE rows (
    number INTEGER PRIMARY KEY AUTOINCREMENT, door TEXT, attempt TEXT, boot TEXT, uptime_s REAL, guess REAL, row TEXT
);
CREATE INDEX rows_by_attempt ON rows (attempt);
CREATE TABLE boots (boot TEXT PRIMARY KEY, began REAL NOT NULL);  -- By the PC's clock.
"""


class Stamped(NamedTuple):
    number: int | None
    """None if it is only in memory."""
    door: str
    attempt: str
    boot: str
    uptime_s: float
    guess: float
    """Its time, in case the PC's is never learned during that boot."""
    row: str


class Past(NamedTuple):
    """What a file tells of time when it is opened."""

    began: dict[str, float]
    """When each boot began, by the PC's clock."""
    latest: float
    """The latest time that an earlier boot is known to have seen."""


class OutboxFile:
    """Any thread may use it. A fault is a `Problem`. If it cannot be opened, each use tries again."""

    def __init__(self, path: Path, on_open: Callable[[Past], None], on_damage: Callable[[], None]) -> None:
        self._path, self._on_open, self._on_damage = path, on_open, on_damage
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        with suppress(Problem), self._transaction():
            pass

    def store(self, rows: Sequence[Stamped]) -> None:
        with self._transaction() as db:
            span = "SELECT coalesce((SELECT max(number) FROM rows) - (SELECT min(number) FROM rows) + 1, 0)"
            if db.execute(span).fetchone()[0] + len(rows) > MAX_ROWS:
                raise Problem(f"the door's own log is full, with {MAX_ROWS:,} rows that await the PC")
            db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def oldest(self, count: int) -> list[Stamped]:
        with self._transaction() as db:
            return [
                Stamped(*row) for row in db.execute("SELECT * FROM rows ORDER BY number LIMIT ?", (count,))
            ]

    def has_row_for(self, attempt: str) -> bool:
        with self._transaction() as db:
            return db.execute("SELECT 1 FROM rows WHERE attempt = ?", (attempt,)).fetchone() is not None

    def forget_up_to(self, number: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM rows WHERE number <= ?", (number,))

    def note_boot(self, boot: str, began: float) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM boots WHERE boot NOT IN (SELECT boot FROM rows)")
            db.execute("INSERT OR REPLACE INTO boots VALUES (?, ?)", (boot, began))

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                with self._db or self._open() as db:
                    yield db
            except (sqlite3.Error, OSError) as error:
                raise Problem(f"{self._path}: {cause_of(error)}") from error

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            db = _connect(self._path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            for suffix in ("-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            self._path.replace(f"{self._path}.damaged")
            db = _connect(self._path)
            self._on_damage()
        self._on_open(_past(db))
        self._db = db
        return db


def waiting_rows(path: Path) -> int:
    """Counts an outbox's rows, also while its service runs. One that cannot be read counts as the row that says so."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as db:
        return int(db.execute("SELECT count(*) FROM rows").fetchone()[0])
    return 1


def _past(db: sqlite3.Connection) -> Past:
    latest = """SELECT coalesce(max(time), 0)
        FROM (SELECT boot, guess AS time FROM rows UNION ALL SELECT * FROM boots) WHERE boot != ?"""
    return Past(
        dict(db.execute("SELECT * FROM boots")), db.execute(latest, (uptime.boot_id(),)).fetchone()[0]
    )


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise Problem(f"{path}: written by a newer doorward (format {found}); upgrade this one")
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("damaged")
    if not found:
        db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version={FORMAT}; COMMIT")
    return db
