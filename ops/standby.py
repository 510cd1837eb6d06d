"""The `standby` folder of a door's bundle: a small site of its own, which decides while the PC cannot.

It has its own broker, on loopback, and its own keys. The PC's directory lists none of those, so none can speak for
the site. A new bundle may be copied over an old one, so each file that matters is always written.
"""

import hmac
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import tomli_w

from doorward.bus.calls import Caller
from doorward.bus.errors import Problem
from doorward.bus.identity import Directory, Secrets
from doorward.bus.messages import new_token
from doorward.bus.stored import write_stored
from doorward.ops import mosquitto
from doorward.ops.placement import Placement, is_bundle, write_placement
from doorward.shared.site.addresses import is_loopback
from doorward.shared.site.bundle_digest import Files
from doorward.shared.site.folder import NO_TUNING, STANDBY_FOLDER, Site, standby_identity
from doorward.shared.site.outbox import Outbox
from doorward.shared.site.outbox_file import waiting_rows

_HEADING = "# Written by `doorward bundle`. Edit the site's own file, and make this bundle again.\n"


def standby_files(site: Site, door: str, bundle_settings: str) -> Files:
    """The standby's settings and calibrations. A door with no `offline_hours` has none."""
    its, standby = site.settings.doors[door], Site(Path(STANDBY_FOLDER))
    if not its.offline_hours:
        return {}
    algorithms = {modality: site.settings.algorithms(modality) for modality in its.modalities}
    settings = tomllib.loads(bundle_settings) | {
        "standby": True,
        "broker": {"kind": "mosquitto", "port": its.standby_port},
        "matchers": {modality: {"algorithms": names} for modality, names in algorithms.items()},
    }
    files = {standby.settings_path: (_HEADING + tomli_w.dumps(settings)).encode()}
    for modality, names in algorithms.items():
        for name in names:
            tuning = site.tuning_path(modality, name)
            files[standby.tuning_path(modality, name)] = tuning.read_bytes() if tuning.exists() else NO_TUNING
    return files


def require_own_port(site: Site, door: str) -> None:
    """With a broker on loopback every door runs on this one machine, so their standbys cannot share a port."""
    broker, doors = site.settings.broker, site.settings.doors
    if not (doors[door].offline_hours and is_loopback(broker.host)):
        return
    ports = {f"the standby of {name}": one.standby_port for name, one in doors.items() if one.offline_hours}
    port = ports.pop(f"the standby of {door}")
    for holder, taken in (
        ports | {"the broker": broker.port, "the console": site.settings.console.port}
    ).items():
        if taken == port:
            raise Problem(
                f"{site.settings_path}: on one machine, {door} cannot share port {port} with {holder};"
                f" set another standby_port under [doors.{door}]"
            )


def clear_standby(bundle: Site) -> None:
    """Takes away what an earlier bundle wrote. It keeps `state`, where rows may wait for the audit log."""
    shutil.rmtree(bundle.public_folder / STANDBY_FOLDER, ignore_errors=True)
    for path in (bundle.folder / STANDBY_FOLDER).glob("*"):
        if path.is_file():
            path.unlink()
        elif path.name not in ("state", "mosquitto"):
            shutil.rmtree(path)


def equip_standby(site: Site, standby: Site, door: str) -> None:
    """Gives it its keys and its broker, once it has its `standby_files`."""
    standby.folder.chmod(0o700)
    (standby.folder / "state").mkdir(mode=0o700, exist_ok=True)
    write_placement(standby, Placement(bundle_of=door))
    write_stored(standby.edition_path, new_token().encode(), mode=0o644)
    parent = site.secrets(standby_identity(site.settings, door).name)
    keys = {identity: _derived(parent, identity.name) for identity in standby.identities()}
    keys |= {identity: site.secrets(identity.name) for identity in site.door_identities(door)}
    for secrets in keys.values():
        write_stored(standby.secrets_path(secrets.name), secrets)
    parties = {identity.name: secrets.party(identity) for identity, secrets in keys.items()}
    write_stored(standby.directory_path, Directory(parties=parties), mode=0o644)
    mosquitto.write_settings(standby)


def share_standby(bundle: Site, standby: Site) -> None:
    """Copies what is no key to `public`, which every container at the door sees."""
    tunings = standby.folder.glob("calibration/*")
    for path in (standby.settings_path, standby.directory_path, standby.edition_path, *tunings):
        write_stored(bundle.public_folder / path.relative_to(bundle.folder), path.read_bytes())


def outboxes_with_rows(bundle: Site) -> dict[Path, int]:
    """How many rows for the audit log wait in each of the standby's outboxes."""
    paths = sorted((bundle.folder / STANDBY_FOLDER).glob("state/*.outbox"))
    return {path: count for path in paths if (count := waiting_rows(path))}


@contextmanager
def winding_up(bundle: Site) -> Iterator[None]:
    """At a door that no longer has a standby, deletes that one's copy, and sends the PC the rows that it left."""
    with ExitStack() as stack:
        if is_bundle(bundle) and not bundle.standby:
            Site(bundle.folder / STANDBY_FOLDER).copy_path.unlink(missing_ok=True)
            identity = standby_identity(bundle.settings, bundle.door(None))
            if (paths := outboxes_with_rows(bundle)) and bundle.secrets_path(identity.name).exists():
                bus = bundle.bus(identity)
                caller = Caller(bus)
                for path in paths:
                    stack.enter_context(closing(Outbox(bus, caller, path)))
                stack.enter_context(bus)
        yield


def _derived(parent: Secrets, name: str) -> Secrets:
    """The same in each bundle until the door is revoked, so that a new one cuts off no service that is running."""

    def part(purpose: str) -> str:
        return hmac.digest(parent.signing_key.encode(), f"{name} {purpose}".encode(), "sha256").hex()

    return Secrets(
        name=name, signing_key=part("signing"), sealing_key=part("sealing"), password=part("password")
    )
