"""Finds a table's sampling rate, in its title or in its column of times."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from doorward.shared.readers.layout import VOLTS_ROW
from doorward.shared.readers.notes import Tell
from doorward.shared.readers.numbers import EITHER_MARK, Floats, number
from doorward.shared.readers.stamps import find_pace, whole_rows
from doorward.shared.samples import Refusal, Signal

MAX_SAMPLES = 10_000_000

_HERTZ = r"hz|h[eé]r?[tzc]|гц|герц|χερτζ|ヘルツ|赫|헤르츠|هرتز|הרץ|हर्ट|เฮิรตซ์"
_FIGURE = r"(?:[1-9]\d{0,2}(?:[,' \xa0\u202f]\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?)"
_LABEL_AND_VALUE = re.compile(
    rf'([^:=,;|\t]{{1,80}})(?:[:=,;|\t]["\s]*| (?={_FIGURE}\s*(?:k?hz|$)))({_FIGURE})\s*([^\s\d:=,;|"]*)'
)
_SAMPLING = re.compile(
    r"(sampl\w*|data)[ _]?(rate|fre)|^\W*fs\b|abtast|messrate|chantillon|muestreo|campiona|amostra"
)
_FILTER = re.compile(r"filt|pass|notch|cut|band|mains|\b[lh]pf?\b")
_LEAST_UNLABELLED_HZ = 100  # Lower figures are more often a filter's, or the mains'.
_UNITS_S = {
    r"ms|msecs?|millis(econds?)?": 1e-3,
    r"[uµμ\ufffd]s|micros(econds?)?": 1e-6,
    r"ns|nanoseconds?": 1e-9,
    r"s|secs?|seconds?": 1.0,
    r"min|minutes?": 60.0,
}
_PLAUSIBLE_HZ = (22, 20_000)  # Less than a factor of 1,000 apart, so that only one unit fits.
_DAY_S = 24 * 3600  # A spreadsheet counts in days.


class Rate(NamedTuple):
    hz: float
    is_guess: bool


def check_length(samples: float, cause: str = "longer") -> None:
    if samples > MAX_SAMPLES:
        raise Refusal(f"{cause} than the limit of {MAX_SAMPLES:,} samples")


def differ(a_hz: float, b_hz: float) -> bool:
    return abs(a_hz / b_hz - 1) > 0.01


def timed_signal(
    values: Floats,
    times: tuple[str, Floats] | None,
    title: Collection[str],
    given_hz: float | None,
    tell: Tell,
) -> Signal:
    """Gives the values their rate: one that the times or else the title state, then `given_hz`, then a guess."""
    by_title, by_times = _title_rate(title), None
    if times:
        stated_hz = by_title.hz if by_title and not by_title.is_guess else given_hz
        values, by_times = _spread_over_times(values, *times, stated_hz)
    found = min(filter(None, (by_times, by_title)), key=lambda rate: rate.is_guess, default=None)
    if given_hz and (not found or found.is_guess):
        if found and differ(found.hz, given_hz):
            tell(f"a recording is read at the given {given_hz:g} Hz, though it looks like {found.hz:g} Hz")
        return Signal(values.astype(np.float32), given_hz)
    if found:
        return Signal(values.astype(np.float32), found.hz)
    for line in title:
        if re.search(rf"\d\W*k?({_HERTZ})", line.lower()) or _SAMPLING.search(line.lower()):
            raise Refusal(f"cannot tell its sampling rate from {line[:80]!r}: give --rate")
    raise Refusal("it states no sampling rate, and has no times that show one: give --rate")


def _title_rate(title: Collection[str]) -> Rate | None:
    """The figure that is labelled as the sampling rate, or else in any language the one figure in hertz."""
    labelled, unlabelled = set(), set()
    for label, hz, in_hertz in _figures(title):
        if _SAMPLING.search(label) or (in_hertz and re.match(r"\W*rate\b", label)):
            labelled.add(hz)
        elif in_hertz and hz >= _LEAST_UNLABELLED_HZ and not _FILTER.search(label):
            unlabelled.add(hz)
    rates_hz = labelled or unlabelled
    if len(rates_hz) != 1 or min(rates_hz) < _PLAUSIBLE_HZ[0]:
        return None
    return Rate(min(rates_hz), is_guess=not labelled and not any(map(VOLTS_ROW.fullmatch, title)))


def _figures(title: Collection[str]) -> Iterator[tuple[str, float, bool]]:
    """Each figure that could be a rate: its label, its value in hertz, and whether it names that unit."""
    for line in title:
        for label, figure, unit in _LABEL_AND_VALUE.findall(line[:1000].lower()):
            is_kilo = re.fullmatch(r"k(hz|sps|s/s|iloh\w+)?\W*", unit) or "khz" in label
            hz = number(figure) * (1000 if is_kilo else 1)
            if hz < _PLAUSIBLE_HZ[0] and EITHER_MARK.fullmatch(figure):
                hz = round(hz * 1000)
            if not any(re.fullmatch(words, unit) for words in _UNITS_S):
                yield label, hz, bool(re.match(rf"\W?k?({_HERTZ})", unit) or re.search(r"\bk?hz\b", label))


def _spread_over_times(
    values: Floats, heading: str, times: Floats, stated_hz: float | None
) -> tuple[Floats, Rate | None]:
    """Puts NaN for lost rows, and gives the rate if the times show it."""
    kept = whole_rows(times)
    values = values[kept]
    if not (pace := find_pace(times[kept])):
        return values, None
    rate, count = _step_rate(heading, pace.step), len(values) + pace.lost.sum()
    # Long bursts look like stretches with most rows lost between them, unless the stated rate says that none is.
    overall = _step_rate(heading, pace.step * count / len(values))
    if count > 2 * len(values) and overall and stated_hz and not differ(overall.hz, stated_hz):
        return values, Rate(stated_hz, is_guess=False)
    check_length(count, "its times, with the jumps in them, span more")
    places = np.arange(len(values)) + np.append(0, pace.lost[:-1].cumsum()).astype(np.intp)
    spread = np.full(places[-1] + 1, np.nan)
    spread[places] = values
    if rate and pace.is_coarse and stated_hz and abs(stated_hz / rate.hz - 1) < 0.05:
        rate = Rate(stated_hz, is_guess=False)  # Counting rows is less exact.
    return spread, rate


def _step_rate(heading: str, step: float) -> Rate | None:
    """Where no unit is named, small fractions can only be seconds. Larger steps may be any counter's ticks."""
    named = [s for words, s in _UNITS_S.items() if re.search(rf"(?<![a-z:])({words})(?![a-z])", heading)]
    low_hz, high_hz = _PLAUSIBLE_HZ
    fitting = [
        s for s in (1, 1e-3, 1e-6, 1e-9, _DAY_S) if step != 1 and low_hz * s <= 1 / step <= high_hz * s
    ]
    if not (units_s := named or fitting):
        return None
    return Rate(float(f"{1 / (step * units_s[0]):.6g}"), is_guess=not named and units_s != [1])
