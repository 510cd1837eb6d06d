"""Knows a recording's format by its content, and reads it: WFDB, EDF, OpenSignals, a watch's export or a table."""

import io
import json
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from doorward.bus.errors import Problem
from doorward.shared.readers.channels import Choose, choose_channel
from doorward.shared.readers.notes import Tell, about
from doorward.shared.readers.rates import check_length, differ
from doorward.shared.readers.tables import parse_table
from doorward.shared.readers.text import Text, read_bytes
from doorward.shared.readers.text_recordings import TextRecording
from doorward.shared.samples import Refusal, Signal

MAX_FILE_BYTES = 100_000_000

_MAX_ZIPPED_FILES = 50
_EDF_RECORD_COUNT = slice(236, 244)  # edfio puts the count that it finds in place of this one.
_EMPATICA_START = re.compile(r"\d{10}\.0+\s+\d{2,3}\.0+\s")
_FITBIT_HZ = 250  # Its export does not say.
_WFDB_HEADER = re.compile(r"(#.*\n)*[-\w]+ \d+.*\s+(#.*\s+)*[-\w]+\.(dat|mat) \d")


def read_signal(
    path: Path,
    modality: str,
    rate_hz: float | None,
    channel: str | None,
    tell: Tell | None = None,
) -> Signal:
    """Reads a recording. `rate_hz` serves a file that states no rate. `channel` is a name or a number."""
    note = about(path, tell)

    def choose(names: Sequence[str]) -> int:
        index = choose_channel(names, modality, channel)
        if tell and channel and names[index].lower() not in ("", channel.lower()):
            note(f"read the channel headed {names[index][:40]!r}")
        return index

    try:
        signal = _read(path, choose, rate_hz, note)
    except Problem as problem:
        raise Refusal(f"{path}: {str(problem).removeprefix(str(path)).lstrip(':, ')}") from problem
    # No refusal, since one --rate serves a mix of files, of which only some state their own.
    if rate_hz and differ(signal.rate_hz, rate_hz):
        note(f"a recording is read at its own rate of {signal.rate_hz:g} Hz, not at the given {rate_hz:g} Hz")
    return signal


def _read(path: Path, choose: Choose, rate_hz: float | None, note: Tell) -> Signal:
    data = read_bytes(path, MAX_FILE_BYTES)
    if path.suffix.lower() in {".hea", ".dat"} and path.with_suffix(".hea").exists():
        return _read_wfdb(path.resolve().with_suffix(".hea"), choose)
    if data.startswith(b"PK\x03\x04"):
        return _read_zipped_wfdb(data, choose)
    if re.match(rb"(0 {7}|\xffBIOSEMI)[^\n]{160}\d\d\D\d\d\D", data):
        return _read_edf(data, choose)
    text = Text(str(path), data, errors="replace")  # A title in some older encoding spoils no number.
    start = "".join(replace(text, content=data[:2000]).lines()).lower()
    if data.startswith(b"\x1f\x8b"):
        raise Refusal("it is compressed with gzip: unpack it first")
    if start.count("\0") > 5 or _WFDB_HEADER.match(start):
        raise Refusal(
            "neither a table in text, EDF, nor a whole WFDB record, whose .hea and .dat may come in one zip"
        )
    line_count = 1 + max(map(data.rstrip(b"\0\r\n").count, (b"\n", b"\r")))
    check_length(line_count - 1)
    if start.startswith("# opensignals text file format"):
        return _read_opensignals(TextRecording(text, line_count), choose)
    if _EMPATICA_START.match(start):  # Above the samples stand the time of the first, and the rate.
        choose(["BVP"])
        [values] = TextRecording(text, line_count).columns([0])
        return Signal(values[2:].astype(np.float32), float(values[1]))
    if "waveform_samples" in start or "wearposition" in start:
        return _read_row(data, str(path), choose)
    return TextRecording(text, line_count).signal(choose, rate_hz, note)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Libraries report a damaged file with many types of error, a bare Exception among them."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Problem:
        raise
    except Exception as error:
        raise Refusal(f"not a readable {kind} ({str(error)[:200]})") from error


@_reading("WFDB record")
def _read_wfdb(path: Path, choose: Choose) -> Signal:
    import wfdb  # It brings pandas, which a sensor that replays text should not wait for.

    header = wfdb.read_header(path)
    if not isinstance(header, wfdb.io.headers.SingleSegmentHeader):
        raise Refusal("a WFDB record of several segments: name one segment's .hea file")
    index = choose([one.name or "" for one in header.signals])
    per_frame = header.signals[index].samples_per_frame or 1
    check_length((header.n_frames or 0) * per_frame)
    [values] = wfdb.read_record(path, layout="expanded", channels=[index]).signals.values
    return Signal(values.astype(np.float32), float(header.fs * per_frame))


@_reading("zip")
def _read_zipped_wfdb(data: bytes, choose: Choose) -> Signal:
    archive = ZipFile(io.BytesIO(data))
    members = {Path(one.filename).name: one for one in archive.infolist()}
    headers = [name for name in members if name.endswith(".hea") and not name.startswith(".")]
    if len(headers) != 1 or len(members) > _MAX_ZIPPED_FILES:
        raise Refusal('a zip must hold just one WFDB record; save a workbook as "CSV UTF-8"')
    if sum(one.file_size for one in members.values()) > MAX_FILE_BYTES:
        raise Refusal(f"it unpacks to more than the limit of {MAX_FILE_BYTES // 10**6} MB")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        for name, member in members.items():  # wfdb wants a folder. Links keep the samples off the disk.
            file = stack.enter_context(os.fdopen(os.memfd_create("sample"), "wb", buffering=0))
            copyfileobj(archive.open(member), file)
            Path(folder, name).symlink_to(f"/dev/fd/{file.fileno()}")
        return _read_wfdb(Path(folder, headers[0]), choose)


@_reading("EDF file")
def _read_edf(data: bytes, choose: Choose) -> Signal:
    import edfio

    edf = (edfio.read_edf if data.startswith(b"0") else edfio.read_bdf)(data, header_encoding="latin-1")
    if edf.num_data_records < (promised := int(data[_EDF_RECORD_COUNT])):
        raise Refusal(f"it is cut short: it has {edf.num_data_records} of its {promised} records")
    if edf.reserved[3:].startswith("+D") and not edf.is_continuous:
        raise Refusal("an EDF+ recording with interruptions: export one unbroken part")
    signal = edf.signals[choose([one.label for one in edf.signals])]
    check_length(edf.num_data_records * signal.samples_per_data_record)
    return Signal(signal.data.astype(np.float32), signal.sampling_frequency)


@_reading("watch's export")
def _read_row(data: bytes, name: str, choose: Choose) -> Signal:
    """Withings and Fitbit give each ECG a row, with all its samples in one cell."""
    rows = parse_table(data, name, (), ("date", "frequency", "signal", "reading_time", "waveform_samples"))
    row = rows[choose([f"ECG of {row['date'] or row['reading_time']}" for row in rows])]
    values = re.findall(r"[^\s,;\[\]]+", row["signal"] or row["waveform_samples"])
    return Signal(np.array(values, np.float32), float(row["frequency"]) if row["signal"] else _FITBIT_HZ)


@_reading("OpenSignals file")
def _read_opensignals(table: TextRecording, choose: Choose) -> Signal:
    devices = sorted(json.loads(table.title[1].lstrip("# ")).values(), key=lambda one: one.get("position", 0))
    columns, names, offset = [], [], 0
    for device in devices:
        for label, sensor in zip(device["label"], device["sensor"], strict=True):
            columns.append(offset + device["column"].index(label))
            names.append(f"{label} {sensor}")
        offset += len(device["column"])
    [values] = table.columns([columns[choose(names)]])
    return Signal(values.astype(np.float32), float(devices[0]["sampling rate"]))
