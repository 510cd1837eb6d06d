"""Finds a module's baud rate, and moves it to the fastest that its wiring bears.

The module keeps its settings through a power cut, and the host keeps none: it searches for the rate at every
start and after every change. So it does not matter where a change was cut off, nor when it takes effect.
That the wiring is poor is known only to this process, so each start tries the fast rate again.
"""

from contextlib import suppress

from doorward.services.fingerprint_sensor.link import Link, Silent
from doorward.services.fingerprint_sensor.packets import Command, Garbled, Parameter, Result

FAST, FACTORY = 115200, 57600
BAUDS = (FAST, FACTORY, 9600, 19200, 38400)
BAUD_STEP = 9600
FAST_SETTING = Parameter.BAUD, FAST // BAUD_STEP
LARGEST_PACKETS = 3  # The manual's code for 256 bytes.
MAX_DAMAGED = 2
"""Pictures in a row, before the wiring is taken to be too poor for the fast rate."""
UNHEARD_TRIES = 3
"""To set back a module whose replies are unreadable. The same poor line may lose the command."""


class SilentSinceRaised(Silent):
    """The module answered until it was set to the fast rate, and has never answered at that."""


class Speed:
    """Writes each setting once in a process's life, since the module's flash wears."""

    def __init__(self, link: Link, password: int, fixed_baud: int | None) -> None:
        self._link, self._password, self._fixed_baud = link, password, fixed_baud
        self._damaged = self._unheard_tries = 0
        self._written: set[tuple[Parameter, int]] = set()
        self._is_wiring_poor = self._is_fast_untried = False

    def connect(self) -> int:
        """Leaves the line at the module's rate, and gives the module's answer to the password."""
        result = self._find()
        while result == Result.OK and (change := self._next_change()):
            self._written.add(change)
            self._is_fast_untried |= change == FAST_SETTING
            self._write(*change)
            result = self._find()
        return result

    def note_picture(self, *, damaged: bool) -> None:
        self._damaged = self._damaged + 1 if damaged and self._link.line.baudrate == FAST else 0
        self._is_wiring_poor |= self._damaged >= MAX_DAMAGED

    def shortfall(self) -> str:
        """Why a connected module is at another rate than it should be, if it is, and what to do."""
        baud = self._link.line.baudrate
        if baud != self._wanted_baud:
            cause = f"it has not taken {self._wanted_baud}: switch it off and on"
        elif self._is_wiring_poor and not self._fixed_baud:
            cause = f"its wiring failed at {FAST}: mend that and restart this service"
        else:
            return ""
        return f"runs at {baud} baud, since {cause}, or set `baud = {baud}`"

    @property
    def _wanted_baud(self) -> int:
        return self._fixed_baud or (FACTORY if self._is_wiring_poor else FAST)

    def _find(self) -> int:
        try:
            result = self._search()
        except Silent:
            if self._is_fast_untried:
                raise SilentSinceRaised from None
            raise
        except Garbled:
            if self._fixed_baud:
                raise
            self._go_back_unheard()
            result = self._search()
        self._is_fast_untried &= self._link.line.baudrate != FAST
        return result

    def _search(self) -> int:
        """Raises `Garbled` if all that answers is rubbish at the fast rate."""
        likeliest = self._fixed_baud or FAST
        rubbish = 0
        # That one is tried again last: a module may be deaf for a moment after a change, or at power-up.
        for baud in (*dict.fromkeys((likeliest, *BAUDS)), likeliest):
            try:
                if (result := self._link.greet(baud, self._password)) != Result.GARBLED:
                    return result
            except Silent:
                continue
            except Garbled:
                pass
            rubbish += baud == likeliest
        raise Garbled if rubbish > 1 else Silent

    def _next_change(self) -> tuple[Parameter, int] | None:
        """A setting that the module lacks and that has not been written yet."""
        reply = b""
        with suppress(Silent):
            reply = self._link.ask(Command.READ_PARAMETERS)
        if len(reply) < 17:  # A module that does not tell its settings is used as it is.
            return None
        stored = {(Parameter.PACKET_SIZE, reply[14]), (Parameter.BAUD, reply[16])}
        self._is_fast_untried &= FAST_SETTING in stored
        wanted = [(Parameter.BAUD, self._wanted_baud // BAUD_STEP)]
        if not self._fixed_baud:
            wanted.append((Parameter.PACKET_SIZE, LARGEST_PACKETS))
        return next((setting for setting in wanted if setting not in stored | self._written), None)

    def _go_back_unheard(self) -> None:
        """The module's replies are unreadable, but it may still understand."""
        self._is_wiring_poor, self._is_fast_untried = True, False
        if self._unheard_tries < UNHEARD_TRIES:
            self._unheard_tries += 1
            self._link.line.baudrate = FAST
            self._write(Parameter.BAUD, FACTORY // BAUD_STEP)

    def _write(self, parameter: Parameter, value: int) -> None:
        with suppress(Silent, Garbled):  # Its reply may come at the new rate.
            self._link.ask(Command.SET_PARAMETER, bytes([parameter, value]))
