"""A local page in headless Chromium, driven with real input through the DevTools pipe."""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any, Iterator

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
         *(["--no-sandbox"] if os.geteuid() == 0 else [])]
WIDTH, HEIGHT = 1280, 720
CONTROL, SHIFT = 2, 8
# Resolves once what has been drawn is on the screen.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    def __init__(self, link: socket.socket) -> None:
        self.link, self.pending, self.ids = link, b"", itertools.count(1)
        self.session: dict[str, Any] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.resize(WIDTH, HEIGHT)

    def receive(self) -> Any:
        while b"\0" not in self.pending:
            more = self.link.recv(1 << 20)
            assert more, "the browser has ended"
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        return json.loads(text)

    def call(self, method: str, **params: Any) -> Any:
        number = next(self.ids)
        request = {"id": number, "method": method, "params": params, **self.session}
        self.link.sendall(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def load(self, url: str) -> None:
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads one of pmcprof's pages afresh, and waits until it shows its profile."""
        self.load("about:blank")
        self.load(path.as_uri() + fragment)
        while self.evaluate(f"{PAINTED}.then(() => document.body.ariaBusy)") != "false":
            assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")

    def text(self, element: str) -> Any:
        return self.evaluate(f"document.getElementById('{element}').textContent")

    def rectangle(self, selector: str) -> Any:
        return self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def move(self, x: float, y: float) -> None:
        self.mouse("mouseMoved", x, y)

    def click(self, x: float, y: float, **more: Any) -> None:
        self.move(x, y)
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, x, y, **{"button": "left", "clickCount": 1, **more})

    def drag(self, left: float, right: float, y: float) -> None:
        self.mouse("mousePressed", left, y, button="left", clickCount=1)
        self.mouse("mouseMoved", right, y, button="left")
        self.mouse("mouseReleased", right, y, button="left", clickCount=1)

    def press(self, selector: str, **more: Any) -> None:
        box = self.rectangle(selector)
        self.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, **more)

    def keys(self, *keys: str, modifiers: int = 0) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="rawKeyDown", key=key, modifiers=modifiers)

    def fill(self, selector: str, text: str) -> None:
        self.press(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    # Chromium reads descriptor 3 and writes descriptor 4.
    fd = fcntl.fcntl(theirs, fcntl.F_DUPFD, 10)
    theirs.close()
    command = ["bash", "-c", f'exec chromium "$@" 3<&{fd} 4>&{fd}', "chromium", *FLAGS,
               f"--user-data-dir={folder}", "about:blank"]
    with ours, subprocess.Popen(command, pass_fds=[fd], stdin=subprocess.DEVNULL,
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        os.close(fd)
        try:
            yield Browser(ours)
            ours.close()
            process.wait(60)
        finally:
            process.kill()
