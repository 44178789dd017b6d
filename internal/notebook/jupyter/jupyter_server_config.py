"""Has the Jupyter server in a notebook's pod load the extension beside this file."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
globals()["c"].ServerApp.jpserver_extensions.update({"trainyard_jupyter": True})
