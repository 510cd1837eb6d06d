"""Opens the registry's SQLite file."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from doorward.bus.errors import Problem

FORMAT = 1


def open_database(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = sqlite3.connect(path, check_same_thread=False)
        db.row_factory = sqlite3.Row
        # FULL: a commit is on the disk before it is acknowledged. secure_delete: erased bytes are overwritten.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON"):
            db.execute(f"PRAGMA {pragma}")
        found = db.execute("PRAGMA user_version").fetchone()[0]
        if found == 0:
            schema = files(__package__).joinpath("schema.sql").read_text()
            db.executescript(f"BEGIN; {schema}; PRAGMA user_version={FORMAT}; COMMIT")
        elif found > FORMAT:
            raise Problem(f"{path}: written by a newer doorward (format {found}); upgrade this one")
    except (OSError, sqlite3.Error) as error:
        raise Problem(f"{path}: {error}") from error
    return db


def scrub(db: sqlite3.Connection) -> None:
    """Empties the write-ahead log, which still holds what was just deleted."""
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
