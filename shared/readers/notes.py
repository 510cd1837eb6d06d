"""How a reader tells of a choice that it has made for a file, such as its rate or its resolution."""

import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

Tell = Callable[[str], None]


def about(path: Path, tell: Tell | None) -> Tell:
    """Tells notes under the file's name. With nobody to tell, they are logged."""
    return (lambda note: tell(f"{path}: {note}")) if tell else log_once


@lru_cache(maxsize=64)
def log_once(note: str) -> None:
    """Stands in for `tell` where nobody waits on one file: at a door, or in a data set, whose files are all alike."""
    logging.getLogger(__name__).warning(note)
