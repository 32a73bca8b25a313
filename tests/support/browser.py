"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import subprocess
from itertools import count

from tests.support.programs import require

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        command = [*shell, require("chromium"), *FLAGS, f"--user-data-dir={profile}"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids, self._events, self._session = count(), [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()  # Chromium exits when its pipe closes.

    def open(self, path):
        self._events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._of("Page.loadEventFired"):
            self._events.append(self._read())
        self.evaluate("new Promise(done => requestAnimationFrame(() => done()))")

    @property
    def requests(self):
        """Every address that the page asked for, its own included."""
        return [event["request"]["url"] for event in self._of("Network.requestWillBeSent")]

    @property
    def console(self):
        return self._of("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def call(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._read()).get("id") != message["id"]:
            self._events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _of(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _read(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has exited"
            message += byte
        return json.loads(message)
