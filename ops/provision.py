"""Gives a site the keys, certificates and broker settings that it calls for. Safe to run again."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from doorward.bus.errors import Problem
from doorward.bus.identity import Directory, Secrets, ServiceIdentity
from doorward.bus.stored import read_stored, write_stored
from doorward.bus.topics import CARD
from doorward.ops import mosquitto
from doorward.ops.certificates.renewal import certify
from doorward.ops.placement import is_bundle, refuse_lookalike
from doorward.services.card_reader.keys import make_key
from doorward.shared.site.folder import ADMIN, CONSOLE, JSON_FEED, RESTORE, Site, unmade_marker
from doorward.shared.site.locking import locked

MOUNTED = ("calibration", "inbox", "mosquitto", "tls")
"""Folders that compose.yaml mounts, so they must exist even while empty."""


def provision(site: Site) -> None:
    """Makes what a site lacks and keeps the rest. What was revoked stays so, and a bundle is left as it is."""
    refuse_lookalike(site)
    if is_bundle(site):
        return
    with changing_directory(site) as directory:
        for name, party in list(directory.parties.items()):
            if party.door and party.door not in site.settings.doors:
                del directory.parties[name]
        _add_parties(site, directory, [ADMIN, CONSOLE, JSON_FEED, *site.identities()], renew=False)
        for name, door in site.settings.doors.items():
            if CARD in door.sensors and not site.reader_key_path(name).exists():
                make_key(site, name)
        for folder in MOUNTED:
            (site.folder / folder).mkdir(mode=0o700, exist_ok=True)
        if site.settings.alerts:
            site.alerts_folder.mkdir(mode=0o700, exist_ok=True)
        certify(site)
    # Last, so that a first start that was cut short is still taken for one.
    if _is_being_made(site):
        write_stored(site.storage_key_path, secrets.token_bytes(32))


def admit(site: Site, identities: list[ServiceIdentity]) -> None:
    """Lists each service in the directory, with new keys if it has none or they were revoked."""
    with changing_directory(site) as directory:
        _add_parties(site, directory, identities, renew=True)


@contextmanager
def changing_directory(site: Site) -> Iterator[Directory]:
    """Lends the directory for one change at a time, so none undoes a revocation. Then rewrites what follows."""
    require_whole(site)
    with locked(site.folder / "keys"):
        before = _read_directory(site)
        directory = Directory(parties=dict(before.parties), revoked=set(before.revoked))
        yield directory
        if directory != before:
            write_stored(site.directory_path, directory, mode=0o644)
        share_with_containers(site)
        if site.settings.broker.kind == "mosquitto":
            mosquitto.write_settings(site)


def require_whole(site: Site) -> None:
    refuse_lookalike(site)  # First, as missing settings have the clearer message.
    if is_bundle(site):
        raise Problem(f"{site.folder} is one door's bundle; run this where the site was made")


def share_with_containers(site: Site) -> None:
    """Copies files to `public` for containers. The site's folder holds every key, and a mounted file goes stale."""
    for path in (site.directory_path, site.authority_path):
        if path.exists():
            write_stored(site.public_folder / path.name, path.read_bytes(), mode=0o644)


def _read_directory(site: Site) -> Directory:
    """Only a site that has no trace of a past starts with an empty one."""
    traces = (site.directory_path, site.database_path, site.public_folder, *site.folder.glob("keys/*"))
    if not any(path.exists() for path in traces):
        site.database_path.parent.mkdir(mode=0o700, exist_ok=True)
        write_stored(unmade_marker(site.database_path), b"")
    if not site.directory_path.exists() and _is_being_made(site):
        return Directory()
    try:
        return read_stored(site.directory_path, Directory)
    except Problem as problem:
        raise Problem(f"{problem}. It lists the keys that were revoked, so {RESTORE}") from None


def _is_being_made(site: Site) -> bool:
    return unmade_marker(site.database_path).exists() and not site.storage_key_path.exists()


def _add_parties(site: Site, directory: Directory, identities: list[ServiceIdentity], *, renew: bool) -> None:
    for identity in identities:
        name, path = identity.name, site.secrets_path(identity.name)
        revoked = path.exists() and site.secrets(name).party(identity).signing_key in directory.revoked
        if revoked and not renew:
            directory.parties.pop(name, None)
            continue
        if revoked or not path.exists():
            write_stored(path, Secrets.generate(name))
        directory.parties[name] = site.secrets(name).party(identity)
