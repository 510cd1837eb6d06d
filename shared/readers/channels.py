"""Chooses one of a recording's channels, by what the user asked for or by their names."""

import re
from collections.abc import Callable, Sequence

from doorward.shared.samples import Refusal

Choose = Callable[[Sequence[str]], int]
"""Picks one of a file's channels, given their names."""

_WAVES = {
    "ecg": re.compile(r"ecg|ekg|\blead(i{1,3}|v|av[rlf])?\b|^(ml)?i{1,3}$|^v ?[1-6]?$|^a ?v[rlf]$"),
    "pulse": re.compile(r"\bpuls|ppg|pleth|bvp"),
}
_NOT_A_WAVE = re.compile(
    r"(rate|frequen\w+|off)\b"
    r"|\b(bpm|hr|rr|ibi|lo|sp ?o 2|status|quality|valid|contact|flag|marker|event|peak|count)s?\b"
)
"""What loggers put beside a wave, often under the wave's own name, as in `leads_off` and `pulse_rate`."""
_OWN_NUMBER = re.compile(r"(?!v\d|\w*o2)[^\W\d]*[ _#-]*0*(\d+)\b")
"""As in `channel 0` and `A1`. The lead V1, or SpO2, is only a name."""


def choose_channel(names: Sequence[str], modality: str, asked: str | None) -> int:
    """The index of the channel that was asked for, or else of the only one that can be the modality's."""
    if not names:
        raise Refusal("it holds no samples")
    found = [] if asked is None else _called(names, asked)
    if not found and (asked is None or len(names) == 1):  # One --channel serves a mix of files.
        found = _of_modality(names, modality)
    if len(found) == 1:
        return found[0]
    shown = [name[:40] for name in names[:20]]
    if all(_called(names, str(at + 1)) == [at] for at in range(len(shown))):
        shown = [f"{n} {name}".strip() for n, name in enumerate(shown, 1)]
    if asked is None:
        raise Refusal(f"say with --channel which of its channels is the {modality}: {', '.join(shown)}")
    raise Refusal(f"--channel {asked} must name one of its channels: {', '.join(shown)}")


def _called(names: Sequence[str], asked: str) -> list[int]:
    """Looks for the whole name, then a number in a name, then a place counted from 1, then a word of a name."""
    wanted, lowered = asked.strip().lower(), [*enumerate(name.lower() for name in names)]
    return (
        [at for at, name in lowered if wanted == name]
        or [at for at, name in lowered if _plain(wanted) == _plain(name) != ""]
        or [at for at, name in lowered if (own := _OWN_NUMBER.match(name)) and _plain(wanted) == own[1]]
        or [at for at, _ in lowered if wanted == str(at + 1)]
        or [at for at, name in lowered if wanted in name.split()]
    )


def _of_modality(names: Sequence[str], modality: str) -> list[int]:
    words = [*map(_words, names)]
    waves = [at for at, name in enumerate(words) if len(names) == 1 or not _NOT_A_WAVE.search(name)]
    if any(
        re.search(r"sp ?o 2|ppg|pleth|bvp|wave", name) for name in words
    ):  # An oximeter's "pulse" is a rate.
        waves = [at for at in waves if words[at] not in ("pulse", "puls")] or waves
    kinds = {at: {kind for kind, rule in _WAVES.items() if rule.search(words[at])} for at in waves}
    found = [at for at in waves if modality in kinds[at]] or [at for at in waves if not kinds[at]]
    # A filtered copy beside the raw channel is no second lead, and the algorithms filter for themselves.
    return [at for at in found if "filt" not in words[at]] or found


def _plain(name: str) -> str:
    """`Channel_01` and `ch1` give the same, as do `lead II` and `II`."""
    return re.sub(r"^lead |(?<=^ch)annel|\b0+(?=\d)| ", "", _words(name))


def _words(name: str) -> str:
    """`leadOff_1` gives `lead off 1`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
