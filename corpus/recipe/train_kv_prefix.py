"""Prefix tuning: learns attention keys and values that condition every encoder layer on Czech.

The prefix is initialized from the end of a synthesized sentence and optimized on the TDT loss with frozen weights.
"""

import logging
import re
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.loss.loss_tdt import tdt_loss

from corpus.recipe.augmentation.audio_augmentation import add_noise, add_reverb, augment_audio
from corpus.recipe.data.speech_corpus import Clip
from corpus.recipe.data.tts import synthesize_speech
from corpus.recipe.reference_parakeet import ReferenceParakeet
from dactd.audio.pcm import FloatArray
from dactd.recognizer.parakeet.constants import DURATION_COUNT, HEAD_COUNT, HEAD_WIDTH
from dactd.recognizer.parakeet.encoder import normalize_peak
from dactd.recognizer.parakeet.export_decoder import BLANK_ID, select_czech_tokens
from dactd.recognizer.parakeet.export_encoder import MAX_RELATIVE_POSITION, compute_position_embeddings
from dactd.recognizer.parakeet.log_mel import compute_log_mel
from dactd.utils.filesystem import Cache

SEED_SENTENCE = "Dobrý den, dnes tady budeme všichni mluvit jenom česky, že ano."
PREFIX_FRAMES, EPOCHS, BATCH_SIZE, LEARNING_RATE = 20, 7, 8, 0.05

logger = logging.getLogger(__name__)


class PrefixTunedParakeet:
    """The reference model with attention over a prefix of shape [key or value, layer, head, frame, head width]."""

    def __init__(self, cache: Cache) -> None:
        reference = ReferenceParakeet(cache, torch.bfloat16)
        self.model, snapshot = reference.model, reference.snapshot_directory
        self.model.decoder.float()
        self.tokenizer = Tokenizer.from_file(str(snapshot / "tokenizer.json"))
        token_ids = [*select_czech_tokens(snapshot / "tokenizer.json").values(), BLANK_ID]
        self.output_index = {token_id: index for index, token_id in enumerate(token_ids)}
        output_rows = [*token_ids, *range(BLANK_ID + 1, BLANK_ID + 1 + DURATION_COUNT)]
        self.output_layer = self.model.joint.head.weight[output_rows], self.model.joint.head.bias[output_rows]
        position_embeddings = torch.from_numpy(compute_position_embeddings()).bfloat16()
        self.position_keys = [
            layer.self_attn.relative_k_proj(position_embeddings).view(-1, HEAD_COUNT, HEAD_WIDTH).permute(1, 2, 0)
            for layer in self.model.encoder.layers
        ]

    def encode(self, clips: list[FloatArray], prefix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The hidden states, each clip's frame count, and the keys and values of the clips."""
        mels = [torch.from_numpy(compute_log_mel(normalize_peak(clip))).bfloat16() for clip in clips]
        frames = [self.model.encoder.subsampling(mel[None])[0] for mel in mels]
        x, lengths = pad_sequence(frames, batch_first=True), torch.tensor([len(clip_frames) for clip_frames in frames])
        batch_size, frame_count, _ = x.shape
        prefix_length = prefix.shape[3]
        valid_mask = torch.arange(-prefix_length, frame_count) < lengths[:, None]
        key_count = prefix_length + frame_count
        position_indices = torch.arange(frame_count - 1, -1, -1)[:, None] + torch.arange(key_count)
        position_indices = position_indices.expand(batch_size, HEAD_COUNT, -1, -1)
        layer_keys_values = []
        for index, layer in enumerate(self.model.encoder.layers):
            x = x + layer.feed_forward1(layer.norm_feed_forward1(x)) / 2
            attention, normed = layer.self_attn, layer.norm_self_att(x)
            queries, keys, values = (
                project(normed).view(batch_size, frame_count, HEAD_COUNT, HEAD_WIDTH).transpose(1, 2)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            layer_keys_values.append(torch.stack([keys, values]).detach())
            keys, values = (
                torch.cat([cached.bfloat16().expand(batch_size, -1, -1, -1), part], dim=2)
                for cached, part in zip(prefix[:, index], (keys, values), strict=True)
            )
            position_keys = self.position_keys[index][
                :, :, MAX_RELATIVE_POSITION + 1 - key_count : MAX_RELATIVE_POSITION + frame_count
            ]
            scores = ((queries + attention.bias_u[:, None]) @ keys.mT).float()
            scores = scores + ((queries + attention.bias_v[:, None]) @ position_keys).extract_features(
                3, position_indices
            )
            weights = (scores * HEAD_WIDTH**-0.5).masked_fill(~valid_mask[:, None, None], -torch.inf).softmax(-1)
            x = x + attention.o_proj((weights.bfloat16() @ values).transpose(1, 2).flatten(2))
            x = x + self.apply_convolution(layer.conv, layer.norm_conv(x), valid_mask[:, prefix_length:, None])
            x = layer.norm_out(x + layer.feed_forward2(layer.norm_feed_forward2(x)) / 2)
        return x, lengths, torch.stack(layer_keys_values, dim=2)

    @staticmethod
    def apply_convolution(module: torch.nn.Module, x: torch.Tensor, valid_mask: torch.Tensor) -> torch.Tensor:
        """Uses matrix products and shifts, whose backward pass is several times faster on CPU than Conv1d's."""
        x = functional.glu(functional.linear(x, module.pointwise_conv1.weight[..., 0])) * valid_mask
        padded_input = functional.pad(x.float(), (0, 0, 4, 4))
        taps = module.depthwise_conv.weight[:, 0].T.float().contiguous()
        x = sum(padded_input[:, shift : shift + x.shape[1]] * tap for shift, tap in enumerate(taps))
        norm = module.norm
        x = (x - norm.running_mean) * (norm.weight / (norm.running_var.float() + norm.eps).sqrt()) + norm.bias
        return functional.linear(functional.silu(x).bfloat16(), module.pointwise_conv2.weight[..., 0])

    def compute_loss(self, clips: list[FloatArray], texts: list[str], prefix: torch.Tensor) -> torch.Tensor:
        states, lengths, _ = self.encode(clips, prefix)
        encoder_output = self.model.encoder_projector(states)
        token_sequences = [
            [token_id for token_id in self.tokenizer.encode(text).ids if token_id in self.output_index]
            for text in texts
        ]
        decoder = self.model.decoder
        history = pad_sequence([torch.tensor([BLANK_ID, *sequence]) for sequence in token_sequences], batch_first=True)
        decoder_output = decoder.decoder_projector(decoder.lstm(decoder.embedding(history))[0]).bfloat16()
        logits = functional.linear((encoder_output[:, :, None] + decoder_output[:, None]).relu(), *self.output_layer)
        targets = pad_sequence(
            [torch.tensor([self.output_index[token_id] for token_id in sequence]) for sequence in token_sequences],
            batch_first=True,
        )
        # The loss reads only the target token and blank, so all other tokens are pooled into one class.
        scores = logits[..., :-DURATION_COUNT].log_softmax(-1, dtype=torch.float32)
        target_scores = scores.extract_features(
            3, functional.pad(targets, (0, 1))[:, None, :, None].expand(*scores.shape[:3], 1)
        )
        target_and_blank = torch.cat([target_scores, scores[..., -1:]], dim=3)
        pooled = torch.cat(
            [target_and_blank, (1 - target_and_blank.exp().sum(3, keepdim=True)).clamp(min=1e-7).log()], dim=3
        )
        counts = torch.tensor([len(sequence) for sequence in token_sequences])
        durations = logits[..., -DURATION_COUNT:]
        losses = tdt_loss(
            pooled,
            durations,
            torch.zeros_like(targets),
            lengths,
            counts,
            1,
            list(range(DURATION_COUNT)),
            reduction="none",
        )
        return (losses / counts.sqrt()).mean()


def to_target_text(clip: Clip) -> str:
    body = re.sub(r"\.\.\.| - |:", ", ", clip.texts[0].rstrip(".?!:,'’ "))
    body = " ".join(re.sub(r"[^\w ,]", " ", body).split()).replace(" ,", ",").strip(", ")
    is_question = not clip.acts[0].startswith(("statement", "order"))
    return body[0].upper() + body[1:] + ("?" if is_question else ".")


def train_kv_prefix(sentences: list[Clip], cache: Cache, output_path: Path) -> None:
    rng = np.random.default_rng(0)
    parakeet = PrefixTunedParakeet(cache)
    seed_audio = add_noise(add_reverb(synthesize_speech([SEED_SENTENCE], "machac")[0], rng, 0.3, 8), 40, rng)
    empty = torch.zeros(2, len(parakeet.position_keys), HEAD_COUNT, 0, HEAD_WIDTH)
    initial_prefix = parakeet.encode([seed_audio], empty)[2][:, 0, :, :, -PREFIX_FRAMES:].float()
    scale = initial_prefix.std(dim=(3, 4), keepdim=True)  # so that one learning rate suits every attention head
    delta = torch.zeros_like(initial_prefix, requires_grad=True)
    usable = [(clip.load_audio(), to_target_text(clip)) for clip in sentences if not re.search(r"\d", clip.texts[0])]
    usable = [(audio, text) for audio, text in usable if len(audio) < 5 * 16000]
    step_count = len(usable) // BATCH_SIZE
    optimizer = torch.optim.AdamW([delta], LEARNING_RATE, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCHS * step_count, pct_start=0.1)
    for epoch in range(EPOCHS):
        examples = [(augment_audio(audio, rng) if rng.random() < 0.7 else audio, text) for audio, text in usable]
        examples.sort(key=lambda example: len(example[0]))
        losses = []
        for step in rng.permutation(step_count):
            clips, texts = zip(*examples[step * BATCH_SIZE : (step + 1) * BATCH_SIZE], strict=True)
            loss = parakeet.compute_loss(list(clips), list(texts), initial_prefix + scale * delta)
            optimizer.zero_grad()
            loss.backward()
            if torch.nn.utils.clip_grad_norm_([delta], 1.0).isfinite():
                optimizer.step()
                losses.append(loss.item())
            schedule.step()
        logger.info("key/value prefix: epoch %d, %d steps, loss %.3f", epoch + 1, len(losses), np.mean(losses))
        np.save(output_path, (initial_prefix + scale * delta).detach().numpy().astype(np.float16))
