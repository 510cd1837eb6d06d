"""What a door screen shows and says, as one pure function of its situation. Every view tells what to do next."""

from typing import Literal

from pydantic import BaseModel, computed_field

from doorward.bus.messages import Guidance
from doorward.bus.reports import OPEN_MODES
from doorward.services.console import wording
from doorward.services.console.situation import CameraFault, Ending, Progress, Situation
from doorward.services.console.steps import open_ways, ways_without_screen
from doorward.shared.site.waits import wait_in_words
from doorward.shared.site.ways import PIN, Way

DECISION_S = 1.0
"""How long the decision and the lock's report may follow the end of an attempt."""
CAMERA_FAULTS: dict[CameraFault, str] = {
    "refused": "The browser does not allow this screen to use its camera.",
    "missing": "This screen has no camera that it can use.",
    "insecure": "The browser offers no camera, since this page is not served over HTTPS.",
    "unanswered": "The camera has not started. The browser may be asking whether to allow it.",
    "stopped": "The camera has stopped.",
}
HELP = "Please ask for help."

Phase = Literal["offline", "idle", "busy", "working", "attempt", "open", "refused", "slowed", "shut"]
Action = Literal["start", "repeat", "keypad", "photograph", "pair"]
Priority = Literal["prompt", "warning", "outcome"]
_PRIORITIES: dict[Phase, Priority] = {
    "open": "outcome", "refused": "outcome", "shut": "outcome", "offline": "warning", "slowed": "warning",
}  # fmt: skip
_BUTTONS: dict[Action, str] = {
    "start": "Start",
    "repeat": "Repeat",
    "keypad": "Type my PIN",
    "photograph": "Photograph my hand",
    "pair": "Pair again",
}


class View(BaseModel):
    """All that a screen is told. It has no place for a score, a name, or the decider's reason."""

    phase: Phase
    title: str
    sentences: tuple[str, ...] = ()
    warning: str = ""
    action: Action = "repeat"
    """Of the large button."""
    attempt: str | None = None
    by_sensor: bool = False
    """The attempt began at a sensor, so whoever left a dialog open may be gone."""
    has_card: bool = False
    """A card has said who it is, so a PIN needs no identifier."""
    camera: str | None = None
    """The modality to photograph now."""
    camera_fault: CameraFault | None = None
    """As the screen reported it. A screen that knows better reports again."""
    guidance: Guidance | None = None
    """From the door's own camera."""

    @computed_field
    def button(self) -> str:
        return _BUTTONS[self.action]

    @computed_field
    def speech(self) -> list[tuple[str, Priority]]:
        """An attempt's sentences are apart, so that none is said again when another changes."""
        said = [f"{self.title}.", *self.sentences]
        if self.phase == "working" and not self.sentences:
            said = []  # It would only delay the outcome.
        elif self.phase != "attempt":
            said = [" ".join(said)]
        warning: list[tuple[str, Priority]] = [(self.warning, "warning")] if self.warning else []
        return warning + [(text, _PRIORITIES.get(self.phase, "prompt")) for text in said]


def view(now: Situation) -> View:
    """The first of these that applies."""
    shown = _link(now) or _mode(now) or _service(now) or _attempt(now) or _outcome(now) or _waiting(now)
    if about := now.progress or now.ending:
        shown = shown.model_copy(update={"attempt": about.id, "by_sensor": bool(about.begun_with)})
    return shown.model_copy(update={"camera_fault": now.camera_fault})


def obstacle(now: Situation) -> View | None:
    """Why the door would take no new attempt from this screen."""
    return _service(now) or _in_use(now) or _slowed(now)


def blocked(wait_s: float) -> str:
    return f"Too many wrong tries. Try that number again in {wait_in_words(wait_s)}, or ask for help."


def _say(phase: Phase, title: str, *sentences: str, action: Action = "repeat", warning: str = "") -> View:
    said = tuple(filter(None, sentences))
    return View(phase=phase, title=title, sentences=said, action=action, warning=warning)


def _link(now: Situation) -> View | None:
    if now.link == "unpaired":
        why = "This screen is no longer paired with a door. Ask a manager for a new pairing code."
        return _say("offline", "Not paired", why, action="pair")
    if now.link == "lost":
        return _say("offline", "Out of service", "This screen has lost its connection.", _at_the_door(now))
    return None


def _mode(now: Situation) -> View | None:
    if not (state := now.state):
        return None
    is_unlocked, is_enrolling = state.lock == "unlocked", now.progress and now.progress.purpose == "capture"
    if state.mode == "fire":
        return _say("shut", "Fire alarm", "The door is unlocked for escape." * is_unlocked, "Do not go in.")
    if state.mode in OPEN_MODES and is_unlocked and not is_enrolling:
        return _say("open", "Unlocked", "The door is open to everybody. Come in.")
    # An attempt goes on, so that the log can say who came.
    if state.mode == "locked-down" and not now.progress:
        return _say("shut", "Locked down", "Nobody can come in until that is ended.", HELP)
    return None


def _service(now: Situation) -> View | None:
    if now.decider == "door":  # Its state is then all that the console may hear of.
        advice = "This screen cannot help just now. If the door does not open, please ask for help."
        return _come_in(now) or _say("offline", "Use the door's own reader", advice)
    if not now.state or now.state.lock == "unknown" or now.decider == "nobody":
        return _say("offline", "Out of service", HELP)
    return None


def _attempt(now: Situation) -> View | None:
    if not (progress := now.progress):
        return None
    if progress.purpose == "capture":
        return _in_use(now)
    steps, advice = progress.steps, dict(progress.advice)
    on_screen = set(now.door.modalities) - set(now.door.wired)
    lacks_camera = bool(now.camera_fault and on_screen.intersection(steps.every))
    warnings = [*_door_warnings(now), *([_camera_fault(now)] * lacks_camera)]
    if steps.every and (lacks_camera or now.broken_ways):
        useful = {step for way in _working_ways(now) for step in (*way.require, *way.extra)}
        steps = steps.only(useful - on_screen if lacks_camera else useful)
        if not steps.every:
            title, retry = (
                ("No camera", "Press Repeat to try it again.") if lacks_camera else ("Out of order", "")
            )
            return _say("attempt", title, retry, _other_way(now), warning=" ".join(warnings))
    if progress.begun_with == "fingerprint" and "fingerprint" not in advice:  # It is there already.
        if steps.every == ("fingerprint",):
            return _say(
                "working", "One moment", "Keep your finger on the sensor.", warning=" ".join(warnings)
            )
        steps = steps.only(set(steps.every) - {"fingerprint"})
    if not (asked := steps.every):
        return _say("working", "One moment", warning=" ".join(warnings))
    camera = progress.camera if progress.camera in asked and not now.camera_fault else None
    return _say(
        "attempt",
        wording.prompt(asked[0]),
        *(wording.instructions([step]) for step in asked),
        *wording.further_prompts(steps),
        *(wording.sentence(advice[step]) for step in asked if step in advice),
        "Then press the large button." * (camera == "vein"),
        action="photograph" if camera == "vein" else "keypad" if asked[0] == PIN else "repeat",
        warning=" ".join(warnings),
    ).model_copy(update={"has_card": progress.has_card, "camera": camera, "guidance": _guidance(progress)})


def _outcome(now: Situation) -> View | None:
    ending = now.ending
    if ending and ending.cause and ending.cause != "allowed":
        title, advice = wording.refusal(ending.cause, ending.purpose)
        return _say("refused", title, *_after_refusal(now, ending, advice), action="start")
    if come_in := _come_in(now):
        return come_in
    return _say("working", "One moment") if ending and ending.age_s < DECISION_S else None


def _after_refusal(now: Situation, ending: Ending, advice: str) -> list[str]:
    if now.blocked_s:
        return [blocked(now.blocked_s)]
    if ending.cause in ("no-sample", "fault") and (faults := _faults(now)):
        return [*faults, _other_way(now), _invitation(now) * bool(_working_ways(now))]
    if pause := _pause(now):
        return [pause]
    return [advice, HELP * (ending.cause == "not-allowed")]


def _waiting(now: Situation) -> View:
    # A phone may be far away, so it is not told of others' attempts until it asks for one.
    if waiting := (None if now.personal else _in_use(now)) or _slowed(now):
        return waiting
    faults = _faults(now)
    warning = " ".join([*faults, _other_way(now)]) if faults else ""
    return _say("idle", "Welcome", _invitation(now), action="start", warning=warning)


def _invitation(now: Situation) -> str:
    """How to begin, by a way in that can work."""
    if not open_ways(now.door, now.closed_ways):
        return f"{wording.invitation(now.door, now.closed_ways, now.personal)} {_code_or_help(now)}"
    if not (working := _working_ways(now)):
        return _code_or_help(now)
    return wording.invitation(
        now.door, [way.name for way in now.door.ways if way not in working], now.personal
    )


def _come_in(now: Situation) -> View | None:
    """The lock's own word, and not the decision, says that the door is open."""
    if now.state and now.state.lock == "unlocked" and (now.ending or not now.personal):
        return _say("open", "Come in", "The door is unlocked.", action="start")
    return None


def _in_use(now: Situation) -> View | None:
    if (progress := now.progress) and progress.purpose == "capture":
        prompt = f"{wording.prompt(progress.begun_with or '')}."
        shown = _say("busy", "Enrolling", prompt, "Anybody else, please wait.")
        return shown.model_copy(update={"guidance": progress.guidance})
    if now.is_taken and now.is_taken_by_phone and not now.personal:
        go_first = "Press Start to go first."
        return _say("busy", "In use", "Somebody is using this door from a phone.", go_first, action="start")
    if now.is_taken:
        return _say(
            "busy", "In use", "Somebody else is using this door, from a phone or screen. Please wait."
        )
    return None


def _slowed(now: Situation) -> View | None:
    if not (now.state and (pause := _pause(now))):
        return None
    block = blocked(now.blocked_s) if now.blocked_s else ""
    return _say("slowed", "Please wait", pause, block, action="repeat" if now.state.slowed else "start")


def _pause(now: Situation) -> str | None:
    wait = f"Wait {wait_in_words(now.pause_s)}"
    if now.state and now.state.slowed:
        return f"After several failed tries, the door pauses. {wait}."
    if now.state and now.state.slowed_for_phones and now.personal:
        other_way = "or begin at the door's own reader and then press Start"
        return f"After several failed tries on phones, the door pauses for them. {wait}, {other_way}."
    return None


def _guidance(progress: Progress) -> Guidance | None:
    return progress.guidance if "face" in progress.steps.every else None


def _door_warnings(now: Situation) -> list[str]:
    if now.state and now.state.mode == "locked-down":
        return ["The door is locked down, and will not open."]
    return _broken(now)


def _broken(now: Situation) -> list[str]:
    return [f"Coming in by {', or by '.join(now.broken_ways)} is out of order."] if now.broken_ways else []


def _camera_fault(now: Situation) -> str:
    return CAMERA_FAULTS[now.camera_fault or "stopped"]


def _faults(now: Situation) -> list[str]:
    return _broken(now) + [_camera_fault(now)] * bool(now.camera_fault)


def _working_ways(now: Situation) -> list[Way]:
    ways = ways_without_screen if now.camera_fault else open_ways
    return ways(now.door, now.closed_ways + now.broken_ways)


def _other_way(now: Situation) -> str:
    ways = ", or by ".join(way.name for way in _working_ways(now))
    return f"You can still come in by {ways}." if ways else _code_or_help(now)


def _code_or_help(now: Situation) -> str:
    if now.personal:
        return "Use the door's own screen or keypad, or ask for help."
    return "If you have a code, choose “PIN or code”. Otherwise, ask for help."


def _at_the_door(now: Situation) -> str:
    return "Try the door's own reader, or ask for help." if ways_without_screen(now.door, ()) else HELP
