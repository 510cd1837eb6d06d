"""What administrators do, as they would ask for it through each interface."""

from typing import NamedTuple


class Feature(NamedTuple):
    """A request is a method, a path and any form, JSON or `@file`. Each `$name` is filled in for every try."""

    name: str
    command: str = ""
    console: str = ""
    api: str = ""
    """Its path is under `/api/v1`."""
    once: bool = False
    """It takes too long to repeat, or would change nothing the second time."""
    moves_locks: bool = False
    """The doors are put back to normal after each try."""


_WHO = "id=$id&key=$key"
_HOURS = "days-1=0&days-1=1&start=08:00&end=18:00"
_LOGIN = "password=$password&again=$password"

FEATURES = (
    Feature("List alarms", "alarms", api="GET /alarms"),
    Feature(
        "Acknowledge an alarm",
        "alarms acknowledge $alarm",
        "POST /alarms/acknowledge alarms=$alarm",
        "POST /alarms/$alarm/acknowledge",
    ),
    Feature("List people", "people", "GET /people", "GET /people"),
    Feature("Search people", "people --search 17", "GET /people?search=17", "GET /people?search=17"),
    Feature("Show a person", "people show $id", "GET /person?id=$id", "GET /people/$id"),
    Feature(
        "Add a person",
        "enrol $new --name Anna --card $new",
        "POST /people/new id=$new&name=Anna",
        'POST /people {"id": "$new", "name": "Anna"}',
    ),
    Feature(
        "Suspend a person",
        "people suspend $id",
        f"POST /person/suspend {_WHO}&on=1",
        'PATCH /people/$id {"suspended": true}',
    ),
    Feature(
        "Add a card",
        "people set $id --card $new",
        f"POST /person/card/add {_WHO}&card=$new",
        'POST /people/$id/cards {"number": "$new"}',
    ),
    Feature(
        "Mark a card as lost",
        "people cards $id --lost $card_number",
        f"POST /person/card {_WHO}&card=$card&state=lost",
        'PATCH /people/$id/cards/$card {"lost": true}',
    ),
    Feature(
        "Set a PIN",
        "people pin $id",
        f"POST /person/pin {_WHO}&pin=$new",
        'PUT /people/$id/pin {"pin": "$new"}',
    ),
    Feature("A camera frame, to its tone", console="POST /enrol/frame?$draft&modality=face @$portrait"),
    Feature("Why not, at one door", "why $id --door front", "GET /why?id=$id&door=front"),
    Feature("Why not, at every door", "why $id", "GET /why?id=$id"),
    Feature("Export people", "people export $scratch/$new.csv", "GET /people.csv"),
    Feature(
        "Check an import of everybody", "people import $sheet --dry-run", "UPLOAD /people/import @$sheet"
    ),
    Feature("Rename everybody", "people import $sheet --yes", api="PATCH /people $renaming", once=True),
    Feature("List groups", "groups", "GET /groups", "GET /groups"),
    Feature(
        "Add a group with hours",
        "groups set $new --door lab --hours 'Mon-Tue 08:00-18:00'",
        f"POST /group name=$new&doors=lab&{_HOURS}",
        'POST /groups {"name": "$new", "doors": ["lab"], "hours": "Mon-Tue 08:00-18:00"}',
    ),
    Feature("List holidays", "holidays", "GET /holidays"),
    Feature(
        "Add closed days", "holidays close $later --name $new", "POST /holidays/closed name=$new&first=$later"
    ),
    Feature("List visitors", "visitors", "GET /visitors", "GET /visitors"),
    Feature(
        "Give a pass",
        "visitors add Anna --door lab",
        "POST /visitors/new name=Anna&doors=lab&first_day=$later&last_day=$later",
        'POST /visitors {"name": "Anna", "doors": ["lab"]}',
    ),
    Feature(
        "End a pass",
        "visitors end $visitor",
        "POST /visitor/end id=$visitor&key=$visitor_key",
        "DELETE /visitors/$visitor",
    ),
    Feature("Show the doors", "doors", "GET /", "GET /doors"),
    Feature(
        "Open a door", "doors open lab", "POST /doors/open door=lab", "POST /doors/lab/open", moves_locks=True
    ),
    Feature(
        "Release a door",
        "doors release lab",
        "POST /doors/release door=lab",
        "POST /doors/lab/release",
        moves_locks=True,
    ),
    Feature(
        "Lock down every door",
        "doors lock-down $doors",
        "POST /doors/lock-down $door_fields",
        "POST /lock-down",
        moves_locks=True,
    ),
    Feature(
        "Set a door's hours",
        "doors schedule store --hours 'Mon-Tue 08:00-18:00'",
        f"POST /door door=lab&shown={{}}&{_HOURS}",
        once=True,
    ),
    Feature("Audit, the latest rows", "audit", "GET /audit", "GET /audit"),
    Feature("Audit, one person", "audit --person $id", "GET /audit?person=$id", "GET /audit?person=$id"),
    Feature(
        "Audit, one door on one day",
        "audit --door lab --since $day --until $day",
        "GET /audit?door=lab&first=$day&last=$day",
        "GET /audit?door=lab&since=$day&until=$day",
    ),
    Feature(
        "Audit, the latest of a year",
        "audit --since $year_ago --until $later",
        "GET /audit?first=$year_ago&last=$later",
        "GET /audit?since=$year_ago&until=$later",
    ),
    Feature("Audit, a rare kind", "audit --kind fire", "GET /audit?kind=fire", "GET /audit?kind=fire"),
    Feature(
        "Audit, a word in no row", "audit nowhere", "GET /audit?search=nowhere", "GET /audit?search=nowhere"
    ),
    Feature(
        "Export a day of the log",
        "audit --csv --since $day --until $day",
        "GET /audit.csv?first=$day&last=$day",
        "GET /audit/export?since=$day&until=$day",
    ),
    Feature("Export the whole log", "audit --csv", "GET /audit.csv", "GET /audit/export", once=True),
    Feature("Verify the log", "audit --verify", once=True),
    Feature("Report who may enter", "report access", "GET /reports/access"),
    Feature(
        "Report a month's entries",
        "report entries --csv --since $day --until $month_on",
        "GET /reports/entries.csv?first=$day&last=$month_on",
        once=True,
    ),
    Feature(
        "Report a person's year",
        "report entries --person $id --since $year_ago",
        "GET /reports/entries?person=$id&first=$year_ago",
        once=True,
    ),
    Feature("Sign in", console="POST /login name=$operator&password=$password"),
    Feature(
        "Add an operator",
        "operators add c$new --role guard",
        f"POST /operators name=p$new&role=guard&{_LOGIN}",
    ),
    Feature("Make a token", "token t$new --role guard", "POST /tokens name=t$new&role=guard&days=1"),
    Feature("List alerts", "alerts", "GET /alerts"),
    Feature("Test an alert", "alerts test hook", "POST /alerts/test name=hook", once=True),
    Feature("Scrape the metrics", api="GET $metrics"),
    Feature("Make a scheduled backup", "backups now", once=True),
    Feature("Make a dashboard's login", "dashboard d$new --out $scratch/$new"),
    Feature("Make a door's bundle", "bundle store --out $scratch/$new", once=True),
    Feature("Erase a person", "people erase $id --yes", f"POST /person/erase {_WHO}", "DELETE /people/$id"),
)
