"""Train a Fashion-MNIST classifier with Lightning, on one node or several.

Lightning finds the other nodes through NODE_RANK, MASTER_ADDR and MASTER_PORT, which
`trainyard run` gives to a script's workers and to the pods of an Indexed Job. Without them
the script trains alone.
"""

from __future__ import annotations

import argparse
import hashlib
import os
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fashion_mnist


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(28 * 28, 128), nn.ReLU(), nn.Linear(128, 10)
        )
        self.samples = 0

    def training_step(self, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        images, labels = batch
        self.samples += len(labels)
        loss = nn.functional.cross_entropy(self.layers(images), labels)
        self.log("loss", loss)
        return loss

    def on_train_epoch_end(self) -> None:
        print(f"epoch={self.current_epoch + 1} loss={self.trainer.callback_metrics['loss']:.4f}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["samples"] = self.samples

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.samples = checkpoint["samples"]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=2e-3)


def load(split: Literal["train", "test"], folder: Path | None) -> TensorDataset:
    images, labels = fashion_mnist.load(split, folder)
    return TensorDataset(torch.from_numpy(images) / 255, torch.from_numpy(labels).long())


def accuracy(model: Classifier, data: TensorDataset) -> float:
    images, labels = (tensor.to(model.device) for tensor in data.tensors)
    model.eval()
    with torch.no_grad():
        return float((model.layers(images).argmax(dim=1) == labels).float().mean())


def digest(model: nn.Module) -> str:
    """Return a fingerprint of the weights. Ranks that trained one model print the same."""
    weights = nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with Fashion-MNIST's .gz files")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=128, help="per rank")
    args = parser.parse_args()

    train_data, test_data = load("train", args.data), load("test", args.data)
    torch.manual_seed(0)
    model = Classifier()
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    # Rank 0 saves there after each epoch, and every rank finds that after a restart.
    folder = os.environ.get("TRAINYARD_CHECKPOINT_DIR")
    last = Path(folder, "last.ckpt") if folder else None
    saver = ModelCheckpoint(folder, filename="last", enable_version_counter=False)
    trainer = lightning.Trainer(
        # Not "auto": that picks Apple's GPUs, which cannot do distributed training.
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        strategy="ddp",
        devices=devices,
        num_nodes=int(os.environ.get("WORLD_SIZE", "1")) // devices,
        max_epochs=args.epochs,
        logger=False,
        callbacks=[saver] if folder else [],
        enable_checkpointing=bool(folder),
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    # Lightning adds a DistributedSampler, so each rank gets its own share of the data.
    loader = DataLoader(train_data, batch_size=args.batch_size, shuffle=True)
    trainer.fit(model, loader, ckpt_path=last if last and last.exists() else None)
    print(
        f"rank={trainer.global_rank} accuracy={accuracy(model, test_data):.4f} "
        f"samples={model.samples} weights={digest(model)}"
    )


if __name__ == "__main__":
    main()
