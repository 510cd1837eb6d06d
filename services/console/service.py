"""Runs the console: the bus on its thread, and the web server on another."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import cv2
import uvicorn

from doorward.bus.errors import Problem
from doorward.services.console.app import make_app
from doorward.services.console.console import Console
from doorward.services.console.setup import tls_files
from doorward.shared.settings import is_loopback
from doorward.shared.site import CONSOLE, Site

MAX_CONNECTIONS = 1000


@contextmanager
def serve(site: Site) -> Iterator[None]:
    cv2.setNumThreads(1)  # Frames are small, and sharing one out costs more than it saves.
    bus = site.bus(CONSOLE, "main")
    with closing(asyncio.new_event_loop()) as loop:
        console = Console(site, bus, loop)
        console.credentials.file.read()  # A damaged file should stop the start, not each request.
        server = uvicorn.Server(_config(console))
        with _listen(site) as listener, bus:
            thread = threading.Thread(
                target=loop.run_until_complete, args=(server.serve([listener]),), name="web"
            )
            thread.start()
            try:
                bus.report("ready")
                yield
            finally:
                loop.call_soon_threadsafe(console.watch.stop)
                server.should_exit = True
                thread.join()


def _config(console: Console) -> uvicorn.Config:
    host = console.settings.console.host
    certificate, key = (None, None) if is_loopback(host) else tls_files(console.site)
    if missing := [path for path in (certificate, key) if path and not path.exists()]:
        raise Problem(f"{missing[0]}: no such file; a console on {host} needs TLS, so run `doorward init`")
    config = uvicorn.Config(
        make_app(console),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        ws="none",
        lifespan="off",
        access_log=False,  # Addresses hold people's identifiers, which erasure could not reach in a log.
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    try:
        config.load()
    except OSError as error:
        raise Problem(
            f"{certificate} and {key.name if key else ''}: not a certificate and its key"
        ) from error
    return config


def _listen(site: Site) -> socket.socket:
    host, port = site.settings.console.host, site.settings.console.port
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Problem(f"the console cannot listen on {host}:{port}: {error.strerror}") from error
    # Connections inherit it. Without it each answer waits 40 ms for an acknowledgement, which halves the tones' rate.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
