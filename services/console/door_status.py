"""What a door is doing, beside what it was ordered to do."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from doorward.bus.procedures import Rules
from doorward.bus.reports import DoorMode, DoorState
from doorward.shared.site.days_off import DaysOff
from doorward.shared.site.hours import Hours, is_within
from doorward.shared.site.offline import OfflineStatus

DAYS_AHEAD = 8


@dataclass(frozen=True)
class DoorStatus:
    state: DoorState | None
    """None while the door is offline."""
    order: DoorMode | None
    """None while the registry does not say."""
    offline: OfflineStatus | None = None
    """Of a door that has `offline_hours`."""
    is_visible: bool = True
    """False while the console itself is cut off from the broker, when the door may be working as usual."""

    @property
    def decides_alone(self) -> bool:
        """Whether it does, or for all the PC knows may."""
        return self.offline is not None and self.offline.may_admit_alone

    @property
    def misses_lock_down(self) -> bool:
        """Whether it may be admitting people although it was ordered to lock down."""
        is_behind = self.offline is not None and self.offline.is_behind and not self.offline.holds_lock_down
        return is_behind and self.ordered == "locked-down" and self.differs

    @property
    def doing(self) -> str | None:
        return self.state.mode if self.state else None

    @property
    def ordered(self) -> str | None:
        return self.order.mode if self.order else None

    @property
    def differs(self) -> bool:
        """Whether the door is not known to obey its order. An offline door is not remarked on for a normal one."""
        return self.ordered not in (None, self.doing or "normal")

    @property
    def facts(self) -> list[str]:
        """What a page's notices may rest on. live.js takes a notice away when its fact is gone."""
        holds = {
            "locked-down": self.ordered == "locked-down",
            "lock-down-unconfirmed": self.ordered == "locked-down" and self.differs,
            "not-locked-down": self.ordered != "locked-down",
            "hold-open": self.ordered == "hold-open",
            "released": self.ordered == "released",
            "not-kept-open": self.ordered not in ("hold-open", "released"),
            "unheard": not (self.offline and self.offline.has_heard),
        }
        return [fact for fact in holds if holds[fact]]

    def is_in(self, mode: str) -> bool:
        """Whether the door is in a mode, or has been ordered into it."""
        return mode in (self.doing, self.ordered)


def end_of_mode(door: str, order: DoorMode | None, rules: Rules | None, now: datetime) -> datetime | None:
    """When the mode that was ordered ends by itself, if it does."""
    if order and order.until:
        return datetime.fromtimestamp(order.until, now.tzinfo)
    if order and order.mode == "scheduled" and rules and door in rules.schedules:
        return end_of_hours(rules.schedules[door], now, DaysOff(rules.calendar))
    return None


def end_of_hours(hours: Hours, now: datetime, days_off: DaysOff) -> datetime | None:
    """The next end of a period that no other period carries on from."""
    days = (now.date() + timedelta(ahead) for ahead in range(DAYS_AHEAD))
    ends = (datetime.combine(day, window.end, now.tzinfo) for day in days for window in hours.windows or ())
    return min((end for end in ends if end > now and not is_within(hours, end, days_off)), default=None)
