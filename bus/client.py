"""A party's end of the bus: checked messages in, signed messages out."""

import asyncio
import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Literal, Self

import structlog

from doorward.bus import codec
from doorward.bus.codec import Dropped, Received
from doorward.bus.errors import Problem
from doorward.bus.identity import DirectoryFile, Secrets, password_digest
from doorward.bus.link import Endpoint, Link
from doorward.bus.messages import Side, new_token
from doorward.bus.reports import Status
from doorward.bus.topics import STATUS, Address, M, Topic

HEARTBEAT_S = 5.0
REMEMBERED_STREAMS = 20_000
REMEMBERED_TOPICS = 1024

log = structlog.get_logger()


@dataclass(frozen=True)
class _Route:
    topic: Topic[Any]
    only: dict[str, str]
    handler: Callable[[Received[Any]], object]


class Bus:
    """Publishes and receives a site's messages, and runs a service's handlers and timers.

    Those run one at a time in `loop`, on the bus's own thread, so services need no locks.
    Subscribe first, then enter it as a context manager. `publish`, `report` and `soon` work from any thread.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        me: Secrets,
        directory: DirectoryFile,
        instance: str | None = None,
        standby: tuple[Endpoint, DirectoryFile] | None = None,
    ) -> None:
        """Prepares a connection. With an `instance` it is a service's, and reports its status under that name.

        A door's own services may also have the broker and the directory of its `standby`. They then hear both brokers.
        """
        if me.name not in directory.parties():
            raise Problem(f"{me.name} is not in this site's directory; run `doorward init`")
        self.identity = directory.parties()[me.name]
        self._me, self._shares = me, endpoint.shares
        self.side: Side = "pc"
        """Where it publishes what is meant for matchers, a decider or a registry."""
        self._status_address = {"service": self.identity.service, "instance": instance} if instance else None
        self._status: tuple[Literal["ready", "starting", "fault", "offline"], str] = ("starting", "")
        self._faulty: tuple[str, ...] = ()
        self._routes: list[_Route] = []
        self._routes_for = lru_cache(REMEMBERED_TOPICS)(self._find_routes)  # No route is added once entered.
        self._on_connect: list[Callable[[], object]] = [self._publish_status]
        self._latest: OrderedDict[tuple[str, str, str], int] = OrderedDict()
        self._run, self._sequence, self._sending = new_token(), itertools.count(), threading.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self.loop = asyncio.new_event_loop()
        self.loop.set_exception_handler(_log_failure)
        self._thread = threading.Thread(target=self.loop.run_forever, name="handlers", daemon=True)
        sides: dict[Side, tuple[Endpoint, DirectoryFile] | None] = {
            "pc": (endpoint, directory),
            "door": standby,
        }
        self._directories = {side: its[1] for side, its in sides.items() if its}
        self._links = {
            side: Link(its[0], me, partial(self._receive, side), self._connected, self._last_will)
            for side, its in sides.items()
            if its
        }
        self._link, self._receiving = self._links["pc"], threading.Lock()
        self.every(HEARTBEAT_S, self._publish_status)

    def __enter__(self) -> Self:
        self._thread.start()
        for link in self._links.values():
            link.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.report("offline", "stopped")
        for link in self._links.values():
            link.stop()
        self.soon(self._stop_loop)
        self._thread.join()
        self.loop.close()

    @property
    def connected(self) -> bool:
        return any(link.ready.is_set() for link in self._links.values())

    @property
    def has_standby(self) -> bool:
        return "door" in self._links

    @property
    def status(self) -> Status:
        state, detail = self._status if self.connected else ("offline", self._link.trouble)
        return Status(state=state, detail=detail, time=time.time())

    def wait_connected(self, timeout_s: float = 3.0) -> None:
        if not self._link.ready.wait(timeout_s):
            raise Problem(f"{self._link.trouble}; is the site running (`doorward up`)?")

    def subscribe(
        self,
        topic: Topic[M],
        handler: Callable[[Received[M]], object],
        *,
        group: str | None = None,
        **only: str,
    ) -> None:
        """Has `handler` receive all of `topic` that this party may read, or `only` some. A `group` shares the load."""
        if self._thread.is_alive():
            raise RuntimeError("subscribe before the bus is entered")
        if group:
            # Mosquitto lets any login join any group, and so make its messages go missing. This name is secret.
            group = password_digest(f"{self._me.password}/{group}")[:32]
        self._routes.append(_Route(topic, only, handler))
        prefix = f"$share/{group}/" if group and self._shares else ""
        for allowed in topic.filters(self.identity, publishing=False):
            for link in self._links.values():
                link.subscribe(prefix + allowed, topic.qos)

    def publish(self, topic: Topic[M], message: M, **address: str) -> None:
        self.send(self._links if topic.stays_at_door else [self.side], topic, message, address)

    def send(self, sides: Iterable[Side], topic: Topic[M], message: M, address: Address) -> None:
        """Publishes through the brokers of these sides, under one number, so that it counts once."""
        with self._sending:  # Numbered and sent in the same order.
            sequence = next(self._sequence)
            for side in self._links.keys() & sides:
                parties = self._directories[side].parties().values()
                payload = codec.encode(topic, address, message, self._me, parties, self._run, sequence)
                if len(payload) > topic.max_bytes:
                    raise Problem(
                        f"a message of {len(payload):,} bytes is over the limit of {topic.max_bytes:,}"
                    )
                self._links[side].send(topic.name(address), payload, topic.qos, topic.retained)

    def report(
        self,
        state: Literal["ready", "starting", "fault", "offline"],
        detail: str = "",
        faulty: tuple[str, ...] = (),
    ) -> None:
        if (state, detail) != self._status and self._status_address:
            self._status, self._faulty = (state, detail), faulty
            (log.warning if state == "fault" else log.info)(state, **({"detail": detail} if detail else {}))
            self._publish_status()

    def on_connect(self, action: Callable[[], object]) -> None:
        self._on_connect.append(action)

    def soon(self, action: Callable[..., object], *arguments: object) -> None:
        if not self.loop.is_closed():
            self.loop.call_soon_threadsafe(action, *arguments)

    def later(self, delay_s: float, action: Callable[..., object], *arguments: object) -> asyncio.TimerHandle:
        """Runs an action after a delay. Call it only from a handler."""
        return self.loop.call_later(delay_s, action, *arguments)

    def every(self, period_s: float, action: Callable[[], object]) -> None:
        def repeat() -> None:
            self.later(period_s, repeat)
            action()

        self.soon(self.later, period_s, repeat)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs a coroutine beside the handlers, such as one that waits for an answer. Call it only from a handler."""
        task = self.loop.create_task(work)
        self._tasks.add(task)  # The loop holds tasks only weakly.
        task.add_done_callback(self._tasks.discard)

    def _stop_loop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.loop.call_later(0.01, self.loop.stop)  # Time for the tasks to unwind.

    def _connected(self) -> None:
        for action in self._on_connect:
            self.soon(action)

    def _find_routes(self, name: str) -> list[tuple[_Route, Address]]:
        matches = [(route, route.topic.address(name)) for route in self._routes]
        return [(route, at) for route, at in matches if at is not None and route.only.items() <= at.items()]

    def _receive(self, side: Side, name: str, payload: bytes, retained: bool) -> None:
        routes = self._routes_for(name)
        if not routes:
            return  # Meant for another of this service's algorithms.
        topic, address = routes[0][0].topic, routes[0][1]
        try:
            if retained and not topic.retained:
                raise Dropped("retained")
            if not topic.may_read(self.identity, address):
                raise Dropped("meant for another door, modality or caller")
            received = codec.decode(topic, address, payload, self._me, self._directories[side].parties())
        except Dropped as why:
            (log.debug if retained and topic.retained else log.warning)("dropped", topic=name, why=str(why))
            return
        with self._receiving:  # Each broker has its own thread, and the handlers must get one order.
            if self._is_new(name, received):
                for route, _ in routes:
                    self.soon(route.handler, replace(received, side=side))
            elif not (self.has_standby or retained):  # With two brokers, most messages come twice.
                log.warning("dropped", topic=name, why="replayed or out of order")

    def _is_new(self, name: str, received: Received[Any]) -> bool:
        """After a restart this memory is empty; attempt ids and challenges are what keep a replay harmless."""
        stream = (received.sender.name, received.run, name)
        if received.sequence <= self._latest.get(stream, -1):
            return False
        self._latest[stream] = received.sequence
        self._latest.move_to_end(stream)
        if len(self._latest) > REMEMBERED_STREAMS:
            self._latest.popitem(last=False)
        return True

    def _publish_status(self) -> None:
        if self._status_address:
            state, detail = self._status
            status = Status(state=state, detail=detail, time=time.time(), faulty=self._faulty)
            self.publish(STATUS, status, **self._status_address)

    def _last_will(self) -> tuple[str, bytes] | None:
        if not self._status_address:
            return None
        will = Status(state="offline", detail="lost its connection", time=time.time())
        # A run of its own, or it would look older than everything sent after it was made.
        payload = codec.encode(STATUS, self._status_address, will, self._me, (), new_token(), 0)
        return STATUS.name(self._status_address), payload


def _log_failure(_loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # The context's own text would show the handler's arguments, which may hold a sample.
    log.error("a handler failed", exc_info=context.get("exception"))
