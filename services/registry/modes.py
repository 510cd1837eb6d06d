"""Which mode a door is in."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date, datetime

from doorward.bus.records import DoorSchedule
from doorward.bus.reports import Mode
from doorward.shared.site.hours import period_start


@dataclass(frozen=True)
class Orders:
    """What has been ordered at a door, and when it last let somebody in. Times are seconds since 1970."""

    locked_down: bool = False
    released: bool = False
    held_until: float | None = None
    entered_at: float | None = None


def mode_of(orders: Orders, schedule: DoorSchedule, now: datetime | None, holidays: Container[date]) -> Mode:
    """The first that applies. While the clock is in doubt `now` is None, and no time unlocks a door."""
    if orders.locked_down:
        return "locked-down"
    if orders.released:
        return "released"
    if now is None:
        return "normal"
    if orders.held_until and now.timestamp() < orders.held_until:
        return "hold-open"
    if began := period_start(schedule, now, holidays):
        has_been_entered = began.timestamp() <= (orders.entered_at or 0) <= now.timestamp()
        if has_been_entered or not schedule.after_first_person:
            return "scheduled"
    return "normal"
