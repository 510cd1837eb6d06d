"""Writes tables and recordings as CSV that doorward reads back, and that no spreadsheet runs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from doorward.bus.errors import Problem, cause_of
from doorward.shared.samples import Signal

# Leading apostrophes are part of the pattern, so that adding one and taking it off again loses nothing.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
# Scripts read numbers and plain file names back, and neither can call anything in a spreadsheet.
_HARMLESS = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?|-inf|[-+@][\w\-./\\ ]*\.[A-Za-z]\w*")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a CSV file, with an empty cell for None."""
    try:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            _write(file, columns, rows)  # Row by row, since an evaluation writes millions.
    except OSError as error:
        raise Problem(f"{path}: {cause_of(error)}") from error


def format_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Gives the text that `write_table` would write, for a download."""
    _write(text := io.StringIO(newline=""), columns, rows)
    return text.getvalue()


def write_signal(path: Path, signal: Signal, modality: str) -> None:
    """Writes a CSV file with the columns `time_s` and the modality."""
    rows = (f"{i / signal.rate_hz:.7f},{value:.9g}\n" for i, value in enumerate(signal.values.tolist()))
    path.write_text(f"time_s,{modality}\n{''.join(rows)}", encoding="utf-8")


def unguarded(text: str) -> str:
    """Takes off the apostrophe that keeps a spreadsheet from running a cell."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def _write(file: io.TextIOBase, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
