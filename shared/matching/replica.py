"""A matcher's in-memory copy of its templates, kept in step with the registry."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from doorward.bus.calls import Caller
from doorward.bus.messages import Candidate
from doorward.bus.procedures import FETCH, MANIFEST, AlgorithmId, Fetch, Manifest
from doorward.shared.algorithm import AnyAlgorithm
from doorward.shared.matching.gallery import Gallery
from doorward.shared.matching.templates import unpack_template

PAGE = 200
LANES = 3
"""Pages asked for at once, so that the registry, the broker and the matcher work at the same time."""
TIMEOUT_S = 3.0
LEAST_SUPPORT = 3.0
"""No policy lets less evidence support a person."""
LOOK_DOUBT = 1.0
"""An early look signals duress unless the usual finger leads by more evidence, since the rest may never come."""


@dataclass(frozen=True)
class _Entry:
    revision: int
    stands_in_for: str | None
    templates: list[Any]
    duress: frozenset[int]


@dataclass(frozen=True)
class Replica:
    """A gallery at one revision. It never changes, so a search needs no lock while its successor is built."""

    manifest: Manifest
    entries: Mapping[str, _Entry]
    gallery: Gallery[Any]

    def candidates(
        self, probe: Any, claim: str | None = None, cost: float = 0, *, is_look: bool = False
    ) -> tuple[Candidate, ...]:
        """Whom a probe fits, of everybody or else the claimed person alone, each with `cost` less evidence."""
        found = self.gallery.verify(probe, claim) if claim else self.gallery.identify(probe)
        return tuple(
            Candidate(
                person=person,
                evidence=max(evidence - cost, 0),
                revision=self.entries[person].revision,
                stands_in_for=self.entries[person].stands_in_for,
                duress=evidence >= LEAST_SUPPORT and self._signals_duress(probe, person, is_look),
            )
            for person, evidence in found.items()
        )

    def _signals_duress(self, probe: Any, person: str, is_look: bool) -> bool:
        duress = self.entries[person].duress
        return bool(duress) and bool(
            duress & self.gallery.nearest(probe, person, LOOK_DOUBT if is_look else 0)
        )


async def catch_up(old: Replica | None, caller: Caller, modality: str, algorithm: AnyAlgorithm) -> Replica:
    """Makes the next replica of only what the registry's manifest lists, so a missed erasure cannot linger."""
    algorithm_id = AlgorithmId(algorithm=algorithm.name, version=algorithm.version)
    manifest = await caller.ask(MANIFEST, algorithm_id, modality=modality, timeout_s=TIMEOUT_S)
    held = old.entries if old else {}
    entries = {key: entry for key, entry in held.items() if manifest.people.get(key) == entry.revision}
    if old and len(entries) == len(held) == len(manifest.people):
        return Replica(manifest, entries, old.gallery)

    async def fetch(wanted: list[str]) -> None:
        while wanted:
            request = Fetch(**algorithm_id.model_dump(), people=tuple(wanted[:PAGE]))
            page = await caller.ask(FETCH, request, modality=modality, timeout_s=TIMEOUT_S)
            for entry in page.entries:
                templates = [unpack_template(algorithm, packed) for packed in entry.templates.packed]
                stored = entry.templates
                entries[entry.person] = _Entry(entry.revision, stored.stands_in_for, templates, stored.duress)
            # Whoever the page passed over is damaged, or has been erased since the manifest was made.
            del wanted[: wanted.index(page.entries[-1].person) + 1 if page.entries else PAGE]

    lacking = [person for person in manifest.people if person not in entries]
    await asyncio.gather(*(fetch(lacking[lane::LANES]) for lane in range(LANES)))
    people = {person: entry.templates for person, entry in entries.items()}
    return Replica(manifest, entries, await asyncio.to_thread(Gallery, algorithm, people))
