"""Fit one weight with a Lightning Trainer that is told nothing about nodes or strategy."""

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.samples = 0

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        self.samples += len(batch)
        return (self.weight - batch).square().mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


model = Line()
trainer = lightning.Trainer(max_epochs=1, enable_progress_bar=False, logger=False)
trainer.fit(model, torch.utils.data.DataLoader(torch.arange(8.0)))
print(
    f"rank={trainer.global_rank} world={trainer.world_size} "
    f"samples={model.samples} weight={model.weight.item()}"
)
