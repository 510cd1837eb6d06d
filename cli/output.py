"""Terminal input and output for the commands. What users typed stays text, never markup or terminal codes."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import typer

if TYPE_CHECKING:
    from doorward.bus.messages import Decision, Message
    from doorward.bus.reports import Alarm

SHORT_KEY = 8
"""So much of a card's or an alarm's key is its name."""


def quiet_logs() -> None:
    """Logs only errors. A command reports its own outcome, so the bus's routine lines would be noise."""
    from doorward.shared.site.logs import start_logging

    start_logging("command", logging.ERROR)


def is_at_a_terminal() -> bool:
    """Whether there is somebody to ask. A script is told, and not asked."""
    return sys.stdin.isatty()


def ask_passphrase(variable: str, prompt: str, *, twice: bool) -> str:
    """Gives the passphrase in an environment variable, or else asks for it without showing it."""
    return os.environ.get(variable) or str(typer.prompt(prompt, hide_input=True, confirmation_prompt=twice))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints rows in plain columns, since rich's table takes seconds to lay out ten thousand rows."""
    from rich.cells import cell_len

    def padded(column: Sequence[str]) -> list[str]:
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in column]
        width = max(lengths)
        return [cell + " " * (width - length) for cell, length in zip(column, lengths, strict=True)]

    cells = map(padded, zip(columns, *rows, strict=True))
    print("\n".join("  ".join(line).rstrip() for line in zip(*cells, strict=True)))


def print_json(records: "Iterable[Message]") -> None:
    print(json.dumps([record.model_dump(mode="json") for record in records], indent=2))


def yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def clock(seconds: float, timezone: str) -> str:
    return datetime.fromtimestamp(seconds, ZoneInfo(timezone)).strftime("%Y-%m-%d %H:%M:%S")


def describe_alarm(alarm: "Alarm") -> str:
    who = f" of {alarm.name} ({alarm.person})" if alarm.person else ""
    return f"{alarm.kind}{who}" + f", {alarm.count} times" * (alarm.count > 1)


def describe(decision: "Decision") -> str:
    who = f" {decision.person}" if decision.person else ""
    evidence = ", ".join(f"{modality} {value:.1f}" for modality, value in decision.evidence.items())
    return f"{decision.outcome}{who}: {decision.reason}" + (f" (evidence: {evidence})" if evidence else "")
