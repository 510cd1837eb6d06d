"""Public recordings, played at the wire to the real FPC1011 and BITalino drivers."""

import time

from doorward.bus.topics import DECISION
from doorward.lab.stage import door_settings, make_site, open_stage
from doorward.shared.files import read_sample


def test_they_open_the_door_for_their_owner_only(data, tmp_path):
    def finger(number, take):
        return data / "fingerprint" / "fvc2000_db2_b" / f"{number}_{take}.png"

    def heart(number, take):
        return data / "ecg" / "ecg_id" / f"Person_{number:02}" / f"rec_{take}.hea"

    door = door_settings(tmp_path, "lab", {"fingerprint": "simulated-fpc1011", "ecg": "simulated-bitalino"})
    door |= {"policy": {"require": ["fingerprint", "ecg"]}, "attempt_s": 40}
    with open_stage(make_site(tmp_path, doors={"lab": door})) as stage:
        fingers = [read_sample(finger(101, take), "fingerprint") for take in (1, 2, 3)]
        stage.enrol(
            "owner", {"fingerprint": fingers, "ecg": [read_sample(heart(2, take), "ecg") for take in (1, 2)]}
        )

        def attempt(fingerprint, ecg):
            stage.recorder.clear()
            stage.present("lab", {"ecg": ecg, "fingerprint": fingerprint})
            decision = stage.recorder.first(DECISION)
            stage.present("lab", {})
            time.sleep(1)
            return decision.person or decision.reason

        assert attempt(finger(101, 4), heart(2, 3)) == "owner"
        assert attempt(finger(102, 4), heart(2, 3)) == "no match for fingerprint"
        assert attempt(finger(101, 4), heart(3, 1)) == "no match for ecg"
        assert len(stage.boards["lab"].unlocks) == 1
