"""Prints as people have them, and templates as other matchers read them."""

import io
import struct

import cv2
import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from doorward.bus.errors import Problem
from doorward.cli.main import app
from doorward.lab.bench.peers import nbis_template
from doorward.lab.people.fingers import finger
from doorward.services.console.drafts import decode_file
from doorward.services.fingerprint_matcher.minutiae.interchange import as_iso, as_xyt
from doorward.shared.readers import resolution
from doorward.shared.readers.pictures import decode_print, read_print
from doorward.shared.readers.samples import Hints, read_sample
from doorward.shared.samples import Image, Refusal
from doorward.shared.sensing.inbox import Files, FilesOptions


def saved(true_dpi, kind="PNG", **tags):
    pixels = cv2.resize(finger(2, 1).pixels, None, fx=true_dpi / 500, fy=true_dpi / 500)
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), kind, **tags)
    return file.getvalue()


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG", "BMP"])
@pytest.mark.parametrize(
    ("true", "tag"),
    [(300, 300), (363, 363), (600, 600), (700, 700), (1000, 1000)]
    + [(500, tag) for tag in (1, 72, 96, 200, 300, 500, 1200, 5000)],
)
def test_a_tag_counts_unless_it_is_meaningless(kind, true, tag):
    assert decode_print(saved(true, kind, dpi=(tag, tag))).dpi == true


def test_a_tag_may_be_per_centimetre():
    assert decode_print(saved(1000, "TIFF", resolution=393.7, resolution_unit=3)).dpi == 1000
    assert decode_print(saved(500, "TIFF", resolution=197, resolution_unit=3)).dpi == 500
    jpeg = bytearray(saved(1000, "JPEG", dpi=(394, 394)))
    jpeg[13] = 2  # JFIF's unit.
    assert decode_print(bytes(jpeg)).dpi == 1001


@pytest.mark.parametrize(
    ("true", "tag", "stated", "read", "note"),
    [
        (500, 1000, 500, 500, "tagged 1000 dpi is read at the stated 500"),
        (500, 300, None, 500, "read at 500 dpi, since its ridges contradict the tag"),
        (500, 363, None, 500, "read at 500 dpi, since its ridges contradict the tag"),
        (500, 600, None, 600, "500 would fit too"),
        (700, 300, None, 300, "contradict the tag; state the true dpi, which seems higher"),
        (1000, 300, None, 300, "contradict the tag; state the true dpi, which seems higher"),
        (1000, 500, None, 500, "contradict the tag; state the true dpi, which seems higher"),
        (300, 1000, None, 1000, "contradict the tag; state the true dpi, which seems lower"),
        (500, 500, None, 500, ""),
        (1000, 1000, None, 1000, ""),
        (363, 72, 363, 363, ""),
    ],
)
def test_a_choice_that_could_surprise_is_told(true, tag, stated, read, note):
    notes = []
    assert decode_print(saved(true, dpi=(tag, tag)), stated, notes.append).dpi == read
    assert [note in one for one in notes] == [True] * bool(note)


@pytest.mark.parametrize("tag", [(500, 1000), (1000, 500)])
def test_pixels_that_are_not_square_are_made_so(minutiae, tag):
    notes, stretched = [], cv2.resize(finger(2, 1).pixels, None, fx=tag[0] / 500, fy=tag[1] / 500)
    PIL.Image.fromarray(stretched).save(file := io.BytesIO(), "PNG", dpi=tag)
    read = decode_print(file.getvalue(), None, notes.append)
    assert minutiae.compare(minutiae.extract(finger(2, 0)), minutiae.extract(read)) > 20
    assert decode_print(file.getvalue(), 500, notes.append).pixels.shape == stretched.shape
    assert "to square pixels" in notes[0] and f"{tag[0]} x {tag[1]} dpi is read at the stated" in notes[1]


def test_a_note_names_its_file_or_else_is_logged_once(tmp_path, caplog):
    resolution.log_once.cache_clear()
    (path := tmp_path / "a.png").write_bytes(saved(500, dpi=(300, 300)))
    notes = []
    for hints in Hints(), Hints(), Hints(tell=notes.append):
        read_sample(path, "fingerprint", hints)
    assert notes == [f"{path}: {note}" for note in caplog.messages] != []


def test_an_uploader_is_told_which_channel_was_read(data):
    notes, recording = [], (data / "misread/channels.txt").read_bytes()
    decode_file(recording, "ecg", Hints(rate_hz=250, channel="1", tell=notes.append), {"--rate": "rate"})
    assert notes == ["read the channel headed 'channel 1'"]


def test_the_tag_counts_in_an_upload_and_at_a_door(tmp_path, eventually):
    tagged = saved(1000, dpi=(1000, 1000))
    assert decode_file(tagged, "fingerprint", Hints(), {}).scale == 1000
    (source := Files("fingerprint", FilesOptions(folder=tmp_path))).open()
    (tmp_path / "a.png").write_bytes(tagged)
    eventually(source.sense)
    assert source.capture()[0].dpi == 1000


def test_a_real_tagged_print_matches_with_no_option(data):
    pair = data / "fingerprint/fvc2002_db1_b/101_1.png", data / "misread/tagged_1000dpi.png"
    assert "\nmatch" in run("compare", "fingerprint", *pair)


def test_wsq_is_read_with_its_tag(data):
    pytest.importorskip("wsq")
    wsq, png = (read_print(data / "formats" / name) for name in ("sample.wsq", "sample.png"))
    assert wsq.dpi == 500 and np.abs(wsq.pixels.astype(int) - png.pixels).max() <= 1
    assert decode_print((data / "formats/sample.wsq").read_bytes().replace(b"PPI 500", b"PPI 569")).dpi == 569


def test_a_damaged_wsq_is_refused_in_one_line(data, capfd):
    pytest.importorskip("wsq")
    whole = (data / "formats/sample.wsq").read_bytes()
    for length in 2, 300, 9000, len(whole) - 2:
        with pytest.raises(Refusal, match="damaged or cut short"):
            decode_print(whole[:length])
    with pytest.raises(Refusal, match="16 megapixels"):
        decode_print(whole.replace(struct.pack(">HH", 622, 545), b"\xff" * 4))
    assert not capfd.readouterr().err


def parse_iso(record):
    """Gives width, height and resolutions, then rows of type, x, y and degrees."""
    magic, length, _, *picture, views, _, _, _, _, count = struct.unpack_from(">8sI5H6B", record)
    rows = list(struct.iter_unpack(">HHBB", record[28 : 28 + 6 * count]))
    (extended,) = struct.unpack_from(">H", record, 28 + 6 * count)
    assert (magic, views, length) == (b"FMR\0 20\0", 1, 30 + 6 * count + extended)
    return picture, [(x >> 14, x & 0x3FFF, y, angle * 360 / 256) for x, y, angle, _ in rows]


def test_this_file_s_parser_reads_another_project_s_iso_record(data):
    picture, minutiae = parse_iso((data / "formats/iso-probe.dat").read_bytes())
    assert picture == [224, 288, 197, 197] and len(minutiae) == 38


@pytest.mark.parametrize(("phase", "kind"), [(1.6, 1), (4.8, 2)])
def test_a_drawn_minutia_has_each_format_s_conventions(phase, kind):
    """A dark ridge, or else a valley, comes down from the top and ends at (260, 190)."""
    y, x = np.mgrid[:300, :300]
    wave = np.cos(0.7 * np.hypot(x - 150, y - 420) + np.arctan2(y - 100, x - 150) + phase)
    pixels = np.pad(np.rot90(128 + 100 * wave, -1).astype(np.uint8), ((40, 90), (60, 0)), constant_values=255)
    picture, minutiae = parse_iso(as_iso(Image(cv2.resize(pixels, None, fx=2, fy=2), 1000)))
    assert picture == [720, 860, 394, 394]
    assert minutiae[0][0] == kind and minutiae[0][1:] == pytest.approx((520, 380, 90), abs=5)
    assert np.loadtxt(io.BytesIO(as_xyt(Image(pixels))), ndmin=2)[0, :3] == pytest.approx(
        (260, 240, 270), abs=3
    )


def test_the_minutiae_agree_with_nist_s(data):
    pytest.importorskip("nbis")
    path = data / "fingerprint/fvc2002_db1_b/101_1.png"
    theirs, ours = nbis_template(path).get(), parse_iso(as_iso(read_print(path)))[1]
    agreeing = [
        kind == one.kind().value
        for kind, x, y, degrees in ours
        for one in theirs
        if np.hypot(one.x() - x, one.y() - y) < 8 and np.cos(np.radians(one.angle() - degrees)) > 0.9
    ]
    assert len(agreeing) > 0.7 * len(ours) and np.mean(agreeing) > 0.6


@pytest.mark.parametrize(("suffix", "named"), [(".iso", "ISO 19794-2"), (".xyt", ".xyt"), (".npz", ".npz")])
def test_a_template_is_written_and_is_not_taken_for_a_picture(tmp_path, minutiae, suffix, named):
    (picture := tmp_path / "a.png").write_bytes(saved(500))
    run("extract", "fingerprint", picture, "--out", out := tmp_path / f"a{suffix}")
    assert out.stat().st_mode & 0o077 == 0
    with pytest.raises(Refusal, match=f"{named}.*not a picture"):
        read_sample(out, "fingerprint")
    if suffix == ".npz":
        with np.load(out) as arrays:
            stored = minutiae.template_type(*(arrays[field] for field in minutiae.template_type._fields))
        assert minutiae.compare(stored, minutiae.extract(finger(2, 0))) > 20


def test_a_template_with_a_recording_s_suffix_is_named_too(data):
    with pytest.raises(Refusal, match="ISO 19794-2"):
        read_sample(data / "formats/iso-probe.dat", "fingerprint")


def test_only_minutiae_go_in_a_minutiae_format(tmp_path):
    with pytest.raises(Problem, match=r"must end in \.npz"):
        run("extract", "ecg", tmp_path / "a.csv", "--out", tmp_path / "a.iso")
