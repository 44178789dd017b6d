"""Usage: python -m trainyard_notebook [NAME=VALUE...] ./NOTEBOOK [ARGUMENT...]"""

import os
import sys

# A project's code.py or random.py must not stand in for a module that IPython imports.
here = os.getcwd()  # noqa: PTH109
sys.path[:] = [entry for entry in sys.path if entry not in ("", here)]
try:
    from .run import main
except ModuleNotFoundError as error:
    if error.name != "IPython":
        raise
    sys.exit(
        f"trainyard: a notebook needs the package ipython, which {sys.executable} lacks; "
        "install it, or leave out --no-install"
    )
sys.path.insert(0, here)
main(sys.argv[1:])
