"""What administrators ask the alerts service. No message holds a destination's address."""

from typing import Literal

from doorward.bus.messages import Message, Slug, Text
from doorward.bus.permissions import May
from doorward.bus.procedures.call import Nothing, Procedure
from doorward.bus.reports import AlarmKind
from doorward.bus.topics import ALERTER

AlertKind = Literal[AlarmKind, "spoof", "failures", "down", "disk", "backup", "certificate"]


class DestinationName(Message):
    name: Slug


class DestinationStatus(DestinationName):
    service: Text | None
    """Such as `Slack`. Nil if its address cannot be used."""
    kinds: tuple[AlertKind, ...]
    names: bool
    """Whether its messages may name people."""
    waiting: int
    """How many messages it has yet to take."""
    trouble: Text | None
    """Why the last try failed."""


class OpenIncident(Message):
    kind: AlertKind
    title: Text
    since: float
    """In seconds since 1970."""


class AlertsReport(Message):
    destinations: tuple[DestinationStatus, ...]
    incidents: tuple[OpenIncident, ...]
    """Those that have not cleared, oldest first."""


GET_ALERTS = Procedure("alerts/get-report", Nothing, AlertsReport, server=ALERTER, needs=May.WATCH)
TEST_ALERTS = Procedure("alerts/send-test", DestinationName, Nothing, server=ALERTER, needs=May.ADMINISTER)
