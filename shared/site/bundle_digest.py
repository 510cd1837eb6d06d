"""Sums up a door's bundle, so that the PC can tell whether a Pi runs from the one that it would make now."""

import hmac
import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from doorward.bus.identity import Directory, Secrets
from doorward.bus.reports import BundleDigest
from doorward.shared.site.addresses import Broker
from doorward.shared.site.folder import STANDBY_FOLDER, Site
from doorward.shared.site.settings import Door, Settings

Files = Mapping[Path, bytes]
"""By their paths within the bundle."""

_BUNDLE, _STANDBY = Site(Path()), Site(Path(STANDBY_FOLDER))


def digest_of(files: Files, actuator: Secrets) -> BundleDigest:
    """It is keyed with the actuator's secret, because dashboards hear it and settings may hold a camera's password."""

    def keyed(part: object) -> str:
        text = json.dumps(part, sort_keys=True).encode()
        return hmac.digest(actuator.signing_key.encode(), text, "sha256")[:16].hex()

    standby = _table(files[_STANDBY.settings_path]) if _STANDBY.settings_path in files else {}
    algorithms = standby.get("matchers", {})
    tunings = [_STANDBY.tuning_path(m, name) for m, its in algorithms.items() for name in its["algorithms"]]
    directory = Directory.model_validate_json(files[_BUNDLE.directory_path])
    return BundleDigest(
        settings=keyed([_meaning(files[_BUNDLE.settings_path]), algorithms]),
        directory=keyed(directory.model_dump(mode="json", exclude_defaults=True)),
        calibrations=keyed([files.get(path, b"").hex() for path in tunings]),
    )


def read_digest(bundle: Site, actuator: Secrets) -> BundleDigest | None:
    """Of the files on this machine now. None if they make no sense alone, as when variables complete the settings."""
    paths = [bundle.settings_path, bundle.directory_path]
    if standby := bundle.standby:
        paths += [standby.settings_path, *standby.folder.glob("calibration/*.json")]
    with suppress(OSError, ValueError, KeyError):
        return digest_of({path.relative_to(bundle.folder): path.read_bytes() for path in paths}, actuator)
    return None


def _meaning(settings: bytes) -> dict[str, Any]:
    """Leaves out layout and defaults, which differ from one release to the next."""
    table, fields = _table(settings), Settings.model_fields
    broker = Broker.model_validate(table.pop("broker", {}))
    doors = {name: Door.model_validate(door) for name, door in table.pop("doors").items()}
    return {
        **{name: value for name, value in table.items() if value != fields[name].default},
        "broker": broker.model_dump(mode="json", exclude_defaults=True),
        "doors": {name: door.model_dump(mode="json", exclude_defaults=True) for name, door in doors.items()},
    }


def _table(settings: bytes) -> dict[str, Any]:
    return tomllib.loads(settings.decode("utf-8-sig"))
