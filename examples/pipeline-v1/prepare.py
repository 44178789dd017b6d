"""Write Fashion-MNIST into a folder, standardised, as one NumPy file for each split."""

import argparse
from pathlib import Path

import numpy as np

import fashion_mnist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--count", type=int, required=True, help="of the training pictures")
    args = parser.parse_args()

    splits = {"train": fashion_mnist.load("train"), "test": fashion_mnist.load("test")}
    splits["train"] = splits["train"][0][: args.count], splits["train"][1][: args.count]
    mean, spread = splits["train"][0].mean(), splits["train"][0].std()
    args.output.mkdir(parents=True)
    for name, (images, labels) in splits.items():
        standard = ((images - mean) / spread).astype(np.float16)
        np.savez(args.output / name, images=standard, labels=labels)
        print(f"{name}: {len(labels)} pictures")


if __name__ == "__main__":
    main()
