"""Greedy token-and-duration (TDT) decoding, with contextual biasing."""

import bisect
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dactd.audio.pcm import FloatArray
from dactd.recognizer.base import PUNCTUATION_MARKS, Word
from dactd.recognizer.parakeet.constants import DECODER_WIDTH, WORD_START
from dactd.recognizer.parakeet.hotwords import Hotwords, Matches
from dactd.recognizer.parakeet.word_assembly import DASH, DecoderStep, assemble_words
from dactd.utils.onnx import open_session

WINDOW_FRAMES = 6  # scored at once: enough to reach most next tokens in one call
MAX_TOKENS_PER_FRAME = 10


@dataclass(frozen=True, slots=True)
class _DecoderState:
    token_id: int  # the last one emitted
    lstm_state: FloatArray
    frame_index: int = 0
    frame_token_count: int = 0
    is_capitalized_word: bool = False
    matches: Matches = ()


@dataclass(frozen=True, slots=True)
class _Transition:
    """Blanks and at most one token, with the state after them."""

    steps: list[DecoderStep]
    state: _DecoderState

    @property
    def token(self) -> str:
        return self.steps[-1].token


def _get_steps(transitions: Iterable[_Transition]) -> list[DecoderStep]:
    return [step for transition in transitions for step in transition.steps]


class GreedyTdtDecoder:
    def __init__(self, model_path: Path, hotwords: Iterable[str] = ()) -> None:
        self._session = open_session(model_path)
        vocabulary = json.loads(model_path.with_suffix(".json").read_bytes())
        self._tokens: list[str] = [*vocabulary["czech"], "", *vocabulary["signs"], *vocabulary["names"]]
        self._blank_id = len(vocabulary["czech"])
        self._general_token_count = len(self._tokens) - len(vocabulary["names"])
        self._punctuation_ids = np.array([self._tokens.index(mark) for mark in PUNCTUATION_MARKS])
        self._hotwords = Hotwords(hotwords, self._tokens)
        self.initial_state = _DecoderState(self._blank_id, np.zeros((4, DECODER_WIDTH), np.float32))

    def _select_token(self, log_probs: FloatArray, state: _DecoderState, is_biased: bool) -> tuple[int, bool]:
        """The token's id, and whether the bias changed the choice."""
        allowed_count = len(log_probs) if state.is_capitalized_word else self._general_token_count
        best_id = int(log_probs[:allowed_count].argmax())
        if best_id == self._blank_id or not (is_biased and self._hotwords):
            return best_id, False
        scores = np.full_like(log_probs, -np.inf)
        scores[best_id] = log_probs[best_id]
        for token_ids, bonus in self._hotwords.get_bonuses(state.matches):
            scores[token_ids] = log_probs[token_ids] + bonus
        biased_id = int(scores.argmax())
        return biased_id, biased_id != best_id

    def _score_window(self, window: FloatArray, state: _DecoderState) -> tuple[FloatArray, FloatArray, FloatArray]:
        inputs = {"piece": np.array([state.token_id]), "memory": state.lstm_state, "joint": window}
        lstm_state, log_probs, durations = self._session.run(None, inputs)
        return lstm_state, log_probs, durations

    def _decode_window(self, window: FloatArray, state: _DecoderState, is_biased: bool) -> tuple[_Transition, bool]:
        """Decodes up to the next token or the window's end. Also returns whether the bias chose the token."""
        lstm_state, window_log_probs, durations = self._score_window(window, state)
        frame_index, token_count, steps = state.frame_index, state.frame_token_count, []
        while (offset := frame_index - state.frame_index) < len(window_log_probs):
            log_probs, duration = window_log_probs[offset], int(durations[offset].argmax())
            token_id, was_biased = self._select_token(log_probs, state, is_biased)
            token, log_prob = self._tokens[token_id], float(log_probs[token_id])
            steps.append(DecoderStep(token, frame_index, duration, log_prob, log_probs[self._punctuation_ids]))
            if token_id == self._blank_id:
                frame_index, token_count = frame_index + max(duration, 1), 0
                continue
            token_count = 0 if duration else token_count + 1
            frame_index += duration or token_count >= MAX_TOKENS_PER_FRAME
            is_capitalized = not token.islower() if token.startswith(WORD_START) else state.is_capitalized_word
            matches = self._hotwords.advance_matches(state.matches, token)
            next_state = _DecoderState(token_id, lstm_state, frame_index, token_count, is_capitalized, matches)
            return _Transition(steps, next_state), was_biased
        matches = state.matches if len(window) < WINDOW_FRAMES else ()  # a whole window of blanks ends a phrase
        return _Transition(steps, replace(state, frame_index=frame_index, frame_token_count=0, matches=matches)), False

    def decode_from(self, state: _DecoderState, joint_input: FloatArray, first_frame: int) -> list[_Transition]:
        """`joint_input` starts at `first_frame`. A biased choice that completes no hotword phrase is undone."""
        initial_state, frame_count = state, first_frame + len(joint_input)
        transitions: list[_Transition] = []
        biased_index, is_biased = None, True
        while state.frame_index < frame_count:
            window = joint_input[state.frame_index - first_frame :][:WINDOW_FRAMES]
            transition, was_biased = self._decode_window(window, state, is_biased)
            if was_biased and biased_index is None:
                biased_index = len(transitions)
            transitions.append(transition)
            state, is_biased = transition.state, True
            if biased_index is not None:
                # A shorter match began after the biased token.
                min_length = sum(len(transition.token) for transition in transitions[biased_index:])
                matches = [match for match in state.matches if len(match) >= min_length]
                if any(map(self._hotwords.is_phrase, matches)):
                    biased_index = None
                elif not matches or state.frame_index >= frame_count:
                    del transitions[biased_index:]
                    state, biased_index, is_biased = (
                        transitions[-1].state if transitions else initial_state,
                        None,
                        False,
                    )
        return transitions

    def build_words(
        self, transitions: list[_Transition], joint_input: FloatArray, first_frame: int
    ) -> tuple[Word, ...]:
        steps, frame_count = _get_steps(transitions), first_frame + len(joint_input)
        if steps and steps[-1].token:  # it jumped past the end, so no step has scored the punctuation after it
            log_probs = self._score_window(joint_input[-1:], transitions[-1].state)[1][0]
            steps.append(DecoderStep("", frame_count - 1, 1, 0, log_probs[self._punctuation_ids]))
        return self._hotwords.restore_spellings(assemble_words(steps, frame_count))

    def decode(self, joint_input: FloatArray) -> tuple[Word, ...]:
        return self.build_words(self.decode_from(self.initial_state, joint_input, 0), joint_input, 0)


class DecoderStream:
    """Decodes only the frames that may still change, and never repeats a discarded word."""

    def __init__(self, decoder: GreedyTdtDecoder) -> None:
        self._decoder, self._settled_state = decoder, decoder.initial_state
        self._transitions: list[_Transition] = []
        self._settled_count = self._first_frame = 0
        self._joint_input = np.zeros((0, DECODER_WIDTH), np.float32)
        self._has_discarded = False

    def decode(self, joint_input: FloatArray, first_frame: int, unsettled_frame_count: int) -> tuple[Word, ...]:
        """`joint_input` replaces the frames from `first_frame` on. Its last `unsettled_frame_count` will be again."""
        start_frame = min(self._settled_state.frame_index, first_frame)
        earlier = self._joint_input[start_frame - self._first_frame : first_frame - self._first_frame]
        self._joint_input, self._first_frame = np.concatenate([earlier, joint_input]), start_frame
        transitions = self._transitions
        transitions[self._settled_count :] = self._decoder.decode_from(
            self._settled_state, self._joint_input, start_frame
        )
        settled_frame_count = first_frame + len(joint_input) - unsettled_frame_count
        for count in range(self._settled_count + 1, len(transitions) + 1):
            last = transitions[count - 1]
            if last.steps[-1].frame_index < settled_frame_count and not last.state.matches:
                self._settled_count, self._settled_state = count, last.state
        return self._decoder.build_words(transitions[self._find_first_word() :], self._joint_input, start_frame)

    def _find_first_word(self) -> int:
        """Tokens that continue a discarded word belong to no word."""
        starts = (
            index for index, transition in enumerate(self._transitions) if transition.token.startswith(WORD_START)
        )
        return next(starts, len(self._transitions)) if self._has_discarded else 0

    def discard_words(self, word_count: int) -> None:
        transitions, first_index = self._transitions, self._find_first_word()
        count = bisect.bisect_right(
            range(1, len(transitions) + 1),
            word_count,
            key=lambda end: len(assemble_words(_get_steps(transitions[first_index:end]), 0)),
        )
        # What follows the last discarded token is decoded again, unless it is settled.
        while count and (
            transitions[count - 1].token in (WORD_START, DASH)
            or (count > self._settled_count and not (word_count and transitions[count - 1].token))
        ):
            count -= 1
        if count > self._settled_count:
            self._settled_count, self._settled_state = count, transitions[count - 1].state
        del transitions[:count]
        self._settled_count -= count
        self._has_discarded |= word_count > 0
        if word_count and not self._settled_count:
            # With its old state, the LSTM may skip a clause that continues the discarded sentence.
            self._settled_state = replace(self._decoder.initial_state, frame_index=self._settled_state.frame_index)
