"""The embedded broker: amqtt on loopback, for a site on one machine."""

import asyncio
import hmac
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import BrokerError
from amqtt.session import Session

from doorward.bus.acl import is_allowed
from doorward.bus.errors import Problem
from doorward.bus.identity import DirectoryFile, Party, password_digest

STOP_S = 2.0

_is_allowed = lru_cache(maxsize=4096)(is_allowed)


class SiteBroker(Broker):  # type: ignore[misc]
    """amqtt, held to the site's directory.

    Its plug-ins would do, but each call of one pauses a walk over the subscriptions, which fails if another
    client subscribes meanwhile. These methods never pause such a walk.
    """

    def __init__(self, host: str, port: int, directory: DirectoryFile) -> None:
        listener = {"type": "tcp", "bind": f"{host}:{port}"}
        super().__init__({"listeners": {"default": listener}, "session_expiry_interval": 1, "plugins": {}})
        self._directory = directory

    async def serve_until(self, stop: Future[None]) -> None:
        """amqtt's own shutdown may stall on one client, and leave the rest connected."""
        await asyncio.wrap_future(stop)
        for server in self._servers.values():
            server.instance.close()

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        with suppress(asyncio.CancelledError), closing(writer):
            await super().stream_connected(reader, writer, listener_name)

    async def _authenticate(self, session: Session, _listener: object) -> bool:
        return self._party(session) is not None

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        # Any filter may be subscribed to; what matters is each message's delivery.
        party = self._party(session)
        return party is not None and (
            action == Action.SUBSCRIBE or _is_allowed(party, topic, publishing=action == Action.PUBLISH)
        )

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        # amqtt calls this at each connection for everybody's subscriptions, not only the newcomer's.
        if any(subscriber is session for subscriber, _ in self.subscriptions.get(subscription[0], [])):
            await super()._publish_retained_messages_for_subscription(subscription, session)

    def _party(self, session: Session) -> Party | None:
        """Asked at each message, so that a revocation also ends a connection's use."""
        party = self._directory.parties().get(session.username or "")
        known = party and hmac.compare_digest(party.password_digest, password_digest(session.password or ""))
        return party if known else None


@contextmanager
def embedded_broker(host: str, port: int, directory: Path) -> Iterator[None]:
    started: Future[None] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            broker = SiteBroker(host, port, DirectoryFile(directory))
            await broker.start()
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(None)
            await broker.serve_until(stop)

    # `asyncio.run` ends by cancelling each connection's task, which closes it.
    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="broker", daemon=True)
    thread.start()
    try:
        started.result()
    except BrokerError as error:
        raise Problem(f"cannot listen on {host}:{port}; is it in use? Change broker.port") from error
    try:
        yield
    finally:
        stop.set_result(None)
        thread.join(STOP_S)
