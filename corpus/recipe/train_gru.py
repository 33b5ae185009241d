"""Trains the GRU text encoder on acts, functions, acts of prefixes and sentence boundaries."""

import io
import logging
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from corpus.recipe.augmentation.text_augmentation import batch_by_length, load_training_texts
from dactd.features.gru_encoder import BUCKET_COUNT, IMPERATIVES_FILE, NETWORK_FILE, SubwordHasher
from dactd.labels import ACTS, FUNCTIONS
from dactd.utils.filesystem import get_asset_path

EMBEDDING_SIZE, HIDDEN_SIZE, SENTENCE_EMBEDDING_SIZE = 64, 96, 128
EPOCHS, BATCH_SIZE, LEARNING_RATE = 10, 128, 4e-3
WEAK_SAMPLING_RATE = 0.7  # resampled in each epoch
LABELLED_REPEATS = 2
LABEL_SMOOTHING = 0.01

logger = logging.getLogger(__name__)


class GruNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(BUCKET_COUNT, EMBEDDING_SIZE) * 0.03)
        self.gru = nn.GRU(EMBEDDING_SIZE, HIDDEN_SIZE, 2, batch_first=True, bidirectional=True, dropout=0.15)
        self.projection = nn.Linear(4 * HIDDEN_SIZE, SENTENCE_EMBEDDING_SIZE)
        self.classifier = nn.Linear(SENTENCE_EMBEDDING_SIZE, 2 * len(ACTS) + len(FUNCTIONS))
        self.boundary_classifier = nn.Linear(2 * HIDDEN_SIZE, 2)
        self.scale = 1.0

    def forward(self, subword_ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        vectors = functional.embedding(subword_ids, self.embeddings).float() * self.scale
        if self.training:  # subword dropout simulates out-of-vocabulary words
            keep_mask = functional.dropout(torch.ones(*subword_ids.shape, 1), 0.3)
            keep_mask[:, :, [0, -1]] = 1  # the word class and clause position features are always available
            vectors = vectors * keep_mask
        states, _ = self.gru(functional.dropout(vectors.sum(2), 0.1, self.training))
        pooled = torch.cat([states.amax(1), states[:, -1, :HIDDEN_SIZE], states[:, 0, HIDDEN_SIZE:]], dim=1)
        sentence_embedding = torch.tanh(self.projection(functional.dropout(pooled, 0.2, self.training)))
        scores = self.classifier(sentence_embedding).split([len(ACTS), len(ACTS), len(FUNCTIONS)], dim=1)
        boundary_logits = self.boundary_classifier(states)
        log_probabilities = [score.log_softmax(1) for score in scores]
        return *log_probabilities, boundary_logits[:, -1, :1], boundary_logits[:, :, 1], sentence_embedding

    def to_onnx(self) -> bytes:
        self.scale = self.embeddings.abs().max().item() / 127
        self.embeddings = nn.Parameter((self.embeddings / self.scale).round().to(torch.int8), requires_grad=False)
        buffer, example_input = io.BytesIO(), (torch.zeros(1, 5, 12, dtype=torch.long),)
        axes = {"parts": {1: "words"}}
        # The default exporter needs onnxscript, which is not a dependency.
        torch.onnx.export(self.eval(), example_input, buffer, input_names=["parts"], dynamic_axes=axes, dynamo=False)
        return buffer.getvalue()


def compute_partial_label_loss(
    scores: torch.Tensor, labels: list[tuple[str, ...]], classes: tuple[str, ...]
) -> torch.Tensor:
    """Negative log-likelihood of each label set, with label smoothing. An empty set allows all `classes`."""
    target_mask = torch.tensor([[not label or name in label for name in classes] for label in labels])
    return -scores.masked_fill(~target_mask, -torch.inf).logsumexp(1).mean() - LABEL_SMOOTHING * scores.mean()


def train_gru(data_directory: Path) -> dict[str, bytes]:
    torch.manual_seed(0)
    augmenter, labelled, weak = load_training_texts(data_directory)
    hash_subwords, network = SubwordHasher(augmenter.imperatives), GruNetwork()
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.03, fused=True)
    for epoch in range(EPOCHS):
        texts = [pair for pair in weak if augmenter.rng.random() < WEAK_SAMPLING_RATE]
        texts += LABELLED_REPEATS * labelled
        augmenter.rng.shuffle(texts)
        examples = list(augmenter.generate_examples(texts))
        batches, losses = batch_by_length(examples, lambda example: example.word_count, BATCH_SIZE, augmenter.rng), []
        for step, batch in enumerate(batches):
            progress = (epoch + step / len(batches)) / EPOCHS
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(progress * 30 + 0.01, 1 - progress)
            subword_ids = torch.from_numpy(
                np.array([hash_subwords(example.clauses, example.punctuated) for example in batch])
            )
            acts, early, functions, complete, boundaries, _ = network(subword_ids)
            word_count = subword_ids.shape[1]
            boundary_targets = torch.tensor([[example.boundary == i for i in range(word_count)] for example in batch])
            complete_targets = torch.tensor([[float(example.complete)] for example in batch])
            loss = (
                compute_partial_label_loss(acts, [example.acts for example in batch], ACTS) * 1.5
                + compute_partial_label_loss(early, [example.early_acts for example in batch], ACTS) * 0.4
                + compute_partial_label_loss(functions, [example.functions for example in batch], FUNCTIONS) * 0.7
                + functional.binary_cross_entropy_with_logits(complete, complete_targets) * 0.7
                + functional.binary_cross_entropy_with_logits(boundaries, boundary_targets.float()) * word_count * 0.4
            )
            optimizer.zero_grad()
            (loss * len(batch) / BATCH_SIZE).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimizer.step()
            losses.append(loss.item())
        logger.info("GRU: epoch %d, %d steps, loss %.3f", epoch + 1, len(batches), np.mean(losses))
    return {NETWORK_FILE: network.to_onnx(), IMPERATIVES_FILE: get_asset_path(IMPERATIVES_FILE).read_bytes()}
