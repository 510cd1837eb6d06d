import queue
import socket
import subprocess
import sys

from doorward.bus.reports import Revision
from doorward.bus.topics import REVISION
from doorward.shared.site.folder import ADMIN, REGISTRY
from doorward.shared.site.health import Health


def pair(site, stack, handler):
    sender, receiver = site.bus(REGISTRY), site.bus(site.identities()[2])
    receiver.subscribe(REVISION, lambda received: handler(received.message.revision))
    return stack.enter_context(sender), stack.enter_context(receiver)


def test_it_survives_a_handler_s_exception(small_site, broker, stack):
    site, heard = small_site(), queue.SimpleQueue()
    stack.enter_context(broker(site))
    sender, receiver = pair(site, stack, lambda number: heard.put(10 // number))
    sender.wait_connected(30)
    receiver.wait_connected(30)
    for number in (0, 5):
        sender.publish(REVISION, Revision(revision=number))
    assert heard.get(timeout=30) == 2


def test_it_resubscribes_and_sends_nothing_stale(small_site, broker, stack, eventually):
    site, heard = small_site(), queue.SimpleQueue()
    sender, receiver = pair(site, stack, heard.put)
    for number in (1, 2):
        sender.publish(REVISION, Revision(revision=-1))
        with broker(site):
            eventually(lambda: sender.connected and receiver.connected)
            sender.publish(REVISION, Revision(revision=number))
            assert heard.get(timeout=30) == number
        eventually(lambda: not sender.connected and not receiver.connected)


def test_a_killed_service_leaves_its_will(small_site, broker, stack, eventually):
    site = small_site()
    stack.enter_context(broker(site))
    bus = site.bus(ADMIN)
    health = Health(bus)
    stack.enter_context(bus)
    with subprocess.Popen(
        [sys.executable, "-m", "doorward.cli", "run", "registry", "--site", site.folder]
    ) as process:
        try:
            eventually(lambda: health.status("registry", "main").state == "ready")
        finally:
            process.kill()
    eventually(lambda: health.status("registry", "main").detail == "lost its connection")


def test_the_embedded_broker_listens_on_its_own_address_only(small_site, broker):
    site = small_site()
    with broker(site), socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.2", site.settings.broker.port)) != 0
