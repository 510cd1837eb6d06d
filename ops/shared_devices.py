"""Refuses two doors on one machine that name the same device, since a person at one could then open the other."""

import os
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from doorward.bus.errors import Problem
from doorward.ops.installed_names import options_type
from doorward.ops.placement import read_placement
from doorward.shared.sensing.options import blaming_settings, source_options
from doorward.shared.site.folder import Site

PATH = "path"


class Device(NamedTuple):
    kind: str
    name: str
    """The same by whatever link it is reached."""
    is_partial: bool = False
    """Whether it is any device that has this in its name."""

    def may_be(self, other: "Device") -> bool:
        shorter, longer = sorted((self.name, other.name), key=len)
        return self.kind == other.kind and (shorter in longer if self.is_partial else shorter == longer)

    def __str__(self) -> str:
        # Any part of a stream's address may hold a password.
        return self.name if self.kind == PATH else f"one {self.kind}"


class Use(NamedTuple):
    door: str
    table: str
    device: Device


def check_unshared(site: Site, *, before_bundling: bool = False) -> None:
    """Checks the doors that have no bundle, which all run on this machine.

    `before_bundling` allows a device that is not here, if the doors can still be given a Pi each.
    """
    doors = _doors_here(site)
    if len(doors) < 2:
        return
    uses = [*_locks(site, doors), *(use for door in doors for use in _sensors(site, door))]
    if before_bundling and site.settings.broker.tls:
        uses = [use for use in uses if use.device.kind == PATH and Path(use.device.name).exists()]
    _refuse_shared(site, uses)


def check_own_lock(site: Site, door: str) -> None:
    """For an actuator that is started by itself. It loads no sensor's driver."""
    doors = _doors_here(site)
    # A container is not shown which doors have bundles, but without TLS none can.
    is_known = site.storage_key_path.exists() or not site.settings.broker.tls
    if is_known and door in doors:
        locks = _locks(site, doors)
        own = [use.device for use in locks if use.door == door]
        _refuse_shared(site, [use for use in locks if use.device in own])


def _doors_here(site: Site) -> list[str]:
    away = read_placement(site).away
    return [door for door in site.settings.doors if door not in away]


def _refuse_shared(site: Site, uses: list[Use]) -> None:
    for first, use in combinations(uses, 2):
        if first.door != use.door and first.device.may_be(use.device):
            raise Problem(
                f"{site.settings_path}: doors.{first.door}.{first.table} and doors.{use.door}.{use.table} both use"
                f" {use.device}, so a person at one door could open the other. Give each its own"
                + ", and name it in `reader`" * use.device.is_partial
                + "; or, if a door has its own Pi, run `doorward bundle` for it first"
                * site.settings.broker.tls
            )


def _locks(site: Site, doors: list[str]) -> list[Use]:
    ports = {door: site.settings.doors[door].lock.port for door in doors}
    return [Use(door, "lock", _at(port)) for door, port in ports.items() if port]


def _sensors(site: Site, door: str) -> Iterator[Use]:
    for modality, sensor in site.settings.doors[door].sensors.items():
        keys = sensor.model_extra or {}
        if kind := options_type(modality, sensor.source):
            with blaming_settings(site, door, modality):
                keys = dict(source_options(site, door, modality, kind))  # With the defaults.
        for key, value in keys.items():
            if device := _device(sensor.source, key, value):
                yield Use(door, f"sensors.{modality}", device)


def _device(source: str, key: str, value: object) -> Device | None:
    """What one of a source's keys names, if it is something at which a person presents a sample."""
    match source, key, value:
        case "camera", "device", int():
            return _at(f"/dev/video{value}")
        case ("camera", "device", str()) | ("rpicam", "device", int()):
            return Device("camera", str(value))
        case "libfprint", "reader", str(part):
            return Device("USB fingerprint reader", part.casefold(), is_partial=True)
        case (_, "port", str(path)) | (_, "port" | "device" | "folder", Path() as path):
            return None if Path(path).is_file() else _at(path)  # A film may be played twice.
        case _, "device", str(path) if path.startswith("/"):
            return _at(path)
    return None


def _at(path: str | Path) -> Device:
    return Device(PATH, os.path.realpath(path))
