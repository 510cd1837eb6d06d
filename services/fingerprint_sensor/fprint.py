"""The few calls of libfprint 2 that a door needs. ctypes spares a Pi the compiler that PyGObject wants."""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, byref, c_char_p, c_double, c_int, c_size_t, c_uint, c_ulong, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.shared.source import DeviceFault

LIBRARY = "libfprint-2.so.2"
FEATURE_CAPTURE = 1
FINGER_NEEDED, FINGER_PRESENT = 1, 2
REMOVED, TOO_HOT = 0x100, 0x101


class _Error(Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


class _Array(Structure):
    _fields_ = (("items", POINTER(c_void_p)), ("length", c_uint))


_ErrorOut = POINTER(POINTER(_Error))
_OnMatch = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_void_p, POINTER(_Error))
_OnNotify = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)
_OnTimer = ctypes.CFUNCTYPE(c_int, c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # The result, then the arguments.
    "fp_context_new": (c_void_p,),
    "fp_context_get_devices": (POINTER(_Array), c_void_p),
    "fp_device_get_name": (c_char_p, c_void_p),
    "fp_device_get_features": (c_uint, c_void_p),
    "fp_device_get_finger_status": (c_uint, c_void_p),
    "fp_device_open_sync": (c_int, c_void_p, c_void_p, _ErrorOut),
    "fp_device_close_sync": (c_int, c_void_p, c_void_p, _ErrorOut),
    "fp_device_identify_sync": (c_int, *[c_void_p] * 3, _OnMatch, *[c_void_p] * 3, _ErrorOut),
    "fp_device_error_quark": (c_uint,),
    "fp_device_retry_quark": (c_uint,),
    "fp_print_get_image": (c_void_p, c_void_p),
    "fp_image_get_width": (c_uint, c_void_p),
    "fp_image_get_data": (c_void_p, c_void_p, POINTER(c_size_t)),
    "fp_image_get_ppmm": (c_double, c_void_p),
    "g_cancellable_new": (c_void_p,),
    "g_cancellable_cancel": (None, c_void_p),
    "g_error_free": (None, c_void_p),
    "g_object_ref": (c_void_p, c_void_p),
    "g_object_unref": (None, c_void_p),
    "g_ptr_array_new": (c_void_p,),
    "g_ptr_array_unref": (None, c_void_p),
    "g_signal_connect_data": (c_ulong, c_void_p, c_char_p, _OnNotify, c_void_p, c_void_p, c_int),
    "g_signal_handler_disconnect": (None, c_void_p, c_ulong),
    "g_source_remove": (c_int, c_uint),
    "g_timeout_add": (c_uint, c_uint, _OnTimer, c_void_p),
}


class Scan(NamedTuple):
    pixels: NDArray[np.uint8]
    dpi: float | None
    """Most of libfprint's drivers state none."""


class Failure(Exception):
    """An error of libfprint's. `code` is an FpDeviceRetry if `is_retry`, else an FpDeviceError or None."""

    def __init__(self, error: _Error) -> None:
        super().__init__(error.message.decode(errors="replace"))
        self.is_retry = error.domain == _library().fp_device_retry_quark()
        is_known = self.is_retry or error.domain == _library().fp_device_error_quark()
        self.code: int | None = error.code if is_known else None


class Cancellable:
    """Ends a reader's call from another thread."""

    def __init__(self) -> None:
        self.pointer = _library().g_cancellable_new()
        self.is_cancelled = False
        weakref.finalize(self, _library().g_object_unref, self.pointer)

    def cancel(self) -> None:
        self.is_cancelled = True
        _library().g_cancellable_cancel(self.pointer)


class Reader:
    """One reader. Its calls block, and run GLib's main loop meanwhile, so only one thread may make them."""

    def __init__(self, device: int) -> None:
        self._device = device
        self.name: str = _library().fp_device_get_name(device).decode(errors="replace")
        self.gives_pictures = bool(_library().fp_device_get_features(device) & FEATURE_CAPTURE)

    @contextmanager
    def opened(self, cancellable: Cancellable, on_status: Callable[[int], None]) -> Iterator[None]:
        """`on_status` hears each change of `FINGER_NEEDED` and `FINGER_PRESENT`."""
        library, device = _library(), self._device
        _call(library.fp_device_open_sync, device, cancellable.pointer)
        notify = _OnNotify(lambda *_: on_status(library.fp_device_get_finger_status(device)))
        handler = library.g_signal_connect_data(device, b"notify::finger-status", notify, None, None, 0)
        library.g_object_ref(device)  # Its context lets go of an unplugged reader as soon as that is closed.
        try:
            yield
        finally:
            library.g_signal_handler_disconnect(device, handler)
            library.fp_device_close_sync(device, None, None)
            library.g_object_unref(device)

    def scan(self, cancellable: Cancellable, on_scan: Callable[[Scan], None]) -> None:
        """Waits for one touch, and returns when the finger has lifted.

        libfprint's `capture` would hold the picture back until then. `identify` reports at once, so it
        is asked to search nobody.
        """

        def on_match(_device: int, _match: int, scanned: int | None, _data: int, _error: object) -> None:
            if scanned and (image := _library().fp_print_get_image(scanned)):
                on_scan(_copied(image))

        nobody = _library().g_ptr_array_new()
        try:
            identify = _library().fp_device_identify_sync
            _call(identify, self._device, nobody, cancellable.pointer, _OnMatch(on_match), None, None, None)
        finally:
            _library().g_ptr_array_unref(nobody)


@contextmanager
def ticking(on_tick: Callable[[], None], period_s: float) -> Iterator[None]:
    """Calls `on_tick` from GLib's main loop, and so only while a reader's news would be heard too."""

    def tick(_data: int) -> bool:
        on_tick()
        return True

    callback = _OnTimer(tick)
    timer = _library().g_timeout_add(round(1000 * period_s), callback, None)
    try:
        yield
    finally:
        _library().g_source_remove(timer)


@contextmanager
def readers() -> Iterator[list[Reader]]:
    """The readers that are plugged in now and that libfprint has a driver for."""
    context = _library().fp_context_new()
    try:
        devices = _library().fp_context_get_devices(context).contents
        yield [Reader(device) for device in devices.items[: devices.length]]
    finally:
        _library().g_object_unref(context)


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(LIBRARY)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError):
        raise DeviceFault(
            "a USB fingerprint reader needs libfprint 1.94: apt install libfprint-2-2"
        ) from None
    return library


def _call(function: Callable[..., int], *arguments: object) -> None:
    error = POINTER(_Error)()
    function(*arguments, byref(error))
    if error:
        failure = Failure(error.contents)
        _library().g_error_free(error)
        raise failure


def _copied(image: int) -> Scan:
    library, length = _library(), c_size_t()
    data = library.fp_image_get_data(image, byref(length))
    pixels = np.frombuffer(bytearray(ctypes.string_at(data, length.value)), np.uint8)
    return Scan(
        pixels.reshape(-1, library.fp_image_get_width(image)), library.fp_image_get_ppmm(image) * 25.4 or None
    )
