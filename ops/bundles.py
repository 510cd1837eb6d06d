"""What leaves the site's machine, a door's bundle or a dashboard's login, and how it is revoked."""

import re
import shlex
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field

from doorward.bus.errors import Problem
from doorward.bus.identity import Directory, Role, Secrets, ServiceIdentity
from doorward.bus.permissions import OperatorRole
from doorward.bus.reports import BundleDigest
from doorward.bus.stored import read_stored, write_stored
from doorward.bus.topics import CARD, JSON_ROOT
from doorward.ops.placement import Bundled, Placement, read_placement, write_placement
from doorward.ops.provision import admit, changing_directory, provision, require_whole, share_with_containers
from doorward.ops.standby import clear_standby, equip_standby, require_own_port, share_standby, standby_files
from doorward.services.card_reader.keys import read_keys
from doorward.shared.site.bundle_digest import Files, digest_of
from doorward.shared.site.folder import BACKUP, Site, standby_identity

DASHBOARD_PREFIX = "dashboard-"
LOGIN = "login.json"
SHARED_SETTINGS = ("timezone", "throwaway", "broker", "card_bits")
_BUNDLE_HEADING = "# One door's part of a site. Edit the site's own file, and make this bundle again.\n"


class Login(BaseModel):
    """A dashboard's broker login. It has no signing or sealing key, so it can neither publish nor unseal."""

    format: Literal[1] = 1
    host: str
    port: int
    tls: bool
    username: str
    password: str = Field(repr=False)


def make_bundle(site: Site, door: str, out: Path) -> Site:
    """Writes a site's folder that runs one door. It keeps the door's keys, unless they were revoked."""
    require_whole(site)
    if door not in site.settings.doors:
        raise Problem(f"no door {door!r}; choose from {', '.join(site.settings.doors)}")
    if not site.settings.broker.tls:
        raise Problem(
            f'{site.settings_path}: a bundle needs a broker with TLS; under [broker] set kind = "mosquitto",'
            " tls = true, port = 8883 and as host this machine's name or address, or 127.0.0.1 to rehearse here"
        )
    require_own_port(site, door)
    bundle, identities = Site(out), _identities(site, door)
    prepare_folder(out, is_ours=read_placement(bundle).bundle_of == door)
    write_placement(bundle, Placement(bundle_of=door))
    provision(site)
    admit(site, identities)
    files = _files(site, door)
    clear_standby(bundle)
    for path, content in files.items():
        write_stored(out / path, content, mode=0o600 if path.suffix == ".toml" else 0o644)
    write_stored(bundle.authority_path, site.authority_path.read_bytes(), mode=0o644)
    for identity in identities:
        write_stored(bundle.secrets_path(identity.name), site.secrets(identity.name))
    if CARD in site.settings.doors[door].sensors:
        write_stored(bundle.reader_key_path(door), read_keys(site, door))
    (out / "inbox").mkdir(exist_ok=True)
    if standby := bundle.standby:
        equip_standby(site, standby, door)
        share_standby(bundle, standby)
    share_with_containers(bundle)
    _place(
        site,
        door,
        away=True,
        bundled=Bundled(digest=current_digest(site, door), offline_hours=hours_alone(site, door)),
    )
    return bundle


def current_digest(site: Site, door: str) -> BundleDigest:
    """Of the bundle that `make_bundle` would write now."""
    return digest_of(_files(site, door), site.secrets(site.door_identities(door)[-1].name))


def hours_alone(site: Site, door: str) -> float:
    """For how long, at most, a door's Pi may admit people once it is cut off from the site."""
    placement, its = read_placement(site), site.settings.doors.get(door)
    record = placement.bundled.get(door)
    return max(record.offline_hours if record else 0, its.offline_hours if its else 0)


def make_login(site: Site, name: str, out: Path) -> Login:
    """Writes a dashboard's login into `out`. Asked again, it gives the same login, unless that was revoked."""
    require_whole(site)
    identity, broker = _dashboard(name), site.settings.broker
    is_ours = (out / LOGIN).exists() and read_stored(out / LOGIN, Login).username == identity.name
    prepare_folder(out, is_ours=is_ours)
    provision(site)
    admit(site, [identity])
    password = site.secrets(identity.name).password
    login = Login(
        host=broker.host, port=broker.port, tls=broker.tls, username=identity.name, password=password
    )
    write_stored(out / LOGIN, login)
    write_stored(out / "mosquitto_sub", f"-u {login.username}\n-P {password}\n".encode())
    if broker.tls:
        write_stored(out / site.authority_path.name, site.authority_path.read_bytes(), mode=0o644)
    return login


def watch_command(site: Site, login: Login, out: Path) -> str:
    """The shell command that prints the JSON topics.

    mosquitto_sub reads the login from the file of its own name, so the password stays out of `ps` and the history.
    """
    trust = ["--cafile", str(out / site.authority_path.name)] * login.tls
    words = ["mosquitto_sub", "-h", login.host, "-p", str(login.port), *trust, "-t", JSON_ROOT + "#"]
    return f"XDG_CONFIG_HOME={shlex.quote(str(out))} {shlex.join(words)}"


def revoke_door(site: Site, door: str) -> None:
    """Revokes every key that a door ever had, also for a sensor or a door that has since left the settings."""
    require_whole(site)
    known = {name.partition(".")[2] for name in _key_names(site) if "." in name}
    if door not in known:
        raise Problem(f"no door {door!r}; choose from {', '.join(sorted(known))}")
    revoke_parties(site, [name for name in _key_names(site) if name.partition(".")[2] == door])
    _place(site, door, away=True)


def bring_back(site: Site, door: str) -> None:
    """Has a revoked door run on the site's own machine again, under new keys."""
    admit(site, site.door_identities(site.door(door)))
    _place(site, door, away=False)


def revoke_dashboard(site: Site, name: str) -> None:
    require_whole(site)
    known = [n.removeprefix(DASHBOARD_PREFIX) for n in _key_names(site) if n.startswith(DASHBOARD_PREFIX)]
    if name not in known:
        raise Problem(f"no dashboard {name!r}; this site has {', '.join(known) or 'none'}")
    revoke_parties(site, [DASHBOARD_PREFIX + name])


def _identities(site: Site, door: str) -> list[ServiceIdentity]:
    """A door that once had a standby keeps that one's key, to send the rows that it may have left."""
    standby = standby_identity(site.settings, door)
    is_needed = bool(site.settings.doors[door].offline_hours) or site.secrets_path(standby.name).exists()
    return site.door_identities(door) + [standby] * is_needed


def _files(site: Site, door: str) -> Files:
    """The parts of a bundle that follow from the site's settings, directory and calibrations."""
    bundle, settings = Site(Path()), _door_settings(site, door)
    directory = _door_directory(site, door).model_dump_json(indent=2) + "\n"
    own = {bundle.settings_path: settings.encode(), bundle.directory_path: directory.encode()}
    return {**own, **standby_files(site, door, settings)}


def _place(site: Site, door: str, *, away: bool, bundled: Bundled | None = None) -> None:
    before = read_placement(site)
    records = {name: record for name, record in (before.bundled | {door: bundled}).items() if record}
    doors = before.away | {door} if away else before.away - {door}
    write_placement(site, Placement(away=doors, bundled=records))


def revoke_parties(site: Site, names: list[str]) -> None:
    """The key files stay: they are how provisioning knows not to make new ones."""
    with changing_directory(site) as directory:
        for name in names:
            if party := directory.parties.pop(name, None):
                directory.revoked.add(party.signing_key)
            if site.secrets_path(name).exists():
                signer = read_stored(site.secrets_path(name), Secrets).signer
                directory.revoked.add(bytes(signer.verify_key).hex())


def _key_names(site: Site) -> list[str]:
    listed = read_stored(site.directory_path, Directory).parties
    return sorted({*listed, *(path.stem for path in (site.folder / "keys").glob("*.json"))})


def _dashboard(name: str) -> ServiceIdentity:
    if not re.fullmatch(r"[a-z0-9_-]{1,30}", name):
        raise Problem(f"{name!r} cannot name a dashboard; use up to 30 small letters, digits, - and _")
    return ServiceIdentity(service=DASHBOARD_PREFIX + name, role=Role.DASHBOARD)


def prepare_folder(out: Path, *, is_ours: bool) -> None:
    if not is_ours and out.exists() and any(out.iterdir()):
        raise Problem(f"{out} already holds something else; name another folder with --out")
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    (out / ".gitignore").write_text("*\n")


def _door_settings(site: Site, door: str) -> str:
    """The door's settings as they were written, so a Pi that has yet to be upgraded meets no key that is new to it.

    Other doors are left out: their cameras' addresses may hold passwords.
    """
    wanted: dict[str, Any] = dict.fromkeys(SHARED_SETTINGS, True)
    chosen = {"format": site.settings.format} | site.settings.model_dump(
        mode="json", include=wanted | {"doors": {door}}, exclude_unset=True, exclude_none=True, by_alias=True
    )
    return _BUNDLE_HEADING + tomli_w.dumps(chosen)


def _door_directory(site: Site, door: str) -> Directory:
    parties = read_stored(site.directory_path, Directory).parties
    # An auditor's key, like a dashboard's login or the alerts or backup service, has no dealings with a door.
    heard = {
        n: p
        for n, p in parties.items()
        if p.role not in (Role.DASHBOARD, Role.ALERTER)
        and p.held_to != OperatorRole.AUDITOR
        and n != BACKUP.name
    }
    return Directory(parties={n: p for n, p in heard.items() if p.door in (None, door)})
