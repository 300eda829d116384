"""The paper's model in eager PyTorch, written from its equations: pathwise, with no metrics."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def network(width: int, n_topics: int) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(width, 128), nn.GELU(), nn.Dropout(0.2)),
        *(nn.Linear(128, 128), nn.GELU(), nn.Dropout(0.2)),
        nn.Linear(128, n_topics),
    )


class Model(nn.Module):
    def __init__(self, width: int, n_topics: int, vocab_size: int) -> None:
        super().__init__()
        self.mean, self.log_std = network(width, n_topics), network(width, n_topics)
        self.beta = nn.Parameter(torch.empty(n_topics, vocab_size))
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.02 * (parameter.ndim == 2))
        self.prior_mean = nn.Parameter(torch.zeros(n_topics))
        self.prior_std = nn.Parameter(torch.full((n_topics,), 1 - 1 / n_topics))

    def forward(self, embeddings: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        mean = self.mean(embeddings)
        std = functional.layer_norm(self.log_std(embeddings), mean.shape[1:]).exp()
        action = mean + std * torch.randn_like(std)
        theta = torch.exp(-0.5 * ((action - mean) / std) ** 2) / (std * math.sqrt(2 * math.pi))
        logits = functional.layer_norm(theta @ self.beta, counts.shape[1:])
        log_likelihood = (counts * logits.log_softmax(1)).sum(1)
        ratio = (std / self.prior_std) ** 2
        kl = 0.5 * (((mean - self.prior_mean) / self.prior_std) ** 2 + ratio - ratio.log() - 1)
        return (5 * kl.sum(1) - log_likelihood).mean()


def make_epoch(
    embeddings: np.ndarray, counts: np.ndarray, device: str = "cpu", bfloat16: bool = False
) -> Callable[[], None]:
    """A function that trains for one epoch, on dense tensors that are already in memory."""
    vectors, words = (torch.from_numpy(x).float().to(device) for x in (embeddings, counts))
    model = Model(vectors.shape[1], 20, words.shape[1]).to(device)
    biases = [p for name, p in model.named_parameters() if name.endswith("bias")]
    others = [p for name, p in model.named_parameters() if not name.endswith("bias")]
    groups = [{"params": others, "weight_decay": 0.01}, {"params": biases, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, lr=3e-4)

    def epoch() -> None:
        for rows in torch.randperm(len(words), device=device).split(1024):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                loss = model(vectors[rows], words[rows])
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return epoch
