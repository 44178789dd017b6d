"""Rank 1 keeps writing its attempt's number everywhere, and keeps calling rank 0 to tell it."""

import os
import socket
import time
from pathlib import Path

attempt = os.environ["TRAINYARD_ATTEMPT"]
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
folders = [Path(os.environ[f"TRAINYARD_{name}_DIR"]) for name in ("CHECKPOINT", "OUTPUT")]

if os.environ["RANK"] == "0":
    heard = set()
    with socket.create_server(("", master[1])) as server:
        while True:
            with server.accept()[0] as peer:
                caller = peer.recv(16).decode()
            if caller not in heard:
                heard.add(caller)
                print(f"attempt {attempt} heard from attempt {caller}", flush=True)
else:
    while True:
        for folder in folders:
            (folder / "writer").write_text(f"attempt {attempt}")
        try:
            with socket.create_connection(master, timeout=1) as peer:
                peer.sendall(attempt.encode())
            print(f"attempt {attempt} got through", flush=True)
        except OSError:
            print(f"attempt {attempt} got no answer", flush=True)
        time.sleep(0.6)
