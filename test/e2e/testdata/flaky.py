"""Two ranks meet and save a file each. In the first attempt, rank 1 then fails."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

rank, attempt = os.environ["RANK"], os.environ["TORCHELASTIC_RESTART_COUNT"]
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])


def meet() -> socket.socket:
    if rank == "0":
        with socket.create_server(master) as server:
            return server.accept()[0]
    while True:
        try:
            return socket.create_connection(master, timeout=1)
        except OSError:  # rank 0 is not there yet
            time.sleep(0.1)


folder = Path(os.environ["TRAINYARD_OUTPUT_DIR"])
print(f"attempt {attempt} found {sorted(path.name for path in folder.iterdir())}", flush=True)
with meet() as peer:
    (folder / f"rank-{rank}-attempt-{attempt}").write_text("saved")
    if rank == "1":
        peer.settimeout(None)
        peer.recv(1)  # rank 0 hangs up once it has saved
if attempt == "0":
    if rank == "1":
        sys.exit("the loss is NaN")
    signal.pause()  # like a rank that waits for a peer's gradients
