"""Runs the console: a web server in the bus's event loop."""

import asyncio
import errno
import gc
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import uvicorn

from doorward.bus.errors import Problem, cause_of
from doorward.services.console.app import make_app
from doorward.services.console.console import Console
from doorward.services.console.setup import tls_files
from doorward.shared.site.addresses import is_loopback
from doorward.shared.site.folder import CONSOLE, MAIN, Site

MAX_CONNECTIONS = 1000
LOOK_S = 2.0


@contextmanager
def serve(site: Site) -> Iterator[None]:
    cv2.setNumThreads(1)  # Frames are small, and sharing one out costs more than it saves.
    bus = site.bus(CONSOLE, MAIN)
    console = Console(site, bus)
    with console.credentials.file.change():
        pass  # A state that is damaged, lost or cannot be written should stop the start.
    server = uvicorn.Server(_config(console))
    bus.every(LOOK_S, lambda: _check_files(console, server.config.ssl))
    gc.freeze()  # Or an export's garbage would have the collector walk every library again and again.
    with _listen(site) as listener, bus:
        serving = asyncio.run_coroutine_threadsafe(server.serve([listener]), bus.loop)
        try:
            bus.report("ready")
            yield
        finally:
            bus.soon(console.monitor.stop)
            server.should_exit = True
            serving.result()
            console.credentials.failures.end_period()


def _check_files(console: Console, tls: ssl.SSLContext | None) -> None:
    """Takes up a renewed certificate, and reports damage to the console's files for as long as it lasts."""
    try:
        console.credentials.file.read()
        if tls:
            with _reading_certificate(console.site):
                # First into a spare context, since a load that fails leaves one unable to serve.
                for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tls):
                    context.load_cert_chain(*tls_files(console.site))
    except Problem as problem:
        console.admin.bus.report("fault", str(problem))
    else:
        console.admin.bus.report("ready")


@contextmanager
def _reading_certificate(site: Site) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        certificate, key = tls_files(site)
        raise Problem(
            f"{certificate} and {key.name}: not a certificate and its key; run `doorward init`"
        ) from error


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
    with _reading_certificate(console.site):
        config.load()
    return config


def _listen(site: Site) -> socket.socket:
    host, port = site.settings.console.host, site.settings.console.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cure = "; stop what holds that port, or change console.port" * (error.errno == errno.EADDRINUSE)
        raise Problem(f"the console cannot listen on {host}:{port}: {cause_of(error)}{cure}") from error
    # Connections inherit it. Without it each answer waits 40 ms for an acknowledgement, which halves the tones' rate.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
