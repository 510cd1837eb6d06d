"""Puts a door's standby together. On one bus it follows the PC, and on the other it is the door's registry."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from zoneinfo import ZoneInfo

import structlog

from doorward.bus import procedures as p
from doorward.bus.calls import Caller, NoAnswer, Server
from doorward.bus.client import Bus
from doorward.bus.errors import Problem, cause_of, with_place
from doorward.bus.identity import DirectoryFile
from doorward.bus.reports import Revision
from doorward.bus.stored import write_stored
from doorward.bus.topics import REVISION
from doorward.services.registry import door_copy
from doorward.services.registry.door_modes import DoorModes
from doorward.services.registry.doors import Doors
from doorward.services.registry.standby.allowance import Allowance
from doorward.services.registry.standby.records import Records
from doorward.services.registry.standby.tables import orders_in
from doorward.services.registry.standby.templates import Templates
from doorward.shared.site.folder import MAIN, REGISTRY, Site, standby_identity
from doorward.shared.site.offline import HOUR_S
from doorward.shared.site.outbox import PROMPT_S, Outbox
from doorward.shared.site.uptime import uptime_s

SYNC_S = 0.25
SYNC_TIMEOUT_S = 5.0
ANNOUNCE_S = 2.0

log = structlog.get_logger()


class Standby:
    def __init__(self, site: Site, bundle: Site, pc: Bus, local: Bus) -> None:
        self._pc, self._local, self._door = pc, local, site.door(None)
        self._caller, self._copy_path = Caller(pc), site.copy_path
        self._verifier = DirectoryFile(bundle.directory_path).parties()[REGISTRY.name].verifier
        self._digest = door_copy.settings_digest(site.settings, pc.identity)
        self._edition, self._synced_edition_path = (
            site.edition_path.read_bytes(),
            site.folder / "state" / "edition",
        )
        self._is_new_bundle = True
        with suppress(OSError):
            self._is_new_bundle = self._synced_edition_path.read_bytes() != self._edition
        limit_s = site.settings.doors[self._door].offline_hours * HOUR_S
        self._allowance = Allowance(site.allowance_path, limit_s, uptime_s())
        self.outbox = Outbox(pc, self._caller, site.outbox_path(pc.identity.name), tells_time=True)
        zone = ZoneInfo(site.settings.timezone)
        self._records = Records(self._door, zone, self._digest, self._allowance, self.outbox)
        self._templates = Templates(self._door)
        self._modes = DoorModes(local, site.settings.doors, self._records, self._records)
        self._has_new_copy, self._renewed_at = asyncio.Event(), float("-inf")
        self._trouble: str | None = None
        self._parts: dict[bytes, door_copy.Part] = {}
        self._charge()
        with suppress(Problem, OSError):  # Then it has none, and says so.
            self._take(self._copy_path.read_bytes(), is_stored=True)

        server, vault = Server(local), door_copy.vault_of(pc.identity)
        Doors(local, site.settings.doors, self._records, vault, self._records, self._modes).serve(server)
        server.serve(p.MANIFEST, self._templates.manifest)
        server.serve(p.FETCH, self._templates.fetch)
        local.on_connect(self._announce)
        local.every(ANNOUNCE_S, self._announce)
        pc.every(SYNC_S, self._charge)
        pc.soon(lambda: pc.spawn(self._sync_for_ever()))
        pc.soon(lambda: pc.spawn(self._fetch_for_ever()))

    async def _sync_for_ever(self) -> None:
        while True:
            is_new = False
            try:
                is_new, self._trouble = self._pc.connected and await self._sync(), None
            except NoAnswer:
                continue
            except (Problem, OSError) as error:
                self._trouble = with_place(error)
            self._report()
            await asyncio.sleep(0 if is_new else SYNC_S)  # Asking again at once acknowledges a new copy.

    async def _sync(self) -> bool:
        """Takes a newer copy if there is one, and says if so."""
        held, asked_at = self._records.copy, uptime_s()
        number, digest, made_for = (held.number, held.digest(), held.made_for) if held else (-1, "", "")
        request = p.Sync(
            number=number,
            digest=digest,
            made_for=made_for,
            settings=self._digest,
            parts=tuple(self._parts),
            locked_down=bool(held and held.locked_down),
        )
        answer = await self._caller.ask(p.SYNC, request, timeout_s=SYNC_TIMEOUT_S, door=self._door)
        if answer.number < max(number, self._allowance.number):
            if not self._is_new_bundle:
                raise Problem("the PC's records are older than the door's copy; bundle the door again")
            self._forget_copy(asked_at)
            return True
        if self._is_new_bundle:
            write_stored(self._synced_edition_path, self._edition)
            self._is_new_bundle = False
        if answer.signed_copy:
            self._take(answer.signed_copy)
        if answer.time is not None and uptime_s() - asked_at < PROMPT_S:
            self.outbox.note_time(answer.time)
        self._local.soon(self._modes.note_entry, self._door, answer.entered_at)
        self._allowance.renew(answer.number, asked_at)
        self._renewed_at = asked_at
        return answer.signed_copy is not None

    def _forget_copy(self, now: float) -> None:
        """A new bundle is an administrator's word that the PC's records count, even if they are older."""
        self._copy_path.unlink(missing_ok=True)
        self._records.copy = None
        self._allowance.renew(-1, now)

    def _take(self, signed: bytes, *, is_stored: bool = False) -> None:
        received = door_copy.receive(signed, self._door, self._verifier, self._parts)
        copy = received.copy
        if copy.number < self._allowance.number:
            raise Problem("the copy is older than one that the door has held")
        if not is_stored:
            # First, so that what the door acknowledges outlasts a power cut.
            write_stored(self._copy_path, received.whole())
        self._records.take(copy)
        self._parts = received.parts
        self._templates.follow(copy)
        self._local.soon(self._modes.adopt, self._door, orders_in(copy))
        self._local.soon(self._announce)
        self._has_new_copy.set()

    async def _fetch_for_ever(self) -> None:
        while True:
            await self._has_new_copy.wait()
            if self._pc.connected and uptime_s() - self._renewed_at < SYNC_TIMEOUT_S:
                self._has_new_copy.clear()
                try:
                    await self._templates.fetch_missing(self._caller)
                    self._local.soon(self._announce)
                    continue
                except Problem:
                    self._has_new_copy.set()
            await asyncio.sleep(SYNC_S)

    def _charge(self) -> None:
        try:
            self._allowance.charge(uptime_s())
        except OSError as error:
            self._trouble = f"cannot count the door's hours: {cause_of(error)}"
        self._report()

    def _announce(self) -> None:
        self._modes.announce(self._door)
        self._local.publish(REVISION, Revision(revision=self._templates.revision))

    def _report(self) -> None:
        fault = self._trouble or self._records.objection()
        hours = self._allowance.left_s(uptime_s()) / HOUR_S
        is_alone = uptime_s() - self._renewed_at > SYNC_TIMEOUT_S
        for bus in (self._pc, self._local):
            bus.report(
                "fault" if fault else "ready", fault or f"without the PC; {hours:.1f} hours left" * is_alone
            )


@contextmanager
def serve(site: Site) -> Iterator[None]:
    """`site` is the `standby` folder of a door's bundle."""
    bundle, door = Site(site.folder.resolve().parent), site.door(None)
    pc, local = bundle.bus(standby_identity(bundle.settings, door), door), site.bus(REGISTRY, MAIN)
    with closing(Standby(site, bundle, pc, local).outbox), local, pc:
        yield
