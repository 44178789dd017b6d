"""Lets kfp.Client() work with no arguments.

The client takes a host from the environment, but then sends no token. So its host is a relay
that adds the token, on loopback and behind a random path.
"""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from tornado import httpserver, netutil, simple_httpclient, web

LARGEST_BODY = 256 << 20
TIMEOUT_SECONDS = 300


def relay(token_file: Path) -> None:
    """Start the relay, and name it to the kernels and terminals that are yet to start."""
    upstream = os.environ["TRAINYARD_PIPELINES_URL"]
    if "KF_PIPELINES_ENDPOINT" in os.environ:
        return
    prefix = "/" + secrets.token_hex(16)
    client = simple_httpclient.SimpleAsyncHTTPClient(
        force_instance=True, max_buffer_size=LARGEST_BODY
    )

    class Handler(web.RequestHandler):
        async def prepare(self) -> None:
            request = self.request
            headers = {"Authorization": "Bearer " + token_file.read_text().strip()}  # it is renewed
            if "Content-Type" in request.headers:
                headers["Content-Type"] = request.headers["Content-Type"]
            try:
                answer = await client.fetch(
                    upstream + (request.uri or "")[len(prefix) :],
                    method=request.method,
                    headers=headers,
                    body=request.body,
                    allow_nonstandard_methods=True,
                    follow_redirects=False,
                    request_timeout=TIMEOUT_SECONDS,
                    raise_error=False,
                )
            except (OSError, simple_httpclient.HTTPTimeoutError) as error:
                self.set_status(503)
                await self.finish({"message": f"Trainyard does not answer at {upstream}: {error}"})
                return
            self.set_status(answer.code)
            self.set_header("Content-Type", answer.headers.get("Content-Type", "text/plain"))
            for warning in answer.headers.get_list("Warning"):
                self.add_header("Warning", warning)
            await self.finish(answer.body or None)

    sockets = netutil.bind_sockets(0, "127.0.0.1")
    application = web.Application([(prefix + "/apis/.*", Handler)], log_function=lambda _: None)
    httpserver.HTTPServer(application, max_buffer_size=LARGEST_BODY).add_sockets(sockets)
    os.environ["KF_PIPELINES_ENDPOINT"] = f"http://127.0.0.1:{sockets[0].getsockname()[1]}{prefix}"
    # The client then links to /pipeline, which the proxy leads to the dashboard.
    os.environ.setdefault("KF_PIPELINES_UI_ENDPOINT", "")
