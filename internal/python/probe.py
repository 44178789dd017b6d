# Describes the interpreter that runs it, and which of the modules named as arguments it lacks.
# It is on the path of every run, so it imports only what Python's start has loaded already.
import os
import sys

if sys.version_info[0] < 3:  # noqa: UP036
    sys.exit("it is Python 2")
if sys.path[:1] == [""]:
    del sys.path[0]


def spell(version):
    text = ".".join(map(str, version[:3]))
    level = {"alpha": "a", "beta": "b", "candidate": "rc"}.get(version[3])
    return text + level + str(version[4]) if level else text


def has(module):
    try:
        return module in sys.modules or any(f.find_spec(module, None) for f in sys.meta_path)
    except Exception:  # a finder that cannot say
        return True


def site_folders():
    site = sys.modules.get("site")
    folders = list(getattr(site, "getsitepackages", list)())
    if getattr(site, "ENABLE_USER_SITE", False):
        folders.append(site.USER_SITE)
    return [folder for folder in sys.path if folder in folders]


system = os.uname()
name = sys.implementation.name
markers = [
    spell(sys.version_info),
    ".".join(map(str, sys.version_info[:2])),
    os.name,
    sys.platform,
    system.sysname,
    system.release,
    system.version,
    system.machine,
    name,
    spell(sys.implementation.version),
    {"cpython": "CPython", "pypy": "PyPy"}.get(name, name),
]
missing = [module for module in sys.argv[1:] if not has(module)]
groups = [[sys.executable, sys.prefix], markers, sys.path, site_folders(), missing]
# The separator comes first and last too, as start-up and exit hooks may print.
sys.stdout.flush()
os.write(1, os.fsencode("\1" + "\1".join("\0".join(group) for group in groups) + "\1"))
