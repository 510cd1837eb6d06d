import numpy as np
import pytest

from doorward.lab.people import hearts
from doorward.lab.rebuild import heart, heart_check
from doorward.lab.rebuild.heart_sensors import UNSEEN_PULSE_SENSORS, noise, unchanged
from doorward.shared.samples import Signal
from doorward.shared.signals.whitening import Whitening
from doorward.shared.site.plugins import load_algorithm


@pytest.mark.parametrize("modality", ["ecg", "pulse"])
def test_every_variation_is_still_the_same_person(modality):
    algorithm, record = load_algorithm(modality), getattr(hearts, modality)
    search = algorithm.index([algorithm.extract(record(person, 0)) for person in range(4)])
    source = heart.SOURCES[modality][0]
    variations = heart.varied(algorithm, source, {"only": record(2, 1)})
    assert [len(templates) for templates in variations] == [len(forms) for forms in source.variations]
    assert {search(templates[-1]).argmax() for templates in variations[:5]} == {2}


@pytest.mark.parametrize("sensor", UNSEEN_PULSE_SENSORS)
def test_a_pulse_matches_its_owner_on_a_sensor_that_was_not_learned(sensor):
    algorithm, change = load_algorithm("pulse"), UNSEEN_PULSE_SENSORS[sensor]
    first, second = ([algorithm.extract(change(hearts.pulse(p, n))) for p in range(3)] for n in (0, 1))
    assert [algorithm.index(first)(probe).argmax() for probe in second] == [0, 1, 2]


def test_noise_is_the_same_on_every_run_and_not_shared_between_people():
    one, again, other = (noise(1, 30)(hearts.ecg(p, 0)).values - hearts.ecg(p, 0).values for p in (0, 0, 1))
    assert np.array_equal(one, again)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.2


def test_the_check_never_scores_a_set_that_it_learned_from_and_keeps_to_its_list(monkeypatch, tmp_path):
    algorithm, lessons = load_algorithm("ecg"), []
    sets = {
        name: [{f"{p}/{i}": hearts.ecg(2 * n + p, i) for i in (0, 1)} for p in (0, 1)]
        for n, name in enumerate("ab")
    }
    (tmp_path / "b").mkdir()
    (tmp_path / "b/pairs.csv").write_text("enrol,probe,same\n1/0,1/1,1\n1/0,0/1,0\n")
    monkeypatch.setitem(heart.SOURCES, "ecg", [heart.Source(name, [[unchanged]]) for name in sets])
    monkeypatch.setattr(heart_check, "read_people", lambda _, source, __: sets[source.folder])
    monkeypatch.setattr(
        algorithm, "learn_for_any_sensor", lambda people: lessons.append(people) or algorithm.learned
    )
    sets["a"][0]["0/1"] = Signal(np.zeros(9000, np.float32), 1000)
    curves = dict(heart_check.left_out_sets(algorithm, tmp_path))
    assert [[len(person) for person in people] for people in lessons] == [[2, 2], [1, 2]]
    assert curves["a"].genuine[0] == -np.inf < curves["b"].genuine[0]
    assert [(len(curve.genuine), len(curve.impostor)) for curve in curves.values()] == [(2, 4), (1, 1)]
    assert curves["b"].genuine[0] > curves["b"].impostor[0] + 1


def test_a_whitening_favours_what_differs_between_people_and_not_within_them():
    random = np.random.default_rng(0)
    between, within = [1, 1, 0, 0], [0.1, 1, 0.1, 0.1]
    people = [random.normal(0, between) + random.normal(0, within, (6, 4)) for _ in range(200)]
    telling, unsteady, idle, _ = np.linalg.norm(Whitening.fit(people, 1).matrix, axis=1)
    assert telling > 2 * max(unsteady, idle) > 0
