"""Reads a source's own keys from its `[doors.DOOR.sensors.MODALITY]` table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from doorward.bus.errors import Problem, first_mistake
from doorward.shared.site.folder import Site
from doorward.shared.source import OptionsT


def source_options(site: Site, door: str, modality: str, kind: type[OptionsT]) -> OptionsT:
    """Checks the keys, and takes paths as relative to the site's folder."""
    options = kind.model_validate(site.settings.doors[door].sensors[modality].model_extra)
    options.check_door(site.settings.doors[door], modality)
    paths = {key: site.folder / value for key, value in options if isinstance(value, Path)}
    for key in paths:
        # Between double quotes, TOML reads the \f of inbox\front as a control character.
        if re.search(r"[\\\x00-\x1f]", str(getattr(options, key))):
            raise Problem(f"{key}: write a path with /, not with \\")
    return options.model_copy(update=paths)


@contextmanager
def blaming_settings(site: Site, door: str, modality: str) -> Iterator[None]:
    """Has any mistake name the sensor's table in the settings."""
    place = f"{site.settings_path}: doors.{door}.sensors.{modality}"
    try:
        yield
    except ValidationError as error:
        raise Problem(f"{place}.{first_mistake(error)}") from None
    except Problem as problem:
        raise Problem(f"{place}: {problem}") from None
