import re


def ratios(printed, calibration):
    """At 1 in 10 and 1 in 100, for the first set."""
    cells = next(
        row for line in printed.splitlines() if calibration in (row := re.split(r"\s{2,}", line.strip()))
    )
    return [float(cell) for cell in cells[3:5]]


def test_it_tells_a_bold_calibration_from_a_fitted_one(run, toy_set):
    sets = toy_set("a", people=45), toy_set("b", people=45, seed=1)
    printed = run("crosscheck", "vein", *sets, "--algorithm", "toy", "--cores", 1)
    assert ratios(printed, "shipped")[0] > 3
    assert all(1 / 3 < ratio < 3 for ratio in ratios(printed, "fitted on the other sets"))
    assert all(ratio < 3 for ratio in ratios(printed, "`calibrate` on 30 of its people"))
