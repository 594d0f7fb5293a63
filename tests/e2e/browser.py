"""A local page in headless Chromium, driven with real input through the DevTools pipe."""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import socket
import subprocess

from harness import running, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--remote-debugging-pipe", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
WIDTH, HEIGHT = 1280, 720


class Browser:
    def __init__(self, link):
        self.link, self.pending, self.ids = link, b"", itertools.count(1)
        self.session, self.events = {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=WIDTH, height=HEIGHT,
                  deviceScaleFactor=1, mobile=False)

    def call(self, method, **params):
        number = next(self.ids)
        request = {"id": number, "method": method, "params": params, **self.session}
        self.link.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.pending:
                more = self.link.recv(1 << 20)
                assert more, "the browser has ended"
                self.pending += more
            text, self.pending = self.pending.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == number:
                assert "error" not in message, message
                return message["result"]
            self.events.append(message)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        wait_until(lambda: self.evaluate("location.href + document.readyState")
                   == path.as_uri() + "complete", "the page")

    def text(self, element):
        return self.evaluate(f"document.getElementById('{element}').textContent")

    def rectangle(self, element):
        return self.evaluate(
            f"document.getElementById('{element}').getBoundingClientRect().toJSON()")

    def move(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y):
        self.move(x, y)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, element):
        box = self.rectangle(element)
        self.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def fill(self, element, text):
        self.press(element)
        self.evaluate(f"document.getElementById('{element}').select()")
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium(folder):
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    # Chromium reads descriptor 3 and writes descriptor 4.
    fd = fcntl.fcntl(theirs, fcntl.F_DUPFD, 10)
    theirs.close()
    command = ["bash", "-c", f'exec chromium "$@" 3<&{fd} 4>&{fd}', "chromium", *FLAGS,
               f"--user-data-dir={folder}", "about:blank"]
    with ours, running(*command, pass_fds=[fd], stdout=subprocess.DEVNULL,
                       stderr=subprocess.DEVNULL) as process:
        os.close(fd)
        yield Browser(ours)
        ours.close()
        process.wait(60)
