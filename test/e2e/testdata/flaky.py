"""Two ranks save a file each and meet. In the first attempt, rank 1 then fails."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

rank, attempt = os.environ["RANK"], os.environ["TORCHELASTIC_RESTART_COUNT"]
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])


def meet() -> None:
    if rank == "0":
        with socket.create_server(master) as server:
            server.accept()[0].close()
        return
    while True:
        try:
            socket.create_connection(master, timeout=1).close()
            return
        except OSError:  # rank 0 is not there yet
            time.sleep(0.1)


folder = Path(os.environ["TRAINYARD_OUTPUT_DIR"])
print(f"attempt {attempt} found {[path.name for path in folder.iterdir()]}", flush=True)
(folder / f"rank-{rank}-attempt-{attempt}").write_text("saved")
meet()
if attempt == "0":
    if rank == "1":
        sys.exit("the loss is NaN")
    signal.pause()  # like a rank that waits for a peer's gradients
