"""The embedded broker: amqtt on loopback, for a site on one machine."""

import asyncio
import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from amqtt.broker import Broker
from amqtt.contexts import Action, BaseContext
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin
from amqtt.session import Session

from doorward.bus.acl import is_allowed
from doorward.bus.errors import Problem
from doorward.bus.identity import DirectoryFile, Party, password_digest

_is_allowed = lru_cache(maxsize=4096)(is_allowed)


class Gate(BaseAuthPlugin, BaseTopicPlugin):  # type: ignore[misc]
    """Checks passwords and topics against the site's directory."""

    @dataclass
    class Config:
        directory: str

    def __init__(self, context: BaseContext) -> None:
        super().__init__(context)
        self._directory = DirectoryFile(Path(self.config.directory))

    async def authenticate(self, *, session: Session) -> bool:
        return self._party(session) is not None

    async def topic_filtering(self, *, session: Session, topic: str, action: Action) -> bool:
        # Any filter may be subscribed to; what matters is each message's delivery.
        party = self._party(session)
        return party is not None and (
            action == Action.SUBSCRIBE or _is_allowed(party, topic, publishing=action == Action.PUBLISH)
        )

    def _party(self, session: Session) -> Party | None:
        """Asked at each message, so that a revocation also ends a connection's use."""
        party = self._directory.parties().get(session.username or "")
        known = party and hmac.compare_digest(party.password_digest, password_digest(session.password or ""))
        return party if known else None


@contextmanager
def embedded_broker(host: str, port: int, directory: Path) -> Iterator[None]:
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{host}:{port}"}},
        "session_expiry_interval": 1,
        "plugins": {f"{__name__}.Gate": {"directory": str(directory)}},
    }
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()

    async def start() -> Broker:
        broker = Broker(config)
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
