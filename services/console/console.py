"""The parts of a running console, which its pages share."""

import asyncio
import copy
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from starlette.requests import Request

from doorward.bus import procedures as p
from doorward.bus.client import Bus
from doorward.bus.errors import Problem
from doorward.bus.permissions import Operator, OperatorRole
from doorward.bus.records import Profile
from doorward.services.console.credentials import Credentials, Session
from doorward.services.console.drafts import Draft
from doorward.services.console.failed_sign_ins import PERIOD_S
from doorward.services.console.memory import Expiring, Throttle
from doorward.services.console.monitor import Monitor
from doorward.services.console.pairing import Pairings
from doorward.services.console.routes import Routes
from doorward.services.console.screen_controller import ScreenController
from doorward.services.console.screen_view import CAMERA_FAULTS
from doorward.services.console.state import Screen, StateFile
from doorward.services.console.tokens import bearer
from doorward.shared.roster.faces import FaceImport
from doorward.shared.roster.plan import Plan
from doorward.shared.roster.sheet import Sheet
from doorward.shared.site.admin import CHANGE_TIMEOUT_S, Admin
from doorward.shared.site.door_control import DoorControl
from doorward.shared.site.folder import Site

ITSELF = Operator("console", OperatorRole.AUDITOR)
"""The console apart from any request. It only reads, so nothing can be changed in nobody's name."""
API = "/api/"
UNFINISHED_S = 1800
SWEEP_S = 60


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(API))


@dataclass(frozen=True)
class Scene:
    """Somebody at one of the demo's doors."""

    who: str
    choices: dict[str, str]
    files: dict[str, Path]
    take: int
    playing: asyncio.Task[None]
    began: float = field(default_factory=time.time)


class Console:
    """What the pages share. All of it runs on the bus's thread, so it needs no locks."""

    def __init__(self, site: Site, bus: Bus) -> None:
        self.site, self.settings, self.zone = site, site.settings, ZoneInfo(site.settings.timezone)
        self.admin = Admin(bus, site.settings, ITSELF)
        self.credentials = Credentials(site, file := StateFile(site))
        self.pairings = Pairings(site, file)
        self.routes = Routes()
        """The application fills it in."""
        self.monitor = Monitor(site, self.admin)
        self.doors = DoorControl(self.admin, site)
        self.screen_controllers = {
            door: ScreenController(self.monitor, self.admin, door, site.settings)
            for door in site.settings.doors
        }
        self.drafts: Expiring[Draft] = Expiring(UNFINISHED_S, 20)
        self.imports: Expiring[Sheet] = Expiring(UNFINISHED_S, 5)
        self.previews: Expiring[Plan] = Expiring(UNFINISHED_S, 5)
        self.face_imports: Expiring[FaceImport] = Expiring(8 * UNFINISHED_S, 5)
        self.pin_throttle = Throttle()
        self.scenes: dict[str, Scene] = {}
        self.frame_workers = ThreadPoolExecutor(2)
        """Judges camera frames. Each thread must load the cascades, so there are few."""
        for held in (self.drafts, self.imports, self.previews, self.face_imports):
            bus.every(SWEEP_S, held.sweep)
        bus.every(PERIOD_S, self.credentials.failures.end_period)

    def acting_as(self, operator: Operator) -> Self:
        """The console for one request: the same parts, with an `admin` that acts as that operator."""
        theirs = copy.copy(self)
        theirs.admin = self.admin.acting_as(operator)
        theirs.doors = self.doors.acting_as(operator)
        return theirs

    def cookie(self, kind: Literal["session", "screen"]) -> str:
        """The name of a cookie. It holds the port, since browsers share cookies among all the sites on one host."""
        return f"doorward-{kind}-{self.settings.console.port}"

    def session(self, request: Request) -> Session | None:
        return self.credentials.session(request.cookies.get(self.cookie("session"), ""))

    def operator(self, request: Request) -> Operator | None:
        """Who is asking, as of now. The API takes only a token, and the pages take only a sign-in."""
        if is_api(request):
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            return bearer(self.credentials.file.read(), token.strip()) if scheme.lower() == "bearer" else None
        return session.operator if (session := self.session(request)) else None

    def can(self, path: str, method: str = "GET") -> bool:
        """Whether this request's operator may use a route."""
        return self.routes.allow(self.admin.operator.role, path, method)

    def screen(self, request: Request) -> Screen | None:
        secret = request.cookies.get(self.cookie("screen"))
        screen = self.pairings.screen(secret) if secret else None
        return screen if screen and screen.door in self.settings.doors else None

    def camera_faults(self, door: str) -> dict[str, str]:
        """What is wrong with the cameras of a door's fixed screens, in words, by each screen's name."""
        memory = self.screen_controllers[door].memory
        fixed = (
            screen for screen in self.pairings.everything() if screen.door == door and not screen.personal
        )
        return {
            screen.label: CAMERA_FAULTS[fault] for screen in fixed if (fault := memory(screen).camera_fault)
        }

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def door(self, name: str) -> str:
        if name not in self.settings.doors:
            raise Problem(f"there is no door {name!r}")
        return name

    async def ask(self, procedure: p.Procedure[p.Q, p.A], request: p.Q, timeout_s: float = 10) -> p.A:
        self.monitor.require_registry()
        return await self.admin.ask(procedure, request, timeout_s=timeout_s)

    async def change(self, procedure: p.Procedure[p.Q, p.A], request: p.Q) -> p.A:
        return await self.ask(procedure, request, CHANGE_TIMEOUT_S)

    async def profile(self, identifier: str, key: str | None = None) -> Profile:
        """Fetches a person's record. With a `key`, it refuses if they are gone, whoever has their identifier now."""
        return await self.ask(p.GET_PERSON, p.RecordId(id=identifier, key=key))

    async def erase(self, who: p.RecordId) -> None:
        """Erases a person, and any enrolment of theirs that is under way."""
        await self.change(p.ERASE, who)
        self.drafts.sweep(lambda draft: draft.profile.key == who.key)

    async def rules(self) -> p.Rules:
        return await self.ask(p.GET_RULES, p.Nothing())

    async def everybody(self) -> list[Profile]:
        self.monitor.require_registry()
        return await self.admin.list_people(brief=True)
