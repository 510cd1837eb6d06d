"""The simulated sources, as the demo uses them: a file in a folder is somebody at the door."""

import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

from doorward.lab.people.faces import face
from doorward.lab.people.fingers import finger
from doorward.lab.people.hearts import ecg, pulse
from doorward.lab.people.veins import hand
from doorward.shared.readers.writers import write_signal
from doorward.shared.site.plugins import source_type
from doorward.shared.source import DeviceFault


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def open_source(name, modality, **options):
            kind = source_type(name)
            source = kind(modality, kind.options_type(folder=tmp_path, paced=False, **options))
            stack.callback(source.close)
            source.open()
            return source

        yield open_source


@pytest.mark.parametrize(
    ("name", "modality", "make", "count", "shape"),
    [
        ("simulated-fpc1011", "fingerprint", finger, 1, (200, 152)),
        ("simulated-uart", "fingerprint", finger, 1, (288, 256)),
        ("simulated-camera", "face", face, 5, None),
        ("simulated-camera", "vein", hand, 1, None),
    ],
)
def test_a_picture_comes_and_goes(opened, tmp_path, eventually, name, modality, make, count, shape):
    source, pixels = opened(name, modality), make(0, 0).pixels
    cv2.imwrite(tmp_path / ".hidden.png", pixels)
    assert not source.sense()
    (tmp_path / "sample").symlink_to(tmp_path / ".hidden.png")
    eventually(source.sense)
    samples = source.capture()
    assert len({sample.pixels.tobytes() for sample in samples}) == count
    assert samples[0].pixels.shape == (shape or pixels.shape)
    assert (source.guidance() and source.guidance().pose) == ("frontal" if modality == "face" else None)
    (tmp_path / "sample").unlink()
    eventually(lambda: not source.sense())


@pytest.mark.parametrize(("modality", "make"), [("ecg", ecg), ("pulse", pulse)])
def test_a_recording_is_played_at_its_own_speed(opened, tmp_path, eventually, modality, make):
    source, signal = opened("simulated-bitalino", modality), make(0, 0)
    assert not source.sense()
    write_signal(tmp_path / "sample.csv", signal, modality)
    source.capture()
    eventually(source.sense)
    eventually(lambda: len(source.capture()[0].values) > 1200)
    heard = source.capture()[0].values[300:1200]
    played = np.interp(np.arange(1600) / 1000, np.arange(len(signal.values)) / signal.rate_hz, signal.values)
    assert max(np.corrcoef(heard, played[at : at + 900])[0, 1] for at in range(700)) > 0.999


def test_one_finger_lifts_before_the_next_lands(opened, tmp_path, eventually):
    cv2.imwrite(tmp_path / "a.png", finger(0, 0).pixels)
    source = opened("simulated-fpc1011", "fingerprint")
    first = source.capture()[0]
    cv2.imwrite(tmp_path / ".next.png", finger(0, 1).pixels)
    (tmp_path / ".next.png").rename(tmp_path / "a.png")
    assert not source.sense()
    eventually(source.sense)
    assert not np.array_equal(source.capture()[0].pixels, first.pixels)


def test_an_unreadable_file_is_named(opened, tmp_path):
    source = opened("simulated-fpc1011", "fingerprint")
    (tmp_path / "broken.png").write_text("no picture")
    with pytest.raises(DeviceFault, match=r"broken\.png"):
        source.sense()


@pytest.mark.parametrize("name", ["fpc1011", "uart", "bitalino", "camera"])
def test_a_simulated_source_is_polled_like_the_real_one(name):
    for trait in ("poll_s", "must_lift", "can_retry"):
        assert getattr(source_type(f"simulated-{name}"), trait) == getattr(source_type(name), trait)


def test_the_drivers_load_no_heavy_library():
    script = """
import sys
from doorward.shared.site.plugins import source_type
for name in ("fpc1011", "uart", "bitalino", "simulated-bitalino"):
    source_type(name)
assert "cv2" not in sys.modules
source_type("camera")
assert not {"scipy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manual_has_valid_examples_and_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "hardware.md").read_text()
    doors = [tomllib.loads(text)["doors"]["front"] for text in re.findall(r"```toml\n(.*?)```", manual, re.S)]
    tables = [table for door in doors for what, table in door.get("sensors", {}).items() if what != "card"]
    assert {"fpc1011", "uart", "bitalino", "camera"} <= {table["source"] for table in tables}
    for table in tables:
        options_type = source_type(table.pop("source")).options_type
        options_type.model_validate(table)
        assert [key for key in options_type.model_fields if f"`{key}`" not in manual] == []
