"""The embedded broker: amqtt on loopback, for a site on one machine."""

import asyncio
import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import BrokerError
from amqtt.session import Session

from doorward.bus.acl import is_allowed
from doorward.bus.errors import Problem
from doorward.bus.identity import DirectoryFile, Party, password_digest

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

    async def shutdown(self) -> None:
        # amqtt stops listening last, by when a client that it has dropped may be back.
        for server in self._servers.values():
            server.instance.close()
        await super().shutdown()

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
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()

    async def start() -> Broker:
        broker = SiteBroker(host, port, DirectoryFile(directory))
        await broker.start()
        return broker

    try:
        broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    except BrokerError as error:
        raise Problem(f"cannot listen on {host}:{port}; is it in use? Change broker.port") from error
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(asyncio.wait_for(broker.shutdown(), 2), loop).exception()
