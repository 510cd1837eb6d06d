"""A spreadsheet of people as it was saved: its columns, each with its heading and its cells."""

import re
import unicodedata
from dataclasses import dataclass, field

from doorward.bus.errors import Problem
from doorward.bus.records import MAX_PEOPLE
from doorward.shared.readers.tables import MAX_ROWS, column_name, find_list
from doorward.shared.readers.text import Text
from doorward.shared.roster.headings import FIELDS

MAX_BYTES = 10_000_000
MAX_COLUMNS = 200


@dataclass(frozen=True)
class Sheet:
    name: str
    lines: list[int]
    """The line of the file on which each row starts."""
    columns: dict[str, list[str]] = field(repr=False)
    """The cells under each heading. One that is missing or repeated is called by its place, such as `column 3`."""


def read_sheet(data: bytes, name: str) -> Sheet:
    if len(data) > MAX_BYTES:
        raise Problem(f"{name}: larger than {MAX_BYTES // 10**6} MB")
    if data.startswith(b"PK\x03\x04"):
        raise Problem(f'{name}: this is a workbook; save it as "CSV UTF-8"')
    if data.count(b"\n") > 2 * MAX_PEOPLE:
        raise Problem(f"{name}: too many rows; a site holds at most {MAX_PEOPLE:,} people")
    table = find_list(Text(name, data), [column_name(heading) for heading in FIELDS])
    if table.width > MAX_COLUMNS:
        raise Problem(f"{name}: more than {MAX_COLUMNS} columns")
    if not (rows := dict(table.records(MAX_ROWS))):
        raise Problem(
            f"{name}: no people found; it needs a row of headings, such as id and name, and rows below it"
        )
    columns: dict[str, list[str]] = {}
    for at, written in enumerate(table.headings):
        heading = _shown(written) or f"column {at + 1}"
        while heading in columns:
            heading += f" (column {at + 1})"
        columns[heading] = [cells[at] for cells in rows.values()]
    return Sheet(name, list(rows), columns)


def fold_case(label: str) -> bytes:
    """A label in the form in which the registry compares it: the case of A to Z does not count."""
    return unicodedata.normalize("NFC", label).encode().lower()


def _shown(heading: str) -> str:
    """In a file with no header, a heading may be somebody's card number, so one with many digits is not shown."""
    text = "".join(filter(str.isprintable, " ".join(heading.split())))[:80]
    return "" if len(re.findall(r"\d", text)) > 3 else text
