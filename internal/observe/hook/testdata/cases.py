"""Run many distributed jobs for the price of one import, by forking their ranks."""

from __future__ import annotations

import json
import os
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence

Case = Callable[[int], None]
# Ranks spend much of their time waiting to connect.
AT_ONCE = 3


def reserve() -> socket.socket:
    """Hold a port, which a server may still listen on but nothing gets by chance."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held


def environment(roles: Sequence[str], place: int, ports: list[int]) -> dict[str, str]:
    cluster: dict[str, list[str]] = {}
    for role, port in zip(roles, ports):
        if role != "evaluator":
            cluster.setdefault(role, []).append(f"127.0.0.1:{port}")
    task = {"type": roles[place], "index": roles[:place].count(roles[place])}
    return {
        **dict.fromkeys(("RANK", "NODE_RANK"), str(place)),
        "LOCAL_RANK": "0",
        "WORLD_SIZE": str(len(roles)),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(ports[0]),
        "GLOO_SOCKET_IFNAME": "lo",
        "TF_CONFIG": json.dumps({"cluster": cluster, "task": task}),
    }


class Job:
    def __init__(self, case: Case, roles: Sequence[str]) -> None:
        self.roles, self.pids = roles, list[int]()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.held = [reserve() for _ in roles]
        ports = [held.getsockname()[1] for held in self.held]
        for place in range(len(roles)):
            self.pids.append(os.fork())
            if self.pids[-1] == 0:
                os.dup2(self.log.fileno(), 1)
                os.dup2(self.log.fileno(), 2)
                os.environ.update(environment(roles, place, ports))
                case(place)
                sys.exit()

    def finish(self) -> None:
        failed = [os.waitpid(pid, 0)[1] != 0 for pid in self.pids]
        self.log.seek(0)
        log = self.log.read().decode(errors="replace")
        result = {"roles": self.roles, "pids": self.pids, "failed": any(failed), "log": log}
        print(json.dumps(result), flush=True)


def run(cases: Mapping[str, Case], roles: Mapping[str, Sequence[str]]) -> None:
    """Run the cases named as arguments, and print a line of JSON about each, in that order."""
    running: list[Job] = []
    for name in sys.argv[1:]:
        running.append(Job(cases[name], roles.get(name, ["worker", "worker"])))
        if len(running) == AT_ONCE:
            running.pop(0).finish()
    for job in running:
        job.finish()
