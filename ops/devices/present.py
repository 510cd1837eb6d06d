"""Carries a door's present settings into the tables that are printed, so that pasting them loses nothing."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from doorward.bus.errors import cause_of
from doorward.ops.devices.found import Found
from doorward.shared.site.settings import Sensor

CAMERAS = {"camera", "rpicam"}
"""These take the same keys."""
UNSEEN = {"channel", "continuous"}
"""No device can tell these, so what was found is only the usual value."""


def keeping_settings(path: Path, door: str, everything: list[Found]) -> list[Found]:
    """The file is not validated, since it may be half written. Nor do variables override it."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return everything
    except (OSError, ValueError) as error:
        return [Found(str(path), f"cannot be read, so its keys are not kept: {cause_of(error)}"), *everything]
    return [
        _merged(found, _table(settings, f"doors.{door}.{found.table}")) if found.table else found
        for found in everything
    ]


def _table(settings: Any, name: str) -> Mapping[str, Any]:
    for part in name.split("."):
        settings = settings.get(part) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def _merged(found: Found, present: Mapping[str, Any]) -> Found:
    sources = {str(keys.get("source")).lower() for keys in (found.keys, present)}
    if len(sources) > 1 and sources != CAMERAS:  # Another source's own keys would be refused.
        present = {key: value for key, value in present.items() if key in Sensor.model_fields}
    kept = {
        key: value
        for key, value in present.items()
        if key != "simulated" and (key not in found.keys or key in UNSEEN)  # A board says if it is simulated.
    }
    return replace(found, keys={**found.keys, **kept})
