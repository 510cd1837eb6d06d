import json
import zipfile
from datetime import datetime, timedelta

import edfio
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from doorward.services.console.drafts import decode_file
from doorward.shared.readers import rates
from doorward.shared.readers import recordings as files
from doorward.shared.readers.notes import log_once
from doorward.shared.readers.recordings import read_signal
from doorward.shared.readers.samples import NO_HINTS, read_sample
from doorward.shared.readers.writers import write_signal
from doorward.shared.samples import Refusal, Signal
from doorward.shared.sensing.frames import from_frame

VALUES = np.round(np.sin(np.arange(50)), 3)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("signals") / "recording.txt"

    def read(text, modality="ecg", rate_hz=None, channel=None, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_signal(path, modality, rate_hz, channel)

    return read


def rows(pattern):
    return "".join(pattern.format(i=i, s=i / 250, ms=4 * i, v=v) + "\n" for i, v in enumerate(VALUES))


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "|"]),
    decimal_comma=st.booleans(),
    clock=st.sampled_from([("time", "{s}"), ("TIME", "{ms}"), ("t_ms", "{ms}"), ("Time", "12:00:{s:06.3f}")]),
    title=st.sampled_from(["", "Recording 7 of 2024\n\n", "# gain 1000\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_dialect_gives_the_same_signal(read, separator, decimal_comma, clock, title, ending, encoding):
    body = rows(separator.join([clock[1], "{i}.5", "{v}"]))
    if decimal_comma and "," not in separator:
        body = body.replace(".", ",")
    text = title + separator.join([clock[0], "Pulse", "ECG"]) + "\n" + body
    signal = read(text.replace("\n", ending), encoding=encoding)
    assert signal.rate_hz == 250
    np.testing.assert_allclose(signal.values, VALUES, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        rows("{v}"),
        rows("{v}").replace(".", ","),
        "ECG\n" + rows("{v}"),
        "ECG,\n" + rows("{v:.3f},"),
        "Saved 2024-05-01 07:30:12\0\n" + rows("{v}") + ",\n,\n",
        "sample,ecg\n" + rows("{i},{v}"),
        ",0\n" + rows("{i},{v}"),
        rows("{i},{v}"),
    ],
)
def test_a_file_without_a_clock_needs_the_rate(read, text):
    with pytest.raises(Refusal, match=r"recording\.txt.*--rate"):
        read(text)
    np.testing.assert_allclose(read(text, rate_hz=250).values, VALUES, atol=1e-6)


def test_a_row_of_units_is_part_of_the_header(read):
    assert read("'Elapsed time','MLII'\n'ms','mV'\n" + rows("{i},{v}")).rate_hz == 1000


def test_lost_rows_and_empty_cells_are_gaps(read):
    lines = rows("{s},{v}").splitlines()
    lines[3] = "0.012,"
    signal = read("\n".join(["time,ecg", *lines[:20], *lines[30:]]), rate_hz=999)
    assert signal.rate_hz == 250
    assert np.flatnonzero(np.isnan(signal.values)).tolist() == [3, *range(20, 30)]


def test_rounded_times_are_no_gaps(read):
    signal = read("time,ecg\n" + "".join(f"{i / 360:.3f},{i % 7}\n" for i in range(3600)))
    assert signal.rate_hz == pytest.approx(360, abs=0.1)
    assert len(signal.values) == 3600


def test_opensignals_needs_a_channel_only_if_it_has_several(read):
    device = {
        "sampling rate": 100,
        "column": ["nSeq", "A1", "A2"],
        "label": ["A1", "A2"],
        "sensor": ["RAW"] * 2,
    }
    text = f"# OpenSignals Text File Format\n# {json.dumps({'00': device})}\n# EndOfHeader\n0\t5\t7\t\n1\t6\t8\t\n"
    with pytest.raises(Refusal, match=r"--channel.*1 A1 RAW, 2 A2 RAW"):
        read(text)
    assert read(text, channel="a2").values.tolist() == read(text, channel="2").values.tolist() == [7, 8]
    assert read(text.replace('["RAW", "RAW"]', '["ECG", "BVP"]')).values.tolist() == [5, 6]


def test_wfdb_by_either_of_its_files(tmp_path):
    (tmp_path / "r.hea").write_text(
        "r 2 500 3\nr.dat 16 200 12 0 0 0 0 ECG I\nr.dat 16 200 12 0 0 0 0 ECG I filtered\n"
    )
    np.array([200, 1, 400, 2, -100, 3], "<i2").tofile(tmp_path / "r.dat")
    for name in ("r.hea", "r.dat"):
        signal = read_signal(tmp_path / name, "ecg", None, None)
        assert (signal.values.tolist(), signal.rate_hz) == ([1, 2, -0.5], 500)
    (tmp_path / "r.dat").write_bytes(b"\0")
    with pytest.raises(Refusal, match="WFDB"):
        read_signal(tmp_path / "r.hea", "ecg", None, None)


def test_what_is_written_is_read_back(tmp_path):
    signal = Signal(np.r_[VALUES, np.nan, 1].astype(np.float32), 360.0)
    write_signal(tmp_path / "a.txt", signal, "pulse")
    again = read_signal(tmp_path / "a.txt", "pulse", None, None)
    assert again.rate_hz == 360
    np.testing.assert_array_equal(again.values, signal.values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,ecg\n", "no rows of numbers"),
        ("time,pulse\n" + rows("{s},{v}"), "--channel"),
        (rows("{v}") + "oops\n" + rows("{v}"), "line 51"),
        ("time,pulse,ecg\n0,1,about 2\n" + rows("{s},1,{v}"), "line 2"),
        ("time,ecg\n" + rows("{s},{v}") * 2, "rise"),
        ("time,ecg\n" + rows("{s},{v}") + "1e9,0\n1000000000.004,0\n1000000000.008,0\n", "limit"),
        ("time ecg resp\n" + rows("{s} {v} 9") + "0.2 9\n0.204 1 9\n", "line 52: 2 value"),
        ("time,ecg\n" + rows("{s},{v}") + "0.2,1,025\n", "line 52: more values"),
        ("time,signal,value\n" + rows("{s},ecg,{v}\n{s},ppg,1"), "mix signals, such as 'ecg' in column 2"),
        ("512,498\n511,497\n" * 9, "one number or two"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text, rate_hz=250)


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(Refusal, match="limit"):
        read(rows("{v}"), rate_hz=250)


@given(st.lists(st.sampled_from([*'012.,;\t\n\n -:"#e', "time", "ecg", "nan", "inf", "1e308"]), max_size=40))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        signal = read("".join(pieces), rate_hz=250)
    except Refusal as refusal:
        assert "recording.txt" in str(refusal)
    else:
        assert signal.values.dtype == np.float32


def test_the_makers_recordings(data):
    signal = read_signal(data / "bitalino/SampleECG.txt", "ecg", None, None)
    assert (signal.rate_hz, signal.values[:3].tolist()) == (1000, [496, 496, 497])


def test_too_many_rows_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr(rates, "MAX_SAMPLES", 100)
    monkeypatch.delattr(files, "TextRecording")
    for ending in ("\n", "\r"):
        with pytest.raises(Refusal, match="limit of 100 samples"):
            read(f"0{ending}" * 200, rate_hz=250)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_heading_beyond_ascii(read, encoding):
    text = "Zeit (µs);EKG (µV)\n" + rows("{ms}000;{v}")
    signal = read(text.replace("-", "-" if encoding == "cp1252" else "\u2212"), encoding=encoding)
    assert signal.rate_hz == 250
    np.testing.assert_allclose(signal.values, VALUES, atol=1e-6)


def stamped(rate_hz, count, start, layout):
    first = datetime(2024, 12, 31) + timedelta(seconds=start)
    return [f"{first + timedelta(seconds=i / rate_hz):{layout}},{i % 97}" for i in range(count)]


@given(
    rate_hz=st.sampled_from([25, 64, 125, 360]),
    start=st.builds(
        lambda hour, ms: 3600 * hour - ms / 1000, st.sampled_from([12, 13, 24]), st.integers(1, 4000)
    ),
    day=st.sampled_from(["", "%Y-%m-%d ", "%Y-%m-%dT", "%d.%m.%Y ", "%m/%d/%y "]),
    clock=st.sampled_from(["%H:%M:%S", "%H:%M:%S.%f", "%I:%M:%S %p", "%H:%M:%S.%f+01:00", "%M:%S.%f"]),
    header=st.sampled_from(["time,ecg", "Datum,EKG", ""]),
    given_hz=st.sampled_from([None, 1000]),
)
def test_any_clock_gives_the_rate(read, rate_hz, start, day, clock, header, given_hz):
    lines = stamped(rate_hz, 5 * rate_hz, start + 1e-5, day + clock)
    signal = read("\n".join([header, *lines]), rate_hz=given_hz)
    assert signal.rate_hz == pytest.approx(rate_hz, rel=1e-5)
    assert signal.values.tolist() == [i % 97 for i in range(5 * rate_hz)]


def test_whole_seconds_show_a_gap_and_yield_to_a_more_exact_rate(read):
    lines = stamped(100, 900, 0.5, "%H:%M:%S")
    signal = read("\n".join(["time,ecg", *lines[:320], *lines[450:]]))
    assert (signal.rate_hz, np.flatnonzero(np.isnan(signal.values)).tolist()) == (100, [*range(320, 450)])
    assert read("\n".join(stamped(51.2, 300, 0.3, "%H:%M:%S")), rate_hz=51.2).rate_hz == 51.2
    with pytest.raises(Refusal, match="--rate"):
        read("\n".join(["time,ecg", *stamped(100, 900, 55, "%H:%M:00")]))


def logged(times):
    return "time,ecg\n" + "".join(f"{time:.6f},{i % 97}\n" for i, time in enumerate(times))


@given(
    rate_hz=st.sampled_from([50, 125, 500]),
    block=st.sampled_from([1, 2, 8, 20]),
    stall_s=st.sampled_from([0, 0.08, 0.3]),
    lost_s=st.sampled_from([0, 2]),
    seed=st.integers(0, 9),
)
def test_rows_stamped_on_arrival_keep_their_rate_and_only_lost_ones_are_gaps(
    read, rate_hz, block, stall_s, lost_s, seed
):
    count = 21 * rate_hz // block * block  # It ends between stalls: nothing could make up for a last one.
    taken = (
        np.arange(count) + lost_s * rate_hz * (np.arange(count) >= count // 2 // block * block)
    ) / rate_hz
    sent = taken[block - 1 :: block] + np.random.default_rng(seed).uniform(
        0, 0.5 * block / rate_hz, count // block
    )
    got = np.maximum(sent, sent // 2 * 2 + stall_s).repeat(block)  # The logger is busy every other second.
    signal = read(logged(got + 1e-6 * np.arange(count)))
    assert signal.rate_hz == pytest.approx(rate_hz, rel=0.02)
    assert np.isnan(signal.values).sum() == pytest.approx(lost_s * rate_hz, rel=0.3, abs=block - 1)
    assert signal.values[~np.isnan(signal.values)].tolist() == [i % 97 for i in range(count)]


@pytest.mark.parametrize(("rate_hz", "stretch", "rest_s"), [(100, 1000, 300), (25, 250, 50), (250, 250, 4)])
def test_a_logger_that_rests_between_its_recordings_keeps_its_rate(read, rate_hz, stretch, rest_s):
    signal = read(logged(i / rate_hz + rest_s * (i // stretch) for i in range(20 * stretch)))
    assert (signal.rate_hz, np.isnan(signal.values).sum()) == (rate_hz, 19 * rest_s * rate_hz)


def test_a_given_rate_makes_long_bursts_whole_but_hides_no_gap(read):
    signal = read(logged(i // 500 / 2 + 2e-5 * (i % 500) for i in range(60_000)), rate_hz=1000)
    assert (signal.rate_hz, len(signal.values)) == (1000, 60_000)
    signal = read(logged(i / 250 for i in range(5000) if i % 100 < 80), rate_hz=200)
    assert (signal.rate_hz, np.isnan(signal.values).sum()) == (250, 49 * 20)


def test_rounded_times_hide_no_small_losses(read):
    signal = read(logged(round(i / 360, 3) for i in range(3600) if i % 50 < 47))
    assert (round(signal.rate_hz), np.isnan(signal.values).sum()) == (360, 71 * 3)


def test_a_gap_just_before_the_last_second(read):
    signal = read(logged(i // 100 for i in range(1350) if not 1000 <= i < 1300).replace("time", "seconds"))
    assert (signal.rate_hz, np.isnan(signal.values).sum()) == (100, 300)


@pytest.mark.parametrize(("first", "last"), [("45\n", ""), ("96,495\n", ""), ("", "52\n"), ("5\n", "5")])
def test_a_capture_that_begins_or_ends_in_mid_line(read, first, last):
    signal = read(first + "".join(f"{5000 + 2 * i},{400 + i % 97}\n" for i in range(900)) + last)
    assert (signal.rate_hz, signal.values.tolist()) == (500, [400 + i % 97 for i in range(900)])


def test_a_spreadsheets_dated_minutes_across_midnight(read):
    signal = read("\n".join(["time,ecg", *stamped(100, 900, -4, "%m/%d/%Y %H:%M")]), rate_hz=100)
    assert (signal.rate_hz, len(signal.values)) == (100, 900)
    assert read("\n".join(["time,ecg", *stamped(25, 5000, -70, "%m/%d/%Y %H:%M")])).rate_hz == 25


MICROVOLTS = [-180.596, -199.83, 12, 217.333, 1023.5, 45.25] * 9


@pytest.mark.parametrize(
    ("rate", "unit", "mark", "rate_hz"),
    [
        ("Sample Rate,512.844 hertz", "Unit,µV", ".", 512.844),
        ("Messrate,511,562\xa0Hertz", "Einheit,µV", ",", 511.562),
        ('Fréquence d\'échantillonnage,"512,5 hertz"', "Unité,µV", ",", 512.5),
        ("Frecuencia de muestreo,512 hercios", "Unidad,µV", ",", 512),
        ("サンプルレート,512ヘルツ", "単位,µV", ".", 512),
        ("Частота,512 Гц", "Единица,мкВ", ",", 512),
        ("Näytetaajuus,513,1 hertsiä", "Yksikkö,µV", ",", 513.1),
        ("Heart rate,72\nFilter,50 Hz\nSample rate,499.348 Hz", "Unit,mV", ".", 499.348),
    ],
)
def test_a_watch_states_its_rate_in_any_language(read, rate, unit, mark, rate_hz):
    head = (
        f'Name,\nBorn,"1 Jan 1990"\nAt,2024-05-01 07:30:12 +0200\nVersion,1.90\nDevice,"Watch6,2"\n{rate}\n'
    )
    for values in (MICROVOLTS, [value + 0.125 for value in range(90, 10, -1)]):
        body = "\n".join(map(str, values)).replace(".", mark)
        signal = read(f"{head}\n\nLead,Lead I\n{unit}\n\n{body}\n", rate_hz=250)
        assert signal.rate_hz == rate_hz
        np.testing.assert_allclose(signal.values, values, rtol=1e-6)


@pytest.mark.parametrize(
    "title",
    ["Notch,50 Hz\nUnit,µV", "Low pass,250 Hz", "Rate: 72", "Sample rate 40 ms"],
)
def test_other_figures_in_a_title_are_not_the_rate(read, title):
    assert read(f"{title}\n" + rows("{v}"), rate_hz=999).rate_hz == 999


@pytest.mark.parametrize(
    ("title", "rate_hz"),
    [
        ("Sampling rate of ADS1292: 500 Hz", 500),
        ("Sampling rate of ADS1292 500 Hz", 500),
        ("Sampling rate (channel 1): 500 Hz", 500),
        ("Sample rate: 500 kept", 500),
        ("Gain: 200, sample rate = 0.5 kHz, low pass: 150 Hz", 500),
        ("Sample rate (kHz),1", 1000),
        ("Sample rate: 2,048 Hz", 2048),
        ("Abtastrate;1.000 Hz", 1000),
        ("Meetfrequentie,128 hertz\nEenheid,µV", 128),
        ("Samplingsfrekvens;512 Hz\nAvledning;I", 512),
        ("Частота;512 Гц\nОтведение;I", 512),  # noqa: RUF001
        ("Bemonsteringsfrequentie,512 hertz\nEenheid,microvolt", 512),
    ],
)
def test_a_title_gives_the_rate(read, title, rate_hz):
    assert read(f"{title}\n\n" + rows("{v}")).rate_hz == rate_hz


@pytest.mark.parametrize(
    "title", ["Low pass,250 Hz", "Taajuus,50 Hz", "A,200 Hz,B,400 Hz", "Sample rate: fast"]
)
def test_a_figure_that_is_not_trusted_is_quoted(read, title):
    with pytest.raises(Refusal, match=f"from '{title}': give --rate"):
        read(f"{title}\n" + rows("{v}"))


def test_samsung_health_monitor(read):
    title = (
        "\ufeffName,A\nCreated time,2024-05-01 07:30:12\nAverage heart rate,61\nSampling rate,500.000 Hz\n"
    )
    signal = read(f"{title}\nLead,Lead I\nUnit,mV\n\n" + rows("{v}") + ",\n")
    assert signal.rate_hz == 500
    np.testing.assert_allclose(signal.values, VALUES, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "rate_hz", "note"),
    [
        ("time,ecg\n" + rows("{ms},{v}"), 100, "the given 100 Hz, though it looks like 250 Hz"),
        ("Taajuus,250 Hz\n" + rows("{v}"), 100, "the given 100 Hz, though it looks like 250 Hz"),
        ("time,ecg\n" + rows("{s},{v}"), 250, "own rate of 250 Hz, not at the given 100 Hz"),
        ("time_ms,ecg\n" + rows("{ms},{v}"), 250, "own rate of 250 Hz, not at the given 100 Hz"),
        ("Sample rate: 250 Hz\n" + rows("{v}"), 250, "own rate of 250 Hz, not at the given 100 Hz"),
        ("fs = 125\ntime,ecg\n" + rows("{ms},{v}"), 125, "own rate of 125 Hz, not at the given 100 Hz"),
    ],
)
def test_a_given_rate_beats_only_a_guess_and_a_conflict_is_told(tmp_path, caplog, text, rate_hz, note):
    (path := tmp_path / "a.csv").write_text(text)
    told = []
    assert read_signal(path, "ecg", 100, None, told.append).rate_hz == rate_hz
    assert len(told) == 1 and note in told[0]
    log_once.cache_clear()
    for _ in range(2):
        read_signal(path, "ecg", 100, None)
    assert caplog.text.count(note) == 1


@given(
    values=st.lists(st.integers(-3000, 3000), max_size=20).map(lambda more: [1025, 973, 1128, 980, *more]),
    mark=st.sampled_from(",.' \xa0"),
    row=st.sampled_from(['{},"{}"', "{}\t{}", "{};{}", '"{1}"', "{1}"]),
)
def test_a_thousands_mark_is_settled_for_the_column(read, values, mark, row):
    assume((mark, row) != (" ", "{1}"))
    lines = [row.format(i, f"{value:,}".replace(",", mark)) for i, value in enumerate(values)]
    assert read("\n".join([row.format("sample", "ecg"), *lines]), rate_hz=250).values.tolist() == values


@pytest.mark.parametrize("cells", ["1.025 2 1.128", "1.025 973 1.12", "1,025 973 0,5", "1.025 1.973 1.128"])
def test_marks_that_the_column_shows_to_be_decimal(read, cells):
    values = [float(cell.replace(",", ".")) for cell in cells.split()]
    np.testing.assert_allclose(
        read("ecg\n" + cells.replace(" ", "\n"), rate_hz=250).values, values, rtol=1e-6
    )


@pytest.mark.parametrize("cells", ["1.025 12 1.128", "1,025 2048", "1,025 0.5", "1.025 999 " * 11])
def test_a_mark_in_doubt_is_refused(read, cells):
    with pytest.raises(Refusal, match=r"line 2: the mark in '1.025'"):
        read("ecg\n" + cells.replace(" ", "\n"), rate_hz=250)


@pytest.mark.parametrize(
    ("headings", "modality", "channel"),
    [
        ("channel 0,channel 1,channel 2,marker", "ecg", "1"),
        ("A0,A1,A2,A3", "ecg", "1"),
        ("Channel 0,Channel 1,x,y", "ecg", "ch_01"),
        ("Channel 0,Channel 1,x,y", "ecg", "01"),
        ("I,II,III,V1", "ecg", "lead II"),
        ("Pulse,Wave,SpO2,status", "pulse", None),
        ("left,right,A7,A8", "ecg", "2"),
        ("MLII,V1,V2,SpO2", "ecg", "2"),
        ("leads_off,value,leadOff,ecg_status", "ecg", None),
        ("pulse_rate,ir,PulseRate,Pulsfrequenz", "pulse", None),
        ("impulse,PPG1,ppg_quality,ecg", "pulse", None),
        ("leader,LeadII,lead_off,pleth", "ecg", None),
    ],
)
def test_the_second_channel_is_the_one_meant(read, headings, modality, channel):
    signal = read(f"time_s,{headings}\n" + rows("{s},5,{v},7,8"), modality, channel=channel)
    np.testing.assert_allclose(signal.values, VALUES, atol=1e-6)


@pytest.mark.parametrize(
    ("before", "after", "gap_s"),
    [
        ("2024-03-31T01:59:{:06.3f}+01:00", "2024-03-31T03:00:{:06.3f}+02:00", 0),
        ("2024-10-27 01:59:{:06.3f} -0330", "2024-10-27 05:30:{:06.3f}Z", 0),
        ("01/02/24 11:59:{:06.3f} PM", "01/03/24 12:00:{:06.3f} AM", 0),
        ("2024-01-01 09:59:{:06.3f}", "2024-01-02 10:00:{:06.3f}", 86_400),
        ("31.01.24 23:59:{:06.3f}", "02.02.24 00:00:{:06.3f}", 86_400),
        ("2024-01-01,09:59:{:06.3f}", "2024-01-02,10:00:{:06.3f}", 86_400),
        ("2024-03-31 01:59:{:06.3f}", "2024-03-31 03:00:{:06.3f}", 0),
        ("'[23:59:{:06.3f} 01/01/2024]'", "'[00:00:{:06.3f} 02/01/2024]'", 0),
        ("2024-03-31T01:59:{:06.3f}Z", "2024-03-31T03:00:{:06.3f}Z", 3600),
        ("9:59:{:06.3f} AM", "10:00:{:06.3f} PM", 43_200),
    ],
)
def test_dates_and_zones_count(read, before, after, gap_s):
    stamps = [before.format(59 + i / 25) for i in range(25)] + [after.format(i / 25) for i in range(25)]
    signal = read("".join(f"{stamp},0.5\n" for stamp in stamps))
    assert (signal.rate_hz, len(signal.values), np.isnan(signal.values).sum()) == (
        25,
        50 + 25 * gap_s,
        25 * gap_s,
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("ecg\n1\n2\n\n\n5\n\n", [1, 2, None, None, 5]),
        ('1\r\n2\r\n""\r\n-\r\n#N/A\r\n6', [1, 2, None, None, None, 6]),
        ("ecg,resp\n1,9\n2,9\n,\n4,9\n,\n", [1, 2, None, 4]),
        ("ecg\n\n1\n\n2\n\n3\n\n", [1, 2, 3]),
        ("ecg\n1\n2\n# paused\n\ufeffecg\n3\n# done\n", [1, 2, 3]),
        ("n ecg resp\n0 1 9\n1 2 9 touched\n2 3 9\n3 4", [1, 2, 3]),
    ],
)
def test_which_rows_are_gaps(read, text, values):
    np.testing.assert_array_equal(read(text, rate_hz=250).values, np.array(values, float))


@pytest.mark.parametrize(
    "text",
    [
        "millis,ecg\n" + rows("{ms},{v}"),
        "Durée (ms);ECG\n" + rows("{ms};{v}"),
        "time,ecg\n" + rows("23:59:55:{ms:03},{v}"),
        "time,ecg\n" + "".join(f"{45292.5 + i / 250 / 86400:.11f},{v}\n" for i, v in enumerate(VALUES)),
    ],
    ids=["Arduino", "by its unit", "a third colon", "a spreadsheet's days"],
)
def test_other_ways_to_give_the_time(read, text):
    signal = read(text, channel="II")  # A file with one channel has no choice to make.
    assert signal.rate_hz == pytest.approx(250, rel=1e-4)
    np.testing.assert_allclose(signal.values, VALUES, atol=1e-6)


def test_empaticas_file_is_a_pulse_at_its_own_rate(read):
    text = "1700000000.00\n64.000000\n" + rows("{v}")
    assert read(text, "pulse").rate_hz == 64
    np.testing.assert_allclose(read(text, "pulse").values, VALUES, atol=1e-6)
    with pytest.raises(Refusal, match="BVP"):
        read(text, "ecg")


def test_whole_numbers_below_a_title_are_two_columns_if_the_first_rises(read):
    signal = read("My ECG\n" + "".join(f"{5000 + 8 * i},{200 + i % 9}\n" for i in range(200)), rate_hz=125)
    assert signal.values.tolist() == [200 + i % 9 for i in range(200)]


def test_a_finger_is_never_read_as_a_recording(tmp_path):
    (tmp_path / "finger.txt").write_text(rows("{v}"))
    with pytest.raises(Refusal, match=r"picture|image"):
        read_sample(tmp_path / "finger.txt", "fingerprint")


def test_withings_and_fitbit_keep_an_ecg_in_one_cell(read):
    withings = 'date,type,frequency,duration,wearposition,signal\n2024-01-01 08:00:00,1,300,30,1,"4,-5,6"\n'
    fitbit = "reading_id,reading_time,heart_rate,waveform_samples\na,Mon Jan 01,61,[4  -5  6]\n"
    for text, rate_hz in ((withings, 300), (fitbit, 250)):
        assert (read(text).values.tolist(), read(text).rate_hz) == ([4, -5, 6], rate_hz)
    withings += '2024-02-01 08:00:00,1,500,30,1,"[7, 8]"\n'
    with pytest.raises(Refusal, match=r"--channel.*1 ECG of 2024-01-01 08:00:00, 2 ECG of 2024-02-01"):
        read(withings)
    assert read(withings, channel="2").values.tolist() == [7, 8]


@pytest.mark.parametrize("heading", ["channel {}", "Ch{}", "ppg_{}", "Kanal #{}"])
def test_a_number_picks_the_heading_that_bears_it(tmp_path, heading):
    path, told = tmp_path / "a.csv", []
    path.write_text(",".join(["time", *map(heading.format, range(3))]) + "\n" + rows("{s},5,{v},7"))
    np.testing.assert_allclose(read_signal(path, "pulse", None, "1", told.append).values, VALUES, atol=1e-6)
    assert told == [f"{path}: read the channel headed {heading.format(1)!r}"]
    with pytest.raises(Refusal, match=f"channels: {heading.format(0)}, {heading.format(1)}"):
        read_signal(path, "pulse", None, "4")


def test_wfdb_channels_have_rates_of_their_own_and_may_come_zipped(tmp_path):
    (tmp_path / "r.hea").write_text("r 2 62.5 2\nr.dat 16x2 1 12 0 0 0 0 PLETH\nr.dat 16x4 1 12 0 0 0 0 II\n")
    np.arange(12, dtype="<i2").tofile(tmp_path / "r.dat")
    with zipfile.ZipFile(tmp_path / "upload", "w") as archive:
        for name in ("r.hea", "r.dat"):
            archive.write(tmp_path / name, f"record/{name}")
            archive.writestr(f"__MACOSX/record/._{name}", "")
    for name in ("r.hea", "upload"):
        ecg, pulse = (read_signal(tmp_path / name, modality, None, None) for modality in ("ecg", "pulse"))
        assert (ecg.rate_hz, ecg.values.tolist()) == (250, [2, 3, 4, 5, 8, 9, 10, 11])
        assert (pulse.rate_hz, pulse.values.tolist()) == (125, [0, 1, 6, 7])
    uploaded = decode_file((tmp_path / "upload").read_bytes(), "pulse", NO_HINTS, {"--rate": "rate"})
    assert from_frame(uploaded).rate_hz == 125
    for name in ("r.hea", "r.dat"):
        with pytest.raises(Refusal, match="in one zip"):
            read_signal((tmp_path / name).rename(tmp_path / "alone"), "ecg", 250, None)


def edf_bytes(annotations):
    signals = [
        edfio.EdfSignal(np.tile(VALUES, rate_hz // 25), rate_hz, label=label)
        for label, rate_hz in (("EEG Fpz-Cz", 100), ("ECG II", 250), ("Pleth", 25))
    ]
    return edfio.Edf(signals, annotations=annotations).to_bytes()


@pytest.mark.parametrize(
    "annotations", [None, [edfio.EdfAnnotation(0.5, None, "touch")]], ids=["EDF", "EDF+"]
)
def test_edf_is_known_by_its_content(read, annotations):
    for modality, rate_hz in (("ecg", 250), ("pulse", 25)):
        signal = read(edf_bytes(annotations).decode("latin-1"), modality, encoding="latin-1")
        assert signal.rate_hz == rate_hz
        np.testing.assert_allclose(signal.values, np.tile(VALUES, rate_hz // 25), atol=1e-4)


def test_bdf_is_read_as_edf_is(read):
    data = edfio.Bdf([edfio.BdfSignal(VALUES, 50, label="ECG")]).to_bytes()
    np.testing.assert_allclose(read(data.decode("latin-1"), encoding="latin-1").values, VALUES, atol=1e-6)


def test_edf_that_is_cut_short_is_refused(read):
    with pytest.raises(Refusal, match="1 of its 2 records"):
        read(edf_bytes(None)[:-10].decode("latin-1"), encoding="latin-1")


def test_interrupted_edf_is_not_joined_up(read):
    data = edf_bytes([]).replace(b"EDF+C", b"EDF+D").replace(b"+1\x14\x14", b"+7\x14\x14")
    with pytest.raises(Refusal, match="interruptions"):
        read(data.decode("latin-1"), encoding="latin-1")


@given(st.integers(0, 1400), st.binary(max_size=8), st.integers(0, 3000))
def test_damaged_edf_is_read_or_refused(read, at, damage, length):
    data = edf_bytes([])
    try:
        signal = read(
            (data[:at] + damage + data[at + len(damage) : length]).decode("latin-1"), encoding="latin-1"
        )
    except Refusal as refusal:
        assert "recording.txt" in str(refusal)
    else:
        assert signal.values.dtype == np.float32


@pytest.mark.parametrize(
    ("name", "source", "rate_hz"),
    [
        ("frames.hea", "ecg/ecg_id/Person_01/rec_1.hea", None),
        ("watch.csv", "ecg/ecg_id/Person_01/rec_1.hea", None),
        ("utf8_minus.csv", "ecg/ecg_id/Person_01/rec_1.hea", 500),
        ("whole_seconds.csv", "pulse/bidmc/01/2.csv", None),
        ("midnight.csv", "pulse/bidmc/01/2.csv", None),
    ],
)
def test_a_real_recording_saved_another_way(data, name, source, rate_hz):
    ours, theirs = (
        read_signal(path, "ecg", rate_hz, None) for path in (data / "misread" / name, data / source)
    )
    assert ours.rate_hz == theirs.rate_hz
    np.testing.assert_allclose(
        ours.values / ours.values.max(), theirs.values / theirs.values.max(), atol=1e-5
    )
