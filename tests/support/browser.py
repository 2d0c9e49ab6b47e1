"""Headless Chromium, driven through its DevTools pipe: it needs no driver, port or package."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import unittest

CHROMIUM = shutil.which(os.environ.get("CHROMIUM", "chromium"))
needs_browser = unittest.skipUnless(CHROMIUM, "needs chromium")

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic",
         "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-extensions", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}
SHIFT = 8


class Browser:
    """One tab. Input goes through the browser, as a user's does."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True)
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(120)
        self.received, self.sent, self.session, self.events = b"", 0, None, []
        # It reads descriptor 3 and writes 4. It does not start as root with its sandbox.
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh", CHROMIUM, *FLAGS,
                 f"--user-data-dir={self.folder.name}",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])],
                stdin=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=target,
                                 flatten=True)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.look()

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.socket.close()
        self.folder.cleanup()

    def receive(self):
        while b"\0" not in self.received:
            data = self.socket.recv(1 << 20)
            if not data:
                raise EOFError("chromium has gone")
            self.received += data
        text, self.received = self.received.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method, **params):
        self.sent += 1
        session = {"sessionId": self.session} if self.session else {}
        self.socket.sendall(json.dumps(
            {"id": self.sent, "method": method, "params": params, **session}).encode() + b"\0")
        while (message := self.receive()).get("id") != self.sent:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def look(self, width=1280, height=900, scheme="light"):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url, ready="true"):
        """Returns once the expression `ready` holds, and that has been drawn."""
        self.events.clear()
        self.send("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.value(f"(async () => {{ while (!({ready})) "
                   "await new Promise(go => setTimeout(go)) })()")
        self.settle()

    def value(self, expression):
        result = self.send("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def settle(self):
        """Waits for the next picture."""
        self.value("new Promise(go => requestAnimationFrame(() => setTimeout(go)))")

    def each(self, selector, expression):
        """`expression` of each element, `it`, that matches and is shown."""
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          f".filter(it => it.checkVisibility()).map(it => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def box(self, selector):
        """Scrolls to the first such element, and gives its x, y, width and height."""
        return self.value(f"(it => (it.scrollIntoView({{block: 'nearest'}}), "
                          "it.getBoundingClientRect().toJSON()))"
                          f"(document.querySelector({json.dumps(selector)}))")

    def mouse(self, kind, x, y, **more):
        self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, *points):
        """Presses at the first point and lets go at the last, so one point is a click."""
        self.mouse("Pressed", *points[0], button="left", clickCount=1)
        for point in points[1:]:
            self.mouse("Moved", *point, button="left")
        self.mouse("Released", *points[-1], button="left", clickCount=1)
        self.settle()

    def click(self, selector):
        box = self.box(selector)
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def press(self, *keys):
        """Takes characters and the DOM's names of keys, with or without "Shift+"."""
        for name in keys:
            key = name.removeprefix("Shift+")
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0),
                     "modifiers": SHIFT * (key != name)}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])

    def requests(self):
        """What was asked for since the page was opened."""
        return [sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")]

    def complaints(self):
        """Uncaught errors, and breaches of the page's policy."""
        return ([thrown["exceptionDetails"] for thrown in self.seen("Runtime.exceptionThrown")]
                + [added["entry"]["text"] for added in self.seen("Log.entryAdded")
                   if added["entry"]["level"] == "error"])
