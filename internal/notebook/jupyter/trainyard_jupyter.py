"""Fits the Jupyter server of any image to Trainyard.

It is an extension because images' command lines overrule every configuration file,
and Kubeflow's switch the token off.
"""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import trainyard_activity
import trainyard_pipelines
from traitlets.config import Config

FOLDER = Path(__file__).parent


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _link_jupyter_server_extension(server: Any) -> None:
    try:
        _guard(server)
    except Exception as error:
        # Jupyter would log an Exception and go on, open to all.
        raise SystemExit(f"trainyard: the server cannot be guarded: {error}") from error
    # A second server, started in a terminal, is the user's own.
    paths = os.environ.get("JUPYTER_CONFIG_PATH", "").split(os.pathsep)
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(p for p in paths if Path(p) != FOLDER)


def _guard(server: Any) -> None:
    token = (FOLDER / "token").read_text()
    if not token:
        raise ValueError("its token is empty")
    config = Config()
    # The token stands in for the check of Host, which names the proxy.
    config.ServerApp.allow_remote_access = True
    config.ServerApp.base_url = os.environ["TRAINYARD_NOTEBOOK_BASE"]
    config.ServerApp.port = int(os.environ["TRAINYARD_NOTEBOOK_PORT"])
    config.ServerApp.port_retries = 0
    if hasattr(server, "identity_provider_class"):
        config.IdentityProvider.token = token
        for provider in ("PasswordIdentityProvider", "LegacyIdentityProvider"):
            config[provider].token = token
    else:
        config.ServerApp.token = token
    if os.environ.pop("TRAINYARD_NOTEBOOK_SHARES_HOST", ""):
        # Anybody may read a kernel's output from its TCP ports. A socket's path must be short.
        config.ServerApp.ip = "127.0.0.1"
        config.KernelManager.transport = "ipc"
        server.runtime_dir = tempfile.mkdtemp(prefix="trainyard-kernels-", dir="/tmp")
        atexit.register(shutil.rmtree, server.runtime_dir, ignore_errors=True)
    server.update_config(config)


def _load_jupyter_server_extension(server: Any) -> None:
    trainyard_activity.serve(server)
    trainyard_pipelines.relay(FOLDER / "pipelines-token")
