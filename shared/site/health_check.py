"""Lets a health check ask a service on the same machine how it is, with no key and nothing written to disk."""

import asyncio
import hashlib
import socket
import time
from contextlib import suppress
from pathlib import Path

from doorward.bus.client import Bus
from doorward.bus.reports import Status

TIMEOUT_S = 3.0


def probe_address(folder: Path, name: str, instance: str) -> str:
    """Where a service answers probes: a socket in Linux's abstract namespace, which vanishes with its process."""
    return "\0doorward-" + hashlib.sha256(bytes(folder.resolve() / name / instance)).hexdigest()[:32]


def answer_probes(bus: Bus, address: str) -> None:
    """Tells each probe the service's status. It runs on the handlers' thread, so a stuck service does not answer."""

    def tell(_reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(bus.status.model_dump_json().encode())
        writer.close()

    async def listen() -> None:
        # Not on Linux, or a replica has the name: neither should stop a service.
        with suppress(OSError):
            async with await asyncio.start_unix_server(tell, address) as server:
                await server.serve_forever()

    bus.soon(lambda: bus.spawn(listen()))


def probe(address: str) -> Status | None:
    """Asks a service for its status. None if no such service runs on this machine."""
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(TIMEOUT_S)
        try:
            line.connect(address)
            with line.makefile("rb") as answer:
                return Status.model_validate_json(answer.read())
        except TimeoutError:
            return Status(state="fault", detail="it is running but does not answer", time=time.time())
        except OSError:
            return None
