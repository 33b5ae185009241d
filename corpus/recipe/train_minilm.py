"""Fine-tunes a pretrained MiniLM on acts and functions, with the same augmented text as the GRU."""

import logging
import random
from pathlib import Path

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from corpus.recipe.augmentation.text_augmentation import (
    TextAugmenter,
    TokenizedText,
    batch_by_length,
    load_training_texts,
)
from corpus.recipe.export_minilm import export_minilm
from corpus.recipe.train_gru import compute_partial_label_loss
from dactd.features.minilm_encoder import join_clauses
from dactd.labels import ACTS, FUNCTIONS

PRETRAINED = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
EPOCHS, BATCH_SIZE, LEARNING_RATE = 2, 48, 2e-4
WEAK_TEXTS_PER_EPOCH = 2000

logger = logging.getLogger(__name__)


class MiniLMNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(
            PRETRAINED, revision=REVISION, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.encoder.embeddings.word_embeddings.weight.requires_grad_(False)
        self.classifier = nn.Linear(self.encoder.config.hidden_size, len(ACTS) + len(FUNCTIONS))

    def forward(self, token_ids: torch.Tensor) -> list[torch.Tensor]:
        with torch.autocast("cpu", torch.bfloat16):
            states = self.encoder(token_ids).last_hidden_state
        return [
            part.log_softmax(1)
            for part in self.classifier(states.float().mean(1)).split([len(ACTS), len(FUNCTIONS)], 1)
        ]


def _tokenize_examples(augmenter: TextAugmenter, texts: list[TokenizedText], tokenizer: AutoTokenizer) -> list[tuple]:
    examples = [
        example for example in augmenter.generate_examples(augmenter.rng.sample(texts, len(texts))) if example.acts
    ]
    lines = [join_clauses(example.clauses).replace(",", "," * example.punctuated) for example in examples]
    return list(zip(tokenizer(lines)["input_ids"], examples, strict=True))


def _fine_tune(
    augmenter: TextAugmenter, labelled: list[TokenizedText], weak: list[TokenizedText], tokenizer: AutoTokenizer
) -> MiniLMNetwork:
    network, rng = MiniLMNetwork().train(), random.Random(0)
    optimizer = torch.optim.AdamW([{"params": part.parameters()} for part in network.children()], fused=True)
    for epoch in range(EPOCHS):
        examples = _tokenize_examples(augmenter, labelled + rng.sample(weak, WEAK_TEXTS_PER_EPOCH), tokenizer)
        batches = batch_by_length(examples, lambda pair: len(pair[0]), BATCH_SIZE, rng)
        for step, batch in enumerate(batches):
            progress = (epoch + step / len(batches)) / EPOCHS
            for group, multiplier in zip(optimizer.param_groups, (1, 10), strict=True):  # the classifier is untrained
                group["lr"] = multiplier * LEARNING_RATE * min(progress * 20 + 0.01, 1 - progress)
            acts, functions = network(torch.tensor([token_ids for token_ids, _ in batch]))
            loss = compute_partial_label_loss(acts, [example.acts for _, example in batch], ACTS)
            loss += compute_partial_label_loss(functions, [example.functions for _, example in batch], FUNCTIONS)
            optimizer.zero_grad()
            (loss * len(batch) / BATCH_SIZE).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
        logger.info("MiniLM: epoch %d, %d steps", epoch + 1, len(batches))
    return network


def train_minilm(data_directory: Path) -> dict[str, bytes]:
    torch.manual_seed(0)
    augmenter, labelled, weak = load_training_texts(data_directory)
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED, revision=REVISION)
    network = _fine_tune(augmenter, labelled, weak, tokenizer)
    corpus_token_ids = [
        token_id for token_ids, _ in _tokenize_examples(augmenter, labelled + weak, tokenizer) for token_id in token_ids
    ]
    weights = {name.removeprefix("encoder."): tensor.numpy() for name, tensor in network.state_dict().items()}
    return export_minilm(weights, tokenizer.backend_tokenizer, corpus_token_ids)
