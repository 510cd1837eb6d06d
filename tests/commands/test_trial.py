import csv

import cv2

from doorward.lab.people.fingers import finger
from doorward.lab.people.veins import hand


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_outcome_follows_the_samples_and_never_the_truth(doorward, tmp_path):
    for person in range(3):
        for n in range(3):
            cv2.imwrite(str(tmp_path / f"f{person}{n}.png"), finger(person, n).pixels)
            cv2.imwrite(str(tmp_path / f"v{person}{n}.png"), hand(person, n).pixels)
    rows = [
        f",p{who},{m},{m[0]}{who}{n}.png" for who in (0, 1) for n in (0, 1) for m in ("fingerprint", "vein")
    ]
    attempts = [
        ("p0", "f02", "v02"),
        ("p0", "f12", "v12"),
        ("p1", "f22", "v22"),
        ("", "f02", "v12"),
        ("p0", "gone", "v02"),
    ]
    for number, (truth, one, other) in enumerate(attempts):
        rows += [f"{number},{truth},fingerprint,{one}.png", f"{number},{truth},vein,{other}.png"]
    rows.append("5,p0,fingerprint,f02.png")
    (tmp_path / "list.csv").write_text("\n".join(["attempt,person,modality,file", *rows]))

    printed = doorward("trial", "list.csv", "--out", "out.csv", "--report", "report.html")
    results = read(tmp_path / "out.csv")
    assert list(results[0]) == ["attempt", "outcome", "person", "reason", "ms"]
    assert [row["person"] for row in results] == ["p0", "p1", "", "", "", ""]
    assert "gone.png" in results[4]["reason"] and results[5]["reason"] == "vein: none was presented"
    assert "Confusion matrix" in printed and "spoof check" in printed and (tmp_path / "report.html").exists()


def test_real_fingers_and_faces(doorward, data, models, tmp_path):
    doorward("trial", data / "door_trial.csv", "--out", "out.csv")
    truth = {row["attempt"]: row["person"] for row in read(data / "door_trial.csv") if row["attempt"]}
    results = read(tmp_path / "out.csv")
    let_in = [row for row in results if row["outcome"] == "accept"]
    assert len(results) == 500 and all(row["person"] == truth[row["attempt"]] for row in let_in)
    assert len(let_in) >= 249
