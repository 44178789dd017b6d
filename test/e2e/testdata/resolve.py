"""Print the address behind each name given, and behind the parameter server in TF_CONFIG."""

import json
import os
import socket
import sys
import time


def resolve(name: str) -> str:
    while True:
        try:
            return socket.gethostbyname(name)
        except socket.gaierror:  # the pod has no address yet
            time.sleep(0.5)


for name in sys.argv[1:]:
    print(name, "is", resolve(name), flush=True)
server = json.loads(os.environ["TF_CONFIG"])["cluster"]["ps"][0]
print("the host in TF_CONFIG is", resolve(server.rpartition(":")[0]))
print("all resolved")
