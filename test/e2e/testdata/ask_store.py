"""Ask the file store for routes with this pod's own token, and print each status."""

import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

server, *routes = sys.argv[1:]
token = Path("/var/run/secrets/trainyard.dev/token").read_text()


def status(route: str) -> int:
    request = urllib.request.Request(server + route, headers={"Trainyard-Token": token})
    try:
        with urllib.request.urlopen(request) as response:
            return response.status
    except urllib.error.HTTPError as refusal:
        return refusal.code


namespace, job = os.environ["TRAINYARD_JOB"].split("/", 1)
print(status(f"/v1/namespaces/{namespace}/jobs/{job}/outputs/master-0"), "for my own outputs")
for route in routes:
    print(status(route), "for", route)
