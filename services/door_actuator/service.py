"""Joins one door's attempts and modes to its lock."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import structlog

from doorward.bus.calls import Caller
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.messages import Attempt, Command, Guidance, Trigger
from doorward.bus.permissions import TO_TRIGGER
from doorward.bus.reports import DoorMode, DoorState
from doorward.bus.topics import ATTEMPT, CARD, COMMAND, GUIDANCE, TRIGGER
from doorward.services.door_actuator import sounds
from doorward.services.door_actuator.alarms import Alarms, Siren
from doorward.services.door_actuator.attempts import Attempts, LiveAttempt
from doorward.services.door_actuator.board import Board, BoardState
from doorward.services.door_actuator.lock import Lock
from doorward.services.door_actuator.memory import Memory
from doorward.services.door_actuator.modes import Modes
from doorward.services.door_actuator.needs import unmet_need
from doorward.services.door_actuator.protocol import VERSION
from doorward.services.door_actuator.reports import Reports
from doorward.services.door_actuator.wiegand import WiegandRelay
from doorward.shared.sensing.tones import TONES_HZ
from doorward.shared.site.bundle_digest import read_digest
from doorward.shared.site.folder import Site
from doorward.shared.site.outbox import Outbox
from doorward.shared.source import DeviceFault

REPEAT_S = 1.0

log = structlog.get_logger()


class Actuator:
    def __init__(self, bus: Bus, site: Site, door: str, port: str) -> None:
        settings = site.settings.doors[door]
        self._bus, self._door, self._settings = bus, door, settings
        self._attempts = Attempts(settings.time_allowed_s, slows_down=site.settings.throwaway != "trial")
        self._memory = Memory(site.state_path(door))
        self._attempts.count_failures(self._memory.kept.failures, time.monotonic())
        self._alarms = Alarms(settings.lock.held_open_s, knows_exits=settings.lock.request_to_exit)
        self._siren, self._on_fire, registry = Siren(), False, Caller(bus)
        self.outbox = Outbox(bus, registry, site.outbox_path(bus.identity.name), tells_time=bus.has_standby)
        # Without a standby it is the registry that refuses, and a stale lock-down would only keep people out.
        self._attempts.locked_down = self._memory.kept.locked_down and bus.has_standby
        self._modes = Modes(
            bus,
            registry,
            door,
            locked_down=self._attempts.locked_down,
            on_broadcast=self._on_broadcast,
            on_time=self.outbox.note_time,
            on_news=self._on_news_of_mode,
        )
        self._bundle = read_digest(site, site.secrets(bus.identity.name))
        first_state = DoorState(
            lock="unknown", bundle=self._bundle, slowed=self._attempts.is_slowed(time.monotonic())
        )
        self._reports = Reports(bus, self.outbox, door, first_state)
        self._record = self._reports.record
        self.board = Board(
            port,
            on_change=lambda news: bus.soon(self._on_board, news),
            on_exit_button=lambda: bus.soon(self._on_exit_button),
            on_wiegand=lambda bits: self._wiegand.pass_on(bits),
        )
        self._wiegand: WiegandRelay = WiegandRelay(bus, door, self.board.signal)
        self._lock = Lock(self.board, self._record)
        bus.subscribe(TRIGGER, self._on_trigger)
        bus.subscribe(COMMAND, self._on_command)
        bus.subscribe(GUIDANCE, self._on_guidance)
        bus.every(REPEAT_S, self._on_tick)

    def _on_trigger(self, received: Received[Trigger]) -> None:
        trigger = received.message
        is_typed = trigger.purpose == "code" and CARD in received.sender.modalities
        asks_for_more = not (trigger.purpose == "entry" or is_typed) or trigger.claim or trigger.seconds
        if asks_for_more and received.sender.role != Role.ADMIN:
            log.warning("dropped", why="a sensor may ask only for a plain entry, and a keypad for a code")
            return
        if not received.sender.may(TO_TRIGGER[trigger.purpose]):
            log.warning("dropped", why=f"its key's role may not ask for the purpose {trigger.purpose}")
            return
        earlier = self._attempts.live
        decider = None if received.sender.role == Role.ADMIN else self._modes.sides.decider(time.monotonic())
        if live := self._attempts.begin(trigger, time.monotonic(), decider):
            self._announce(live)
            if earlier and earlier.trigger.purpose != "capture":
                self._record("undecided", earlier.id)
        elif self._attempts.is_slowed(time.monotonic()):
            self._play(sounds.WAIT)
        self._update_state()

    def _announce(self, live: LiveAttempt, repeated: bool = False) -> None:
        if self._attempts.live is not live:
            return
        remaining_s = live.ends_at - time.monotonic()
        if remaining_s > 0:
            fault = str(self._lock.reported) if isinstance(self._lock.reported, DeviceFault) else None
            attempt = Attempt(
                id=live.id,
                trigger=live.trigger,
                remaining_s=remaining_s,
                repeated=repeated,
                fault=fault,
                decider=live.decider,
                continues=live.continues,
            )
            self._bus.publish(ATTEMPT, attempt, door=self._door)
            self._bus.later(min(REPEAT_S, remaining_s), self._announce, live, True)
            return
        self._attempts.abandon()
        self._update_state()
        if live.trigger.purpose != "capture":
            self._record("undecided", live.id)
            self._play(sounds.REJECT)

    def _on_command(self, received: Received[Command]) -> None:
        command = received.message
        if not self._attempts.close(command, time.monotonic(), received.side):
            log.warning("dropped", why="a command for no live attempt", attempt=command.attempt)
            return
        opened = False
        if command.outcome == "accept" and not self._attempts.locked_down:
            opened = self._unlock(command)
        else:
            self._record("stayed-locked", command.attempt)
        self._play(sounds.ACCEPT if opened else sounds.REJECT)
        self._update_state()

    def _unlock(self, command: Command) -> bool:
        try:
            self._lock.unlock(
                command.attempt, command.unlock_s or self._settings.lock.unlock_s, time.monotonic()
            )
        except DeviceFault as fault:
            log.warning("could not unlock", why=str(fault))
            self._record("lock-fault", command.attempt)
            return False
        return True

    def _on_broadcast(self, mode: DoorMode) -> None:
        self._siren.hear(mode.sounding, time.monotonic())

    def _on_news_of_mode(self) -> None:
        if self._modes.locked_down:
            self._lock_down()
        elif self._attempts.locked_down:
            self._attempts.end_lock_down()
        if moved := self._attempts.move(self._modes.sides.decider(time.monotonic())):
            self._announce(moved)
            self._reports.record_handing_over(moved.continues)
        self._drive_lock()

    def _lock_down(self) -> None:
        """Only the start of a lock-down locks, so that its repeats never cut the exit button's time short."""
        if self._attempts.locked_down:
            return
        self._lock.lock_now()
        self._alarms.lock_down()
        if ended := self._attempts.lock_down():
            self._record("stayed-locked", ended.id)
            self._play(sounds.REJECT)

    def _on_exit_button(self) -> None:
        self._lock.note_exit_button(time.monotonic())
        self._record("exit-button")

    def _on_board(self, news: BoardState | DeviceFault) -> None:
        if isinstance(news, BoardState) and self._settings.lock.simulated and news.kind != "simulated":
            # A site with simulated locks may have its spoof check off.
            news = DeviceFault("the settings say that this lock is simulated, but a real board answered")
        self._lock.reported = news
        if isinstance(news, BoardState):
            self._on_fire = news.fire == "alarm"  # A board that falls silent has not ended a fire.
        fault = str(news) if isinstance(news, DeviceFault) else unmet_need(self._settings, news)
        self._bus.report("fault" if fault else "ready", fault or "")
        self._set_fire_input()
        self._drive_lock()

    def _on_tick(self) -> None:
        self._set_fire_input()
        self._drive_lock()
        if self._siren.sounds(self._reports.state.alarm, time.monotonic()):
            self._play(sounds.ALARM)

    def _set_fire_input(self) -> None:
        board, wanted = self._lock.reported, self._settings.lock.fire
        if isinstance(board, BoardState) and board.version == VERSION and wanted == (board.fire == "off"):
            with suppress(DeviceFault):
                self.board.enable_fire(wanted)

    def _drive_lock(self) -> None:
        now = time.monotonic()
        self._lock.follow_up(now)
        self._lock.keep_open(self._modes.open_for_s(now), now)
        self._update_state()

    def _update_state(self) -> None:
        now, live = time.monotonic(), self._attempts.live
        board = self._lock.reported if isinstance(self._lock.reported, BoardState) else None
        has_contact = self._settings.lock.contact
        if board:
            self._alarms.observe(
                unlocked=board.unlocked,
                door_open=board.door_open and has_contact,
                leaving=board.leaving,
                kept_open=self._on_fire or self._modes.open_for_s(now) > 0,
                now=now,
            )
        ordered = "locked-down" if self._attempts.locked_down else self._modes.lease.mode(now)
        state = DoorState(
            lock=("unlocked" if board.unlocked else "locked") if board else "unknown",
            contact=("open" if board.door_open else "closed") if board and has_contact else "unknown",
            alarm=self._alarms.alarm(now),
            attempt=live.id if live else None,
            slowed=self._attempts.is_slowed(now),
            slowed_for_phones=self._attempts.is_slowed_for_phones(now),
            mode="fire" if self._on_fire else ordered,
            decider=self._modes.sides.decider(now),
            bundle=self._bundle,
        )
        self._memory.keep(self._attempts.failures(now), locked_down=self._attempts.locked_down)
        if state.alarm and state.alarm != self._reports.state.alarm:
            self._siren.start(state.alarm, now)
        self._reports.update(state)

    def _on_guidance(self, received: Received[Guidance]) -> None:
        if self._attempts.live:
            self._play(((TONES_HZ[received.message.pose], sounds.GUIDANCE_MS),))

    def _play(self, tune: sounds.Tune) -> None:
        if tune and self._settings.lock.buzzer:
            hertz, ms = tune[0]
            with suppress(DeviceFault):
                self.board.tone(hertz, ms)
                self._bus.later(ms / 1000, self._play, tune[1:])


@contextmanager
def serve(site: Site, identity: ServiceIdentity, port: str) -> Iterator[None]:
    door = site.door(identity.door)
    bus = site.bus(identity, door)
    actuator = Actuator(bus, site, door, port)
    board = actuator.board
    with closing(actuator.outbox), bus:
        board.start()
        try:
            yield
        finally:
            board.stop()
