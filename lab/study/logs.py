"""What a study keeps of a second sitting: a time, a pose and a score for each frame, and never a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.shared.readers.tables import Row, read_table
from doorward.shared.readers.writers import write_table

MODES = {"E1": "no help", "E2": "tones", "E3": "instructions", "E4": "tones and instructions"}
FORMAT = 1
GENERATED = "generated"
"""The `source` of an example's frames. A recorded log has no such column."""


@dataclass(frozen=True)
class Frame:
    time_s: float
    pose: str
    score: float | None
    """None for a frame in which the algorithm found no usable face."""
    generated: bool = False


Logs = dict[tuple[str, str], list[Frame]]
"""By person and mode."""


def write_log(path: Path, person: str, mode: str, frames: Sequence[Frame]) -> None:
    mark = {"source": GENERATED} if any(frame.generated for frame in frames) else {}
    rows = ((person, mode, f"{f.time_s:.3f}", f.pose, f.score, FORMAT, *mark.values()) for f in frames)
    write_table(path, ("person", "mode", "time_s", "pose", "score", "format", *mark), rows)


def are_generated(logs: Logs) -> bool:
    return any(frames[0].generated for frames in logs.values())


def log_files(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the CSV files at any depth in the folders named."""
    found = (sorted(path.rglob("[!.]*.csv")) if path.is_dir() else [path] for path in paths)
    return list(dict.fromkeys(file for files in found for file in files))


def read_logs(paths: Sequence[Path]) -> Logs:
    """Reads logs from files and folders. A file may hold many recordings."""
    logs: Logs = {}
    sources: dict[tuple[str, str], Path] = {}
    kinds: dict[bool, Path] = {}
    for file in log_files(paths):
        for row in read_table(file, ("person", "mode", "time_s", "score"), ("pose", "format", "source")):
            person, mode = row.filled("person"), row["mode"].upper()
            if row["format"] and _number(row, "format") != FORMAT:
                raise row.problem(f"format {row['format']!r} is not this version's, {FORMAT}")
            if mode not in MODES:
                raise row.problem(f"mode must be one of {', '.join(MODES)}, not {row['mode']!r}")
            if sources.setdefault((person, mode), file) != file:
                raise row.problem(f"{person!r} in {mode} is also in {sources[person, mode]}")
            time_s, score = _number(row, "time_s"), _number(row, "score") if row["score"] else None
            generated = row["source"].casefold() == GENERATED
            kinds[generated] = file
            if len(kinds) > 1:
                raise Problem(
                    f"{kinds[True]} is generated and {kinds[False]} is recorded; analyse them apart"
                )
            logs.setdefault((person, mode), []).append(Frame(time_s, row["pose"], score, generated))
    if not logs:
        raise Problem(f"{paths[0]}: no logged frame; `doorward study record` or `study example` writes them")
    return logs


def _number(row: Row, column: str) -> float:
    """Neither seconds nor scores run into thousands, so a comma can only be a decimal mark."""
    try:
        number = float(row[column].replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise row.problem(f"{column} must be a number, not {row[column]!r}")
    return number
