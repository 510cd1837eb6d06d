import socketserver
import struct
import threading
import time
from contextlib import ExitStack, suppress
from itertools import cycle

import cv2
import numpy as np
import pytest

from doorward.lab.devices.camera import StillCamera
from doorward.lab.people.faces import face
from doorward.lab.people.veins import hand
from doorward.services.camera import feed, video
from doorward.services.camera.video import Camera, CameraOptions
from doorward.shared.samples import Image
from doorward.shared.source import DeviceFault

FPS, LEVELS = 50, range(20, 240, 4)


@pytest.fixture
def camera():
    with ExitStack() as stack:

        def open_camera(modality, device=None, **options):
            stand_in = [lambda *_: device] if isinstance(device, StillCamera) else []
            source = Camera(modality, CameraOptions(device=0 if stand_in else device, **options), *stand_in)
            stack.callback(source.close)
            source.open()
            return source

        yield open_camera


def brightening(path):
    """A video in which each frame is four grey levels brighter than the last."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), FPS, (160, 120))
    for level in LEVELS:
        writer.write(np.full((120, 160, 3), level, np.uint8))
    writer.release()
    return path


def are_consecutive(burst):
    steps = np.diff([image.pixels.mean() for image in burst])
    return len(burst) == 5 and all(1 < step < 7 or step < -200 for step in steps)


class RtspHandler(socketserver.StreamRequestHandler):
    """Just enough of RFC 2326 to send the server's MPEG-4 frames over the same connection."""

    SDP = "v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 MP4V-ES/90000\r\na=control:one\r\n"

    def handle(self):
        while request := self.rfile.readline().decode():
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            sequence = dict(line.split(": ", 1) for line in lines)["CSeq"]
            body = self.SDP if request.startswith("DESCRIBE") else ""
            self.wfile.write(
                f"RTSP/1.0 {self.server.status}\r\nCSeq: {sequence}\r\nSession: 1\r\n"
                f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith("PLAY"):
                with suppress(OSError):
                    self.play()
                return

    def play(self):
        for number, frame in enumerate(cycle(self.server.frames)):
            if not self.server.playing:
                return
            packet = struct.pack(">BBHII", 0x80, 0x80 | 96, number, number * 90_000 // FPS, 1) + frame
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(1 / FPS)


@pytest.fixture
def rtsp(tmp_path):
    start = b"\0\0\1\xb6"
    header, first, *rest = brightening(tmp_path / "clip.m4v").read_bytes().split(start)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RtspHandler) as server:
        server.frames = [header + start + first, *(start + frame for frame in rest)]
        server.status, server.playing, server.daemon_threads = "200 OK", True, True
        server.url = f"rtsp://admin:hunter2@127.0.0.1:{server.server_address[1]}/live?key=hunter2"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.playing = False
        server.shutdown()


def test_a_video_file_gives_consecutive_frames_and_loops(camera, tmp_path, eventually):
    source = camera("face", str(brightening(tmp_path / "clip.mp4")))
    assert not source.sense()
    assert source.guidance().pose == "none"
    assert are_consecutive(source.capture())
    eventually(lambda: source.capture()[0].pixels.mean() > 150)
    eventually(lambda: source.capture()[0].pixels.mean() < 100)


def test_an_rtsp_stream_plays_ends_and_comes_back(camera, rtsp, eventually, capfd):
    source = camera("face", rtsp.url)
    assert are_consecutive(source.capture())
    rtsp.playing = False
    with pytest.raises(DeviceFault, match="stopped sending") as caught:
        eventually(source.sense)
    source.close()
    rtsp.playing = True
    source.open()
    assert are_consecutive(source.capture())
    assert "hunter2" not in f"{caught.value}{capfd.readouterr()}"


@pytest.mark.parametrize("scheme", ["rtsp://", "rtsp:/", " RTSP//", ""])
def test_a_refused_or_mistyped_address_keeps_its_password(camera, rtsp, capfd, scheme):
    rtsp.status = "401 Unauthorized"
    address = rtsp.url.replace("rtsp://", scheme)
    with pytest.raises(DeviceFault, match="the network camera gives no picture") as caught:
        camera("face", address)
    assert "hunter2" not in f"{caught.value}{capfd.readouterr()}{CameraOptions(device=address)!r}"


@pytest.mark.parametrize("content", [None, b"", b"no video"])
def test_a_missing_or_broken_file_is_named(camera, tmp_path, content):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(DeviceFault, match=r"clip\.mp4 gives no picture"):
        camera("face", str(tmp_path / "clip.mp4"))


def test_an_index_may_be_typed_as_text():
    assert CameraOptions(device="1").device == 1


def test_a_burst_holds_no_frame_from_before_the_face_or_from_another_burst(camera, eventually, monkeypatch):
    monkeypatch.setattr(feed, "BURST_S", 15)
    device = StillCamera()
    device.present(Image(np.full((480, 640), 5, np.uint8)))
    source = camera("face", device)
    first = source.capture()
    assert not source.sense()
    device.present(face(0, 0))
    eventually(source.sense)
    second = source.capture()
    assert all(image.pixels.std() > 10 for image in second)
    third = source.capture()
    # The camera's noise repeats every six frames, so five new ones must bring the one that was missing.
    assert [len(first), len({image.pixels.tobytes() for image in second + third})] == [5, 6]


def test_repeats_of_one_frame_count_once(camera, monkeypatch):
    monkeypatch.setattr(feed, "BURST_S", 0.5)
    assert len(camera("face", StillCamera()).capture()) == 1


def test_an_unchanging_scene_is_not_searched_again(camera, monkeypatch):
    searches, framing = [], video.framing
    monkeypatch.setattr(video, "framing", lambda pixels: searches.append(1) or framing(pixels))
    monkeypatch.setattr(video, "LOOK_AGAIN_S", 60)
    device = StillCamera()
    device.present(Image(np.full((120, 160), 90, np.uint8)))
    source = camera("face", device)
    for _ in range(4):
        source.forget()
        assert not source.sense()
    assert len(searches) == 1


def test_always_the_newest_frame(camera, eventually):
    device = StillCamera()
    source = camera("vein", device)
    device.present(hand(0, 0))
    eventually(source.sense)
    device.present(Image(np.full((120, 160), 9, np.uint8)))
    eventually(lambda: not source.sense())
    assert source.capture()[0].pixels.max() <= 10


def test_frames_are_shrunk_turned_and_made_grey(camera):
    pixels = np.zeros((1080, 1920, 3), np.uint8)
    pixels[:540, :960] = 200, 100, 250
    device = StillCamera()
    device.present(Image(pixels))
    (image,) = camera("vein", device, rotate=90, grey=True).capture()
    assert image.pixels.shape == (853, 480)
    assert image.pixels[0, -1] > 100 > image.pixels[0, 0]


@pytest.mark.parametrize("fault", ["unplugged", "frozen"])
def test_recovers_from(camera, eventually, monkeypatch, fault):
    device = StillCamera()
    device.present(hand(0, 0))
    source = camera("vein", device)
    with monkeypatch.context() as patch:
        patch.setattr(feed, "SILENCE_S", 0.2)
        patch.setattr(video, "RELEASE_S", 0.1)
        device.fault = fault
        with pytest.raises(DeviceFault, match="stopped sending"):
            eventually(lambda: source.sense() is None)
        source.close()
        with pytest.raises(DeviceFault, match=r"stuck|no picture"):
            source.open()
    device.fault = None
    source.open()
    eventually(source.sense)
