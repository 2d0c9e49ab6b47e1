"""`record -o s3://…` against a real SeaweedFS, in a network namespace with only loopback."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import quote

from collecting import in_memory
from harness import RINGTRACE, needs_admin, program
from uploading import UploadCase

ENDPOINT, SECRET = "http://127.0.0.1:8333", "s3cr3t/k3y+"
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET + "\r",
        "AWS_ENDPOINT_URL": ENDPOINT + "/"}
# Its sockets have fixed names in /tmp, which may hold the program too.
SERVE = """ip link set lo up && exec 3<"$0" && mount --no-canonicalize -t tmpfs none /tmp &&
exec /proc/self/fd/3 server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.config=users.json \
    -volume.max=8 -master.volumeSizeLimitMB=16"""


class S3(UploadCase):
    def curl(self, path, *flags):
        return self.start(*self.inside, "curl", "--silent", "--fail", "--aws-sigv4",
                          "aws:amz:us-east-1:s3", "--user", f"tester:{SECRET}", "--header",
                          "x-amz-content-sha256: UNSIGNED-PAYLOAD", *flags, f"{ENDPOINT}/{path}")

    def serve(self):
        home = in_memory(self)
        (home / "users.json").write_text(json.dumps({"identities": [{
            "name": "tester", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": "tester", "secretKey": SECRET}]}]}))
        server = self.start("unshare", "--net", "--mount", "sh", "-c", SERVE, os.environ["WEED"],
                            cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        ours = os.readlink("/proc/self/ns/net")
        self.wait_until(lambda: os.readlink(f"/proc/{server.pid}/ns/net") != ours)
        self.inside = "nsenter", "--target", server.pid, "--net"

    def fetch_all(self):
        keys = re.findall("<Key>(.*?)</Key>", self.finish(self.curl("traces")).stdout)
        (self.dir / "got").mkdir()
        for number, key in enumerate(keys):
            self.finish(self.curl("traces/" + quote(key), "--output", f"got/{number}.nettrace.zst"))
        return keys

    @needs_admin
    def test_signed_segments_arrive_through_an_outage_and_a_wrong_key(self):
        self.serve()
        url, signed = "S3://traces/fleet one/", {"wrapper": self.inside, "env": KEYS}
        self.upload(url, "--drain-timeout", 0, count=1, **signed)
        self.wait_until(lambda: self.curl("traces", "--request", "PUT").wait() == 0)

        said = self.upload(url, count=20, status=1, wrapper=self.inside,
                           env={**KEYS, "AWS_SECRET_ACCESS_KEY": "wrong" + SECRET})
        self.assertRegex(said, "HTTP 403, .*signature.*AWS_")
        self.assertNotIn(SECRET, said)

        odd = shutil.copy(program("attached"), self.dir / "a+b é")
        self.call(*self.inside, RINGTRACE, "record", "-F", 0, "-o", url, "--spool-dir", self.spool,
                  "--on-full", "wait", odd, "emit", 1_000_000, env={**KEYS, "AWS_REGION": "eu-west-1"})
        keys = self.fetch_all()
        self.assertEqual((self.steps("got"), self.spooled()), (1_000_021, []))
        self.assertEqual({key.split("/")[2] for key in keys}, {"attached", "a+b é"})
        for key in keys:
            self.assertRegex(key, rf"^fleet one/{os.uname().nodename}/[^/]+/[^/]+/\d+.nettrace.zst$")
