"""Public recordings, played at the wire to the real FPC1011 and BITalino drivers."""

import time

from doorward.lab.simulated_site import door_settings, make_site, run_simulated_site
from doorward.shared.readers.samples import read_sample

SOURCES = {"fingerprint": "simulated-fpc1011", "ecg": "simulated-bitalino", "pulse": "simulated-bitalino"}


def test_they_open_the_door_for_their_owner_only(data, tmp_path, eventually):
    def files(person, take):
        heart = data / "pulse" / "bidmc" / f"{person:02}" / f"{take}.csv"
        finger = data / "fingerprint" / "fvc2000_db2_b" / f"{100 + person}_{take}.png"
        return {"fingerprint": finger, "ecg": heart, "pulse": heart}

    door = door_settings(tmp_path, "lab", SOURCES)
    door |= {"policy": {"require": ["fingerprint"], "extra": ["ecg", "pulse"]}, "attempt_s": 40}
    with run_simulated_site(make_site(tmp_path, doors={"lab": door})) as simulation:
        simulation.enrol(
            "owner", {m: [read_sample(files(1, take)[m], m) for take in (1, 2, 3)] for m in SOURCES}
        )
        other = simulation.walk_up("lab", files(2, 4))
        time.sleep(1)
        owner = simulation.walk_up("lab", files(1, 4))
        assert (other.cause, owner.person) == ("no-match", "owner")
        margins = {"fingerprint": 1, "ecg": 1, "pulse": 0.5}  # A few seconds of this pulse earn just under 1.
        assert all(
            owner.evidence[modality] > other.evidence[modality] + margins[modality] for modality in SOURCES
        )
        assert len(eventually(lambda: simulation.boards["lab"].unlocks)) == 1
