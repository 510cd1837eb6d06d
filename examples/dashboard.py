# Run it in the folder that `doorward dashboard NAME` made.
import json
from pathlib import Path

import msgpack
from paho.mqtt import subscribe


def show(client, userdata, message):
    if not message.retain:  # The embedded broker also hands over other topics' retained messages.
        decision = msgpack.unpackb(message.payload)
        print(decision["door"], decision["outcome"], decision["name"] or "-", decision["reason"], flush=True)


login = json.loads(Path("login.json").read_text())
tls = {"ca_certs": "authority.crt"} if login["tls"] else None
broker = {"hostname": login["host"], "port": login["port"], "auth": login, "tls": tls}
subscribe.callback(show, "doorward/v1/door/+/decision", **broker)
