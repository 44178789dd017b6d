"""Fashion-MNIST as NumPy arrays, read from a folder or downloaded.

Run as a program, it makes sure of the data and prints the folder that holds it.
"""

from __future__ import annotations

import gzip
import hashlib
import http.client
import os
import sys
import urllib.request
import uuid
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

OFFICIAL_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
# Of the unpacked contents, because mirrors compress the files differently.
SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}


def load(
    split: Literal["train", "test"], folder: Path | None = None
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the split's 28x28 images (0 to 255) and their labels (0 to 9)."""
    folder = fetch(folder)
    prefix = "train" if split == "train" else "t10k"
    images = _read(folder / f"{prefix}-images-idx3-ubyte.gz", header_size=16)
    labels = _read(folder / f"{prefix}-labels-idx1-ubyte.gz", header_size=8)
    return images.reshape(-1, 28, 28), labels


def fetch(folder: Path | None = None) -> Path:
    """Return the folder that holds the data, after downloading the files it lacks."""
    folder = folder or _default_folder()
    base_url = os.environ.get("FASHION_MNIST_URL") or OFFICIAL_URL
    for name in (f"{stem}.gz" for stem in SHA256):
        if (folder / name).exists():
            continue
        try:
            _download(f"{base_url}/{name}", folder / name)
        except (OSError, ValueError, http.client.HTTPException) as error:
            sys.exit(
                f"{folder} lacks {name}, and downloading it from {base_url} failed: {error}\n"
                "Name a folder that holds Fashion-MNIST's four .gz files with --data or "
                "FASHION_MNIST_DIR, or on Debian and Ubuntu: apt install dataset-fashion-mnist"
            )
    return folder


def _default_folder() -> Path:
    if named := os.environ.get("FASHION_MNIST_DIR"):
        return Path(named)
    if DEBIAN_FOLDER.is_dir():
        return DEBIAN_FOLDER
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fashion-mnist"


def _download(url: str, path: Path) -> None:
    print(f"downloading {url}", file=sys.stderr)
    with urllib.request.urlopen(url, timeout=30) as response:
        packed = response.read()
    _unpack(path.stem, packed)
    # Ranks may download at the same time. The rename shows each of them a whole file or none.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    partial.write_bytes(packed)
    partial.replace(path)


def _read(path: Path, header_size: int) -> NDArray[np.uint8]:
    try:
        contents = _unpack(path.stem, path.read_bytes())
    except ValueError as error:
        sys.exit(f"{path}: {error}. Delete it to have it downloaded again.")
    return np.frombuffer(contents, np.uint8, offset=header_size).copy()


def _unpack(stem: str, packed: bytes) -> bytes:
    try:
        contents = gzip.decompress(packed)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError("not a whole gzip file") from error
    if hashlib.sha256(contents).hexdigest() != SHA256[stem]:
        raise ValueError("wrong checksum")
    return contents


if __name__ == "__main__":
    print(fetch())
