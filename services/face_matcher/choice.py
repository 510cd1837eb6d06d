"""Chooses the face that a burst is judged by, and checks that it is live."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TypeVar

from doorward.services.face_matcher.causes import require_usable, true_cause
from doorward.services.face_matcher.faces import Detector, Face, as_bgr, follow
from doorward.services.face_matcher.spoof import SpoofCheck, require_colour
from doorward.shared.matching.screening import SampleUse
from doorward.shared.samples import Refusal, Sample

T = TypeVar("T")
OnFace = Callable[[Face], object]


class FaceChoice:
    def __init__(self, detect: Detector) -> None:
        self._detect = detect
        self._other_core = ThreadPoolExecutor(1)

    def __call__(
        self, frames: Sequence[Sample], use: SampleUse, on_likeliest: OnFace = lambda _: None
    ) -> list[Face]:
        """One face, in each frame that may be matched, clearest first.

        Most frames must show it, and show it live. At a door, the rest are left unread if every other frame does.
        `on_likeliest` hears, before the spoof check, which face will come first if it passes.
        """
        count = len(frames)
        # Spread over the burst, so that somebody who steps in front is seen.
        numbers = [*range(count - 1, -1, -2), *range(count - 2, -1, -2)]
        detections = (self._detect(as_bgr(frames[number])) for number in numbers)
        seen = list(islice(detections, count // 2 + 1))
        if use.is_at_a_door and len(seen) < count:
            with suppress(Refusal):
                return self._live(follow(seen, count), count, use, on_likeliest)
        with true_cause(as_bgr(frames[-1])):
            track = follow([*seen, *detections], count)
        return self._live(track, count, use, on_likeliest)

    def describing(self, frames: Sequence[Sample], use: SampleUse, describe: Callable[[Face], T]) -> T:
        """Describes the chosen face. Another core begins on the likeliest while this one checks that it is live."""
        begun: list[tuple[Face, Future[T]]] = []

        def work_on(face: Face) -> Future[T] | None:
            return next((future for one, future in begun if one is face), None)

        def begin(face: Face) -> None:
            if not work_on(face):
                begun.append((face, self._other_core.submit(describe, face)))

        try:
            face = self(frames, use, begin)[0]
        finally:
            wait([future for _, future in begun])  # A model serves one thread at a time.
        with true_cause(face.frame, face):
            return future.result() if (future := work_on(face)) else describe(face)

    @cached_property
    def spoof_check(self) -> SpoofCheck:
        """The spoof check, loaded on first use so that an algorithm can be studied without its models."""
        return SpoofCheck()

    def _live(
        self, track: Sequence[Face], frame_count: int, use: SampleUse, on_likeliest: OnFace
    ) -> list[Face]:
        clearest_first = sorted(track, key=lambda face: face.confidence, reverse=True)
        if not use.spoof_check:
            return clearest_first
        on_likeliest(clearest_first[0])
        require_usable(clearest_first[0])
        require_colour(clearest_first[0])
        return self.spoof_check.vote(clearest_first, frame_count, use.try_number)
