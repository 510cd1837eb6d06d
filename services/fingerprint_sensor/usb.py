"""The `libfprint` source: USB fingerprint readers that give a picture."""

import math
import threading
import time
from typing import NamedTuple

from pydantic import Field

from doorward.bus.errors import Problem
from doorward.services.fingerprint_sensor import fprint
from doorward.shared.samples import Image, Refusal
from doorward.shared.site.settings import Door
from doorward.shared.source import DeviceFault, Source, SourceOptions

OPEN_S, CLOSE_S = 10.0, 1.5
MAX_AGE_S = 2.0
MIN_EMPTY_S = 0.25
"""A finger that is there sooner after the reader begins to look has not lifted, whatever its driver said."""
MAX_GAP_S = 1.0
"""libfprint dates nothing. After this long without listening, its news may have waited as long in a queue."""
CHECK_S = 60.0
"""An idle reader is switched on for a moment this often, since only then does it show that it was unplugged."""
COOLING_S = 540  # From hot to cold, in libfprint's model.
USUAL_DPI = 500.0

MATCHES_ON_CHIP = "matches on its own chip and gives no picture, so doorward cannot use it"
ADVICE = {1: "swipe the whole finger", 2: "put it on the middle of the reader"}
"""By libfprint's FpDeviceRetry."""
AGAIN = "lift your finger and touch the reader again"


class UsbOptions(SourceOptions):
    reader: str = ""
    """Part of its name, if there are several."""
    dpi: float | None = Field(None, ge=100, le=4000)
    continuous: bool = False
    """Whether its maker allows it to look for a finger all day. Otherwise it looks only during attempts."""

    def check_door(self, door: Door, modality: str) -> None:
        if not self.continuous and _must_begin_attempts(door, modality):
            raise Problem(
                "a touch begins this door's attempts, so the USB reader must look all day, which can overheat some."
                " Set `continuous = true` if its maker allows that, or `triggers = false` if people begin at a screen"
            )


class Touch(NamedTuple):
    result: Image | Refusal
    at: float
    is_dated: bool
    """Whether it surely happened then. Otherwise only a finger that stays down shows that somebody is there."""


class UsbReader(Source[UsbOptions]):
    """Takes one picture of each touch. libfprint waits for fingers on a thread of its own.

    Unless it is `continuous`, it idles between attempts. It does so only once it has been seen empty, so a finger
    that lies on it when it wakes has served no attempt.
    """

    options_type = UsbOptions
    modalities = ("fingerprint",)
    poll_s = 0.02
    must_lift = True

    def __init__(self, modality: str, options: UsbOptions) -> None:
        super().__init__(modality, options)
        self._thread: threading.Thread | None = None
        self._looking, self._stopping = threading.Event(), threading.Event()
        self._awake = threading.Event()
        self._fault: str | None = "is not open"
        self._newest: Touch | None = None
        self._sensed: Touch | None = None
        self._active: fprint.Cancellable | None = None
        """Ends the scan, once the reader has reported on it. libfprint ignores a cancel while it is activating."""
        self._forgotten_at = self._cool_at = -math.inf
        self._empty_since = math.inf
        self._listened_at = self._gap_ended_at = -math.inf
        self._is_touched = self._is_new_finger = self._is_dated = False

    def open(self) -> None:
        if self._thread and self._thread.is_alive():
            raise DeviceFault("the USB fingerprint reader hangs: unplug it and plug it in again")
        if time.monotonic() >= self._cool_at:
            self._fault, self._opening, self._scanning = None, fprint.Cancellable(), fprint.Cancellable()
            self._looking.clear()
            self._stopping.clear()
            self._awake.set()
            self._empty_since = math.inf
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
            if not self._looking.wait(OPEN_S):
                self._fault = "does not answer: unplug it and plug it in again"
        self._raise_any_fault()

    def want(self, is_wanted: bool) -> None:
        is_empty = not self._is_touched and time.monotonic() - self._empty_since >= MIN_EMPTY_S
        if is_wanted or self.options.continuous or not is_empty:
            self._awake.set()
        else:
            self._awake.clear()
            self._end_scan()

    def sense(self) -> bool:
        """True while a touch waits to be used. A finger that stays down gives no second one."""
        self._raise_any_fault()
        if (touch := self._newest) and not self._is_current(touch):
            touch = self._newest = None
        is_ready = touch and (touch.is_dated or self._listened_at - touch.at >= MIN_EMPTY_S)
        self._sensed = touch if is_ready else None
        return self._sensed is not None

    def capture(self) -> list[Image]:
        touch, self._sensed, self._newest = self._sensed, None, None
        if touch is None:
            raise Refusal("no finger on the reader", AGAIN)
        if isinstance(touch.result, Refusal):
            raise touch.result
        return [touch.result]

    def forget(self) -> None:
        self._sensed, self._forgotten_at = None, time.monotonic()

    def close(self) -> None:
        if self._thread:
            self._stopping.set()
            self._awake.set()
            self._opening.cancel()
            self._end_scan()
            self._thread.join(CLOSE_S)
        self._fault = self._fault or "is not open"
        self._sensed = self._newest = None

    def _end_scan(self) -> None:
        if active := self._active:
            active.cancel()

    def _is_current(self, touch: Touch) -> bool:
        """An unused touch outlasts `forget` while its finger stays down, since the reader cannot look again."""
        is_wanted = touch.at > self._forgotten_at or self._is_new_finger
        return is_wanted and time.monotonic() - touch.at <= MAX_AGE_S

    def _raise_any_fault(self) -> None:
        if self._fault:
            raise DeviceFault(f"the USB fingerprint reader {self._fault}")

    def _run(self) -> None:
        fault = "has stopped"
        try:
            while not self._stopping.is_set():
                self._watch()
        except DeviceFault as error:
            fault = str(error)
        finally:
            self._fault = fault
            self._looking.set()

    def _watch(self) -> None:
        """Finds the reader and takes its touches. It returns only if the reader is to be opened afresh."""
        try:
            with fprint.readers() as readers:
                reader = _chosen(readers, self.options.reader)
                with reader.opened(self._opening, self._on_status), fprint.ticking(self._note_listening, 0.1):
                    while not self._stopping.is_set():
                        self._take_touch(reader)
                        self._awake.wait(CHECK_S)
        except fprint.Failure as failure:
            if failure.code == fprint.REMOVED:
                raise DeviceFault("was unplugged") from None
            if failure.code != fprint.TOO_HOT:
                raise DeviceFault(f"failed: check its cable, and who may use it ({failure})") from None
            # libfprint measures no heat. It assumes it after three minutes of looking, and forgets it with the reader.
            if not self.options.continuous:
                self._cool_at = time.monotonic() + COOLING_S
                raise DeviceFault(
                    "rests for 9 minutes, since libfprint assumes that it gets hot: "
                    "set `continuous = true` if its maker allows it to stay on"
                ) from None

    def _take_touch(self, reader: fprint.Reader) -> None:
        self._scanning = fprint.Cancellable()
        try:
            reader.scan(self._scanning, self._on_scan)
        except fprint.Failure as failure:
            if failure.is_retry:
                self._offer(Refusal("no clear fingerprint", ADVICE.get(failure.code or 0, AGAIN)))
            elif failure.code is not None or not self._scanning.is_cancelled:
                raise
        finally:
            self._active = None
            if (touch := self._newest) and not touch.is_dated:
                self._newest = None
            if self._is_touched or not self._scanning.is_cancelled:
                self._empty_since = math.inf
            self._is_touched = self._is_new_finger = False

    def _note_listening(self) -> None:
        now = time.monotonic()
        if now - self._listened_at > MAX_GAP_S:
            self._gap_ended_at, self._is_dated, self._newest = now, False, None
        self._listened_at = now

    def _on_status(self, status: int) -> None:
        self._note_listening()
        self._active = self._scanning
        if self._stopping.is_set():
            self._end_scan()
        if status == fprint.FINGER_NEEDED:
            self._empty_since = min(self._empty_since, time.monotonic())
        elif status == fprint.FINGER_NEEDED | fprint.FINGER_PRESENT:
            self._is_touched = True
            self._is_dated = time.monotonic() - self._gap_ended_at >= MIN_EMPTY_S
            self._is_new_finger = time.monotonic() - self._empty_since >= MIN_EMPTY_S
        self._looking.set()

    def _on_scan(self, scan: fprint.Scan) -> None:
        self._offer(Image(scan.pixels, self.options.dpi or scan.dpi or USUAL_DPI))

    def _offer(self, result: Image | Refusal) -> None:
        self._note_listening()
        if self._is_new_finger:
            self._newest = Touch(result, time.monotonic(), self._is_dated)


def _must_begin_attempts(door: Door, modality: str) -> bool:
    """Whether a touch is meant to begin attempts, and some way in requires nothing else that would."""
    if (stated := door.sensors[modality].triggers) is not None:
        return stated
    others = {other for other in door.wired if other != modality and door.is_triggered_by(other)}
    return any(modality in way.require + way.extra and others.isdisjoint(way.require) for way in door.ways)


def _chosen(readers: list[fprint.Reader], name: str) -> fprint.Reader:
    """Never the first of several, which could be another door's."""
    named = [reader for reader in readers if name.casefold() in reader.name.casefold()]
    usable = [reader for reader in named if reader.gives_pictures]
    if len(usable) > 1:
        raise DeviceFault(
            f"is one of {', '.join(reader.name for reader in usable)}: set `reader` to its name"
        )
    if not named:
        raise DeviceFault(
            "is not found: check its cable and `reader`, and that libfprint has a driver for it"
        )
    if not usable:
        raise DeviceFault(f"{named[0].name} {MATCHES_ON_CHIP}")
    return usable[0]
