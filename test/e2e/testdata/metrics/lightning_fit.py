"""Trains with Lightning as usual, and keeps the numbers that bars and event files should give."""

import json
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import TQDMProgressBar

losses = []


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch, _):
        loss = self.layer(batch[0]).pow(2).mean()
        self.log("train_loss", loss, prog_bar=True)
        losses.append(loss.item())
        return loss

    def validation_step(self, _batch, _):
        self.log("val_acc", 0.5 + self.current_epoch / 8, prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


data = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.randn(8, 4)), batch_size=4)
trainer = lightning.Trainer(max_epochs=3, callbacks=[TQDMProgressBar()], log_every_n_steps=1)
trainer.fit(Model(), data, data)
accuracies = [0.5, 0.625, 0.75]
logged = {"train_loss": losses, "val_acc": accuracies}
Path("truth.json").write_text(
    json.dumps({**logged, "bar/train_loss": losses[1::2], "bar/val_acc": accuracies})
)
