"""Gives a site the keys that its settings call for. Safe to run again: it keeps what is there."""

import secrets

from doorward.bus.identity import Directory, Seat, Secrets
from doorward.bus.stored import read_stored, write_stored
from doorward.shared.deploy import mosquitto
from doorward.shared.settings import is_loopback
from doorward.shared.site import ADMIN, CONSOLE, Site


def provision(site: Site) -> None:
    admit(site, [ADMIN, CONSOLE, *site.seats()])
    # With a database but no key, a new key would only hide the loss.
    if not site.storage_key_path.exists() and not site.database_path.exists():
        write_stored(site.storage_key_path, secrets.token_bytes(32))
    _certify(site)


def admit(site: Site, seats: list[Seat]) -> None:
    """Lists each seat in the directory, with new keys if it has none or they were revoked."""
    before = read_stored(site.directory_path, Directory) if site.directory_path.exists() else Directory()
    site.secrets_path(ADMIN.name).parent.mkdir(mode=0o700, exist_ok=True)
    parties = dict(before.parties)
    for seat in seats:
        path = site.secrets_path(seat.name)
        if not path.exists() or site.secrets(seat.name).party(seat).signing_key in before.revoked:
            write_stored(path, Secrets.generate(seat.name))
        parties[seat.name] = site.secrets(seat.name).party(seat)
    if parties != before.parties:
        write_stored(site.directory_path, Directory(parties=parties, revoked=before.revoked), mode=0o644)
    if site.settings.broker.kind == "mosquitto":
        mosquitto.write_settings(site)


def _certify(site: Site) -> None:
    broker, console = site.settings.broker, site.settings.console
    if not broker.tls and is_loopback(console.host):
        return
    from doorward.shared.deploy.certificates import BROKER_LIFE, CONSOLE_LIFE, Authority, machine_names

    authority = Authority(site)
    if broker.tls:
        hosts = [broker.host, "localhost", "127.0.0.1"]
        authority.certify(mosquitto.folder_of(site) / "broker.crt", hosts, BROKER_LIFE)
    hosts = [console.host, broker.host, *machine_names()]
    authority.certify(site.folder / "tls" / "console.crt", hosts, CONSOLE_LIFE)
