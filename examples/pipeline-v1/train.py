"""Train a classifier with Lightning on what prepare.py wrote, and save its checkpoint."""

import argparse
import json
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(28 * 28, 128), nn.ReLU(), nn.Linear(128, 10)
        )

    def training_step(self, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.hparams["rate"])


def load(path: Path) -> TensorDataset:
    arrays = np.load(path)
    return TensorDataset(
        torch.from_numpy(arrays["images"]).float(), torch.from_numpy(arrays["labels"]).long()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "data", "checkpoints", "metrics":
        parser.add_argument("--" + name, type=Path, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True)
    args = parser.parse_args()

    torch.manual_seed(0)
    model = Classifier(args.rate)
    trainer = lightning.Trainer(
        devices=1,
        max_epochs=args.epochs,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    # The loader's worker hands its batches over in /dev/shm.
    loader = DataLoader(load(args.data / "train.npz"), batch_size=128, shuffle=True, num_workers=1)
    trainer.fit(model, loader)
    trainer.save_checkpoint(args.checkpoints / "last.ckpt")

    images, labels = load(args.data / "test.npz").tensors
    accuracy = float((model.cpu().layers(images).argmax(dim=1) == labels).float().mean())
    print(f"accuracy={accuracy:.4f}")
    args.metrics.write_text(
        json.dumps({"metrics": [{"name": "accuracy", "numberValue": accuracy}]})
    )


if __name__ == "__main__":
    main()
