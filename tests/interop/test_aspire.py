"""`-o otlp+http://…` against a real receiver, the Aspire dashboard, read back through its API."""

import json
import os
import re
import urllib.request
from pathlib import Path

from harness import RINGTRACE, program
from uploading import UploadCase

KEY = "the-receivers-key"


def attributes(message):
    return {pair["key"]: pair["value"].get("stringValue") for pair in message["attributes"]}


class Aspire(UploadCase):
    def start_dashboard(self):
        path, log = Path(os.environ["ASPIRE_DASHBOARD"]), self.dir / "log"
        self.start(path, cwd=path.parent, stdout=self.enterContext(log.open("w")), env={
            "HOME": self.dir, "ASPNETCORE_URLS": "http://127.0.0.1:0",
            "ASPIRE_DASHBOARD_OTLP_HTTP_ENDPOINT_URL": "http://127.0.0.1:0",
            "ASPIRE_DASHBOARD_TELEMETRY_OPTOUT": "true", "DASHBOARD__FRONTEND__AUTHMODE": "Unsecured",
            "DASHBOARD__API__ENABLED": "true", "DASHBOARD__API__AUTHMODE": "Unsecured",
            "DASHBOARD__OTLP__AUTHMODE": "ApiKey", "DASHBOARD__OTLP__PRIMARYAPIKEY": KEY})

        def addresses():
            return re.findall(r"listening on: (\S+)\n", log.read_text())

        self.wait_until(lambda: len(addresses()) == 2)
        self.api, self.receiver = addresses()

    def read(self, signal, records):
        """Each with its resource."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.api}/api/telemetry/{signal.lower()}?limit=5000") as answer:
            return [{**record, "resource": attributes(resource["resource"])}
                    for resource in json.load(answer)["data"].get(f"resource{signal}", [])
                    for scope in resource[f"scope{signal}"] for record in scope[records]]

    def send(self, *commands, key=KEY, status=0):
        return self.call(RINGTRACE, "record", "-F", 0, "-o", f"otlp+{self.receiver}", "--spool-dir",
                         self.spool, "--on-full", "wait:30s", "--", program("requests"), *commands,
                         env={"OTEL_EXPORTER_OTLP_HEADERS": f"x-otlp-api-key={key}"},
                         status=status).stderr

    def test_two_instances_arrive_whole_and_once_though_the_first_had_a_wrong_key(self):
        self.start_dashboard()
        said = self.send("open", "query=1", "fail", "steps=700", "close", key="wrong", status=1)
        self.assertRegex(said, "(?s)HTTP 401.*sent 0 segments.*1 segment waits")
        self.assertEqual(self.read("Spans", "spans"), [])
        self.assertIn("sent 2 segments", self.send("other=0"))

        other, query, request = sorted(self.read("Spans", "spans"), key=lambda span: span["name"])
        self.assertEqual([(span["name"], span.get("status")) for span in (other, query, request)],
                         [("other", None), ("query", None),
                          ("request", {"code": 2, "message": "no stock \ufffd"})])
        self.assertEqual(query["parentSpanId"], request["spanId"])
        self.assertEqual(attributes(request)["path"], "/cart")
        self.assertEqual({span["resource"]["service.name"] for span in (other, request)}, {"requests"})
        instances = [span["resource"]["service.instance.id"] for span in (other, query, request)]
        self.assertNotEqual(instances[0], instances[1])
        self.assertEqual(instances[1], instances[2])
        logs = self.read("Logs", "logRecords")
        self.assertEqual(sorted(int(attributes(log)["number"]) for log in logs), list(range(700)))
        self.assertEqual({log["spanId"] for log in logs}, {request["spanId"]})
