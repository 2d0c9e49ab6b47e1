"""service.py SECONDS: a web server that renders the manual of modules, and its clients."""

import http.server
import pydoc
import sys
import threading
import time
import urllib.request


class Manual(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        page = pydoc.html.document(pydoc.locate(self.path[1:])).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass


def browse():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while time.monotonic() < end:
        for name in "json", "argparse", "logging", "decimal", "email.message":
            opener.open(f"http://127.0.0.1:{server.server_port}/{name}").read()


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Manual)
threading.Thread(target=server.serve_forever, daemon=True).start()
end = time.monotonic() + float(sys.argv[1])
print("ready", flush=True)
threading.Thread(target=browse).start()
browse()
