import csv
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from scipy.signal import find_peaks, resample_poly

from doorward.bus.errors import Problem
from doorward.lab.distortions import distortions
from doorward.lab.people import hearts
from doorward.lab.rebuild.heart_sensors import band, unchanged
from doorward.shared.matching.templates import pack_template, unpack_template
from doorward.shared.readers.recordings import read_signal
from doorward.shared.samples import Refusal, Signal
from doorward.shared.signals.beats import _peaks, average, unit
from doorward.shared.site.plugins import load_algorithm

TIME_S = np.arange(15_000) / 1000
NOISE = np.random.default_rng(0).normal(size=len(TIME_S))
MODALITIES = ["ecg", "pulse"]


def signal(values, rate_hz=1000):
    return Signal(np.asarray(values, np.float32), rate_hz)


@pytest.fixture(scope="module", params=MODALITIES)
def door(request):
    """The default algorithm, its generator of people, and a search among twelve of them."""
    algorithm, record = load_algorithm(request.param), getattr(hearts, request.param)
    return algorithm, record, algorithm.index([algorithm.extract(record(person, 0)) for person in range(12)])


def test_generated_people_match_only_themselves(door):
    algorithm, record, search = door
    evidence = algorithm.calibration.evidence([search(algorithm.extract(record(p, 1))) for p in range(12)])
    assert evidence.diagonal().min() > 2.5 > evidence[~np.eye(12, dtype=bool)].max()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: signal(512 - 300 * x),
        lambda x: signal(x * 1e-6),
        lambda x: signal(x + 3 * np.sin(2 * np.pi * 50.1 * TIME_S)),
        lambda x: signal(x + np.sin(2 * np.pi * 60 * TIME_S)),
        lambda x: signal(x + 2 * np.sin(2 * np.pi * 0.2 * TIME_S) + TIME_S / 3),
        lambda x: signal(np.where(abs(TIME_S - 6) < 0.5, np.nan, x)),
        lambda x: signal(resample_poly(x, 60, 1000), 60),
        lambda x: signal(resample_poly(x, 8, 1), 8000),
    ],
    ids=["swapped", "volts", "50 Hz", "60 Hz", "drift", "gap", "slow", "fast"],
)
def test_a_disturbed_recording_still_matches(door, change):
    algorithm, record, search = door
    for person in range(3):
        assert search(algorithm.extract(change(record(person, 1).values))).argmax() == person


@pytest.mark.parametrize("rate_hz", [25, 50])
def test_a_rings_slow_pulse_tells_people_apart_as_well(rate_hz):
    algorithm = load_algorithm("pulse")
    search = algorithm.index([algorithm.extract(hearts.pulse(person, 0)) for person in range(12)])
    slow = [signal(resample_poly(hearts.pulse(p, 1).values, rate_hz, 1000), rate_hz) for p in range(12)]
    evidence = algorithm.calibration.evidence([search(algorithm.extract(probe)) for probe in slow])
    assert evidence.diagonal().min() > 2.5 > evidence[~np.eye(12, dtype=bool)].max()


@pytest.mark.parametrize("modality", MODALITIES)
@pytest.mark.parametrize("name", ["beats", "wave"])
def test_what_is_no_heartbeat_is_refused(modality, name):
    algorithm, good = load_algorithm(modality, name), getattr(hearts, modality)(0, 0).values
    cases = [
        (signal(0 * TIME_S), "flat"),
        (signal(NOISE), "heartbeat"),
        (signal(NOISE.cumsum()), "heartbeat"),
        (signal(np.sin(2 * np.pi * 50 * TIME_S) + NOISE / 50), "heartbeat"),
        *((signal(np.sin(2 * np.pi * hz * TIME_S) + NOISE / 20), "tone") for hz in (1.2, 3, 10, 25)),
        (signal(np.clip(good, *np.percentile(good, [20, 80]))), "clipped"),
        (signal((TIME_S % 1 < 0.5) + NOISE / 50), "two levels"),
        (signal(np.tile(good[2000:2800], 12) + NOISE[:9600] / 1000), "too regular"),
        (signal(good[:3500]), "too few"),
        (signal([]), "too few"),
        (signal(np.where(TIME_S > 5, np.nan, good)), "missing"),
        (signal(good[::25], 40 if modality == "ecg" else 24), "rate"),
    ]
    for sample, cause in cases:
        with pytest.raises(Refusal, match=cause):
            algorithm.extract(sample)


@pytest.mark.parametrize(
    ("modality", "name", "artefact"),
    [
        ("ecg", "beats", "regular ticks"),
        ("ecg", "wave", "regular bumps"),
        ("pulse", "beats", "regular bumps"),
        ("pulse", "beats", "jolts"),
    ],
)
def test_false_beats_over_a_heart_are_refused(modality, name, artefact):
    sample = getattr(hearts, modality)(0, 0)
    with pytest.raises(Refusal, match="interference"):
        load_algorithm(modality, name).extract(distortions(sample)[artefact](sample))


@pytest.mark.parametrize("name", ["beats", "wave"])
def test_false_beats_are_refused_at_a_rings_rate_too(name):
    for person in range(4):
        sample = hearts.pulse(person, 0)
        bumpy = distortions(sample)["regular bumps"](sample).values
        with pytest.raises(Refusal, match="interference"):
            load_algorithm("pulse", name).extract(signal(resample_poly(bumpy, 1, 40, padtype="line"), 25))


def test_an_artefact_that_passes_for_beats_earns_little_but_a_copy_still_matches():
    algorithm = load_algorithm("pulse")
    tremor = 0.3 * np.sin(2 * np.pi * 6 * TIME_S)
    shaken = []
    for person in range(12):
        with suppress(Refusal):
            shaken.append(algorithm.extract(signal(hearts.pulse(person, 0).values + tremor)))
    evidence = algorithm.calibration.evidence([algorithm.index(shaken)(probe) for probe in shaken])
    assert len(shaken) > 3
    assert evidence[~np.eye(len(shaken), dtype=bool)].max() < 1.5 < 2.5 < evidence.diagonal().min()


def test_bare_spikes_from_a_faulty_amplifier_match_no_stranger(data):
    algorithm, spikes = load_algorithm("ecg"), []
    for folder in sorted(path for path in (data / "ecg/heartprint").iterdir() if path.is_dir())[50:70]:
        values = read_signal(min(folder.iterdir()), "ecg", 250, None).values
        with suppress(Refusal):
            spikes.append(algorithm.extract(signal((values - np.median(values)) ** 3, 250)))
    evidence = algorithm.calibration.evidence([algorithm.index(spikes)(probe) for probe in spikes])
    assert len(spikes) > 10
    assert evidence[~np.eye(len(spikes), dtype=bool)].max() < 3 < evidence.diagonal().min()


def test_the_papers_method_refuses_bare_spikes():
    values = hearts.ecg(0, 0).values
    with pytest.raises(Refusal, match="bare spikes"):
        load_algorithm("ecg", "wave").extract(signal((values - np.median(values)) ** 3))


def test_a_template_of_the_first_release_matches_its_owner_alone(door):
    algorithm, record, _ = door
    older = [pack_template([algorithm.extract(record(person, 0)).views]) for person in range(6)]
    search = algorithm.index([unpack_template(algorithm, one) for one in older])
    evidence = algorithm.calibration.evidence([search(algorithm.extract(record(p, 1))) for p in range(6)])
    assert evidence.diagonal().min() > 2.5 > evidence[~np.eye(6, dtype=bool)].max()


def test_a_site_that_stored_the_first_releases_whitening_keeps_its_scores():
    """That release compared four parts. The scores are those that its code gives."""
    algorithm, random = load_algorithm("ecg"), np.random.default_rng(0)
    algorithm.learned = {}
    for part, size in {"whole": 164, "p": 37, "qrs": 60, "t": 77}.items():
        algorithm.learned[f"{part} mean"] = np.zeros(size, np.float32)
        algorithm.learned[f"{part} matrix"] = random.normal(0, 0.1, (size, size)).astype(np.float32)
        algorithm.learned[f"{part} crowd"] = np.eye(size, dtype=np.float32) / 4
    views = random.normal(size=(2, 164)) + random.normal(0, 0.5, (4, 2, 164))
    first, *others = (
        algorithm.template_type(one, noise=np.float32(1e-5)) for one in views.astype(np.float32)
    )
    assert algorithm.index(others)(first) == pytest.approx([-0.3440, -0.4864, -0.4453], abs=0.0001)


@pytest.mark.parametrize("name", ["beats", "wave"])
@pytest.mark.parametrize(("rate_hz", "mains_hz"), [(62, 60), (26, 50)])
def test_hum_that_folds_down_to_a_hearts_rate_is_no_pulse(name, rate_hz, mains_hz):
    algorithm, random = load_algorithm("pulse", name), np.random.default_rng(0)
    for person in range(3):
        values = resample_poly(hearts.pulse(person, 0).values, rate_hz, 1000, padtype="line")
        algorithm.extract(signal(values, rate_hz))
        phases = mains_hz * np.arange(len(values)) / rate_hz + random.random()
        with pytest.raises(Refusal, match="interference"):
            algorithm.extract(signal(values + 1.5 * np.ptp(values) * np.sin(2 * np.pi * phases), rate_hz))


def test_a_slow_tone_is_refused_wherever_it_starts_and_ends():
    for phase in np.linspace(0, np.pi, 8):
        with pytest.raises(Refusal, match="tone"):
            load_algorithm("pulse").extract(signal(np.sin(2 * np.pi * TIME_S + phase) + NOISE / 20))


def test_a_noisy_beat_counts_for_less_and_an_unlike_one_for_nothing():
    random, shape = np.random.default_rng(0), unit(np.sin(np.arange(100) / 5))
    beats = shape + random.normal(size=(10, 100)) * np.array([0.002] * 6 + [0.04] * 3 + [1])[:, None]
    mean, kept = average(beats[None].astype(np.float32), 0.75)
    assert kept.shape[1] == 9
    assert np.linalg.norm(mean[0] - shape) < np.linalg.norm(unit(kept[0].sum(axis=0)) - shape) / 3


def test_aligning_brings_an_early_and_a_late_t_wave_closer():
    algorithm = load_algorithm("ecg")
    bells = {at: np.exp(-np.square((algorithm.offsets_s - at) / 0.03)) for at in (-0.125, 0, 0.21, 0.27)}
    beats = np.array([[bells[-0.125] + 5 * bells[0] + bells[at]] * 2 for at in (0.21, 0.27)], np.float32)
    late = algorithm.offsets_s > 0.12
    peaks_s = algorithm.offsets_s[late][algorithm.aligned(beats)[:, 1, late].argmax(axis=1)]
    assert peaks_s == pytest.approx([0.222, 0.258], abs=0.004)


def test_seven_seconds_of_a_stream_are_enough(door):
    algorithm, record, search = door
    assert search(algorithm.extract(signal(record(4, 1).values[:7000]))).argmax() == 4


def test_a_template_turned_over_matches_its_owner_alone():
    algorithm = load_algorithm("ecg")
    enrolled = [algorithm.extract(hearts.ecg(person, 0)) for person in range(6)]
    turned = algorithm.template_type(-algorithm.extract(hearts.ecg(2, 1)).views)
    scores = algorithm.index(enrolled)(turned)
    assert np.flatnonzero(algorithm.calibration.evidence(scores) > 3).tolist() == [2]
    np.testing.assert_allclose(scores, [algorithm.compare(turned, one) for one in enrolled], atol=1e-4)


@pytest.mark.parametrize("modality", MODALITIES)
def test_learning_from_few_people(modality):
    algorithm, record = load_algorithm(modality), getattr(hearts, modality)
    people = [[algorithm.extract(record(person, n)) for n in range(2)] for person in range(16)]
    with pytest.raises(Problem, match="10 people"):
        algorithm.learn(people[:9])
    algorithm.learned = algorithm.learn(people[:10])
    search = algorithm.index([first for first, _ in people[10:]])
    assert [search(second).argmax() for _, second in people[10:]] == list(range(6))


@pytest.mark.parametrize("modality", MODALITIES)
@pytest.mark.parametrize("name", ["beats", "wave"])
def test_the_marks_shown_are_the_beats(modality, name):
    record = getattr(hearts, modality)
    _, filtered, _, both = load_algorithm(modality, name).explain(record(0, 0), record(0, 1))
    assert np.diff(filtered.x[list(filtered.marks)][1:-1]) == pytest.approx(0.86, abs=0.2)
    assert np.corrcoef(*both.lines.values())[0, 1] > 0.95


def templates_of(algorithm, modality, folder, pattern, change=unchanged):
    templates = {}
    for path in sorted(folder.glob(pattern)):
        with suppress(Refusal):
            recording = change(read_signal(path, modality, 250, None))
            templates[path.relative_to(folder).as_posix()] = algorithm.extract(recording)
    return templates


def all_scores(algorithm, templates):
    search = algorithm.index(list(templates.values()))
    return np.array([search(probe) for probe in templates.values()])


@pytest.mark.parametrize(
    ("modality", "folder", "pattern", "bound"),
    [("ecg", "ecg/heartprint", "*/*.txt", 0.055), ("pulse", "pulse/bidmc", "*/*.csv", 0.045)],
)
def test_errors_on_people_outside_the_training(data, modality, folder, pattern, bound):
    algorithm = load_algorithm(modality)
    templates = templates_of(algorithm, modality, data / folder, pattern)
    people = {}
    for name, template in templates.items():
        people.setdefault(name.split("/")[0], []).append(template)
    fold = {person: number % 5 for number, person in enumerate(people)}
    by_pair = {}
    for held_out in range(5):
        algorithm.learned = algorithm.learn([people[one] for one in people if fold[one] != held_out])
        tested = {name: one for name, one in templates.items() if fold[name.split("/")[0]] == held_out}
        by_pair |= zip(product(tested, tested), all_scores(algorithm, tested).flat, strict=True)

    scores = {"0": [], "1": []}
    for enrol, probe, same in list(csv.reader((data / folder / "pairs.csv").read_text().splitlines()))[1:]:
        if fold[enrol.split("/")[0]] == fold[probe.split("/")[0]]:
            scores[same].append(by_pair.get((enrol, probe), -99))
    assert np.mean(np.array(scores["1"]) <= np.quantile(scores["0"], 1 - bound)) <= bound


@pytest.mark.parametrize("name", ["beats", "wave"])
@pytest.mark.parametrize(
    ("modality", "folder", "pattern", "band_hz"),
    [
        ("ecg", "ecg/ecg_id", "*/rec_[12].hea", None),
        ("ecg", "ecg/heartprint", "*/s?_1.txt", (2, 20)),
        ("pulse", "pulse/bidmc", "*/[1-4].csv", (0.8, 2.5)),
    ],
)
def test_calibration_holds_on_another_sensor(data, name, modality, folder, pattern, band_hz):
    algorithm = load_algorithm(modality, name)
    templates = templates_of(
        algorithm, modality, data / folder, pattern, band(*band_hz) if band_hz else unchanged
    )
    owners = np.array([name.split("/")[0] for name in templates])
    strangers = algorithm.calibration.evidence(all_scores(algorithm, templates)[owners[:, None] != owners])
    assert len(strangers) > 10_000
    for evidence in (1, 2, 3):
        assert np.mean(strangers >= evidence) <= 3 * 10.0**-evidence


@pytest.mark.parametrize("distance", [1, 7.5, 40])
def test_peaks_are_scipys(distance):
    values = np.random.default_rng(0).normal(size=2000).astype(np.float32)
    assert _peaks(values, 0.5, distance).tolist() == find_peaks(values, 0.5, distance=distance)[0].tolist()
