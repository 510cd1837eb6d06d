"""Mosquitto's settings, passwords and ACL, from the directory and the topic table; and its process."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import time
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from doorward.bus.acl import allowed_filters
from doorward.bus.errors import Problem
from doorward.bus.identity import Directory, Party, Secrets
from doorward.bus.stored import read_stored, write_stored
from doorward.bus.topics import LARGE_BYTES
from doorward.shared.settings import Broker, is_loopback
from doorward.shared.site import Site

SETTINGS = "mosquitto.conf"
HEADING = "# Written by doorward, which overwrites any edit."
HASH_ROUNDS = 101
"""mosquitto_passwd's own number. The passwords are 192 random bits."""
START_S = 10.0


def folder_of(site: Site) -> Path:
    return site.folder / "mosquitto"


def write_settings(site: Site) -> None:
    parties = read_stored(site.directory_path, Directory).parties
    files = {
        SETTINGS: settings_lines(site.settings.broker),
        "acl": [line for party in parties.values() for line in _acl_lines(party)],
        "passwords": [_password_line(site.secrets(name)) for name in parties],
    }
    for name, lines in files.items():
        write_lines(folder_of(site) / name, lines)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    content = "\n".join([HEADING, *lines, ""]).encode()
    if not path.exists() or path.read_bytes() != content:
        write_stored(path, content)


def settings_lines(broker: Broker) -> list[str]:
    return [
        "# Start Mosquitto in this folder: it looks for these files where it is started.",
        # Started by root, it would otherwise become a user who cannot read them.
        *["user root"] * (os.geteuid() == 0),
        f"listener {broker.port}" + (f" {broker.host}" if is_loopback(broker.host) else ""),
        *["certfile broker.crt", "keyfile broker.key"] * broker.tls,
        "allow_anonymous false",
        "password_file passwords",
        "acl_file acl",
        "persistence false",
        "set_tcp_nodelay true",
        f"max_packet_size {LARGE_BYTES + 1024}",
        f"max_queued_bytes {4 * LARGE_BYTES}",
    ]


def _acl_lines(party: Party) -> list[str]:
    return [
        "",
        f"user {party.name}",
        *(f"topic read {name}" for name in allowed_filters(party, publishing=False)),
        *(f"topic write {name}" for name in allowed_filters(party, publishing=True)),
    ]


def _password_line(secrets: Secrets) -> str:
    # The same salt each time, so that the file changes only when a password does.
    salt = bytes(secrets.signer.verify_key)[:12]
    digest = hashlib.pbkdf2_hmac("sha512", secrets.password.encode(), salt, HASH_ROUNDS)
    return f"{secrets.name}:$7${HASH_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def program() -> str | None:
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


def is_listening(broker: Broker) -> bool:
    """On this machine."""
    try:
        socket.create_connection(
            (broker.host if is_loopback(broker.host) else "127.0.0.1", broker.port), 1
        ).close()
    except OSError:
        return False
    return True


class Mosquitto:
    """The program that is installed on this machine."""

    def __init__(self, site: Site, settings: str = SETTINGS, output: IO[bytes] | None = None) -> None:
        self._site, self._settings, self._output = site, settings, output

    def start(self) -> None:
        """Returns once it listens."""
        folder, broker = folder_of(self._site), self._site.settings.broker
        if not (path := program()):
            raise Problem("Mosquitto is not installed; on Debian or Ubuntu: sudo apt install mosquitto")
        if is_listening(broker):
            raise Problem(f"port {broker.port} is in use; stop what holds it, or change broker.port")
        self.process = subprocess.Popen(
            [path, "-c", self._settings], cwd=folder, stdout=self._output, stderr=self._output
        )
        give_up_at = time.monotonic() + START_S
        while not is_listening(broker):
            if self.process.poll() is not None or time.monotonic() > give_up_at:
                self.kill()
                raise Problem(f"Mosquitto could not start on {folder / self._settings}; see its log")
            time.sleep(0.02)

    def reload(self) -> None:
        """It reads the passwords, ACL and certificate again, and drops those who are no longer listed."""
        self.process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
