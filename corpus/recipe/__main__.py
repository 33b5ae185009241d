"""Rebuild the models in assets/ from the data directory, and print their cross-validated metrics."""

import argparse
import logging
from pathlib import Path

from corpus.recipe.build_demo_audio import build_demo_audio
from corpus.recipe.classic import train_classic
from corpus.recipe.data.asr_dataset import AsrDatasetBuilder
from corpus.recipe.evaluate import print_ablation, print_scores
from corpus.recipe.train_endpointer import collect_examples, train_endpointer, train_text_models
from corpus.recipe.train_fusion import FusionDataset, train_crf
from corpus.recipe.train_udpipe import evaluate_udpipe, train_udpipe
from dactd.classifiers.serialization import TrainingMetadata, read_archive, save_model
from dactd.features.gru_encoder import GruTextEncoder
from dactd.segmenter.endpointer import save_endpointer
from dactd.settings import resolve_model_path
from dactd.syntax.udpipe import UDPipeParser
from dactd.utils.filesystem import Cache, get_asset_path

STEPS = ("parser", "anchor", "reader", "minilm", "fused", "judge", "classic", "demo", "scores", "ablation")
HELD_OUT_PIPELINE = '[segmenter]\nmodel = "judge.dactd"\n\n[classifier]\nmodel = "fused.dactd"\n'


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m corpus.recipe", description=__doc__)
    parser.add_argument("data", type=Path, help="directory with speech.tsv, callers.tsv, text/ and ud/")
    parser.add_argument(
        "--steps", nargs="*", choices=STEPS, default=["fused", "judge", "scores"], help="default: fused judge scores"
    )
    parser.add_argument("--cache", type=Path, default=Cache().folder, help="cache directory for ASR results")
    parser.add_argument(
        "--held-out",
        type=Path,
        metavar="DIR",
        help="also write to DIR a pipeline whose classifier and endpointer are trained without the held-out scenes",
    )
    return parser.parse_args()


def build_text_encoders(args: argparse.Namespace) -> dict[str, bytes]:
    """The files of the shipped GRU and MiniLM, replaced by retrained ones where `args.steps` requests it."""
    files = read_archive(resolve_model_path("fused"))[1]
    if "reader" in args.steps:
        from corpus.recipe.train_gru import train_gru  # imports torch, which the default steps do not need

        files |= train_gru(args.data)
    if "minilm" in args.steps:
        from corpus.recipe.train_minilm import train_minilm

        files |= train_minilm(args.data)
    return files


def build_classifiers(args: argparse.Namespace, asr_dataset: AsrDatasetBuilder, held_out_scenes: set[str]) -> None:
    steps, files, udpipe = set(args.steps), build_text_encoders(args), UDPipeParser(resolve_model_path("czech"))
    metadata = TrainingMetadata(udpipe.identity, asr_dataset.recognizer.identity)
    outputs: dict[Path, set[str]] = {resolve_model_path("fused").parent: set()}  # output directory -> excluded scenes
    if args.held_out:
        args.held_out.mkdir(parents=True, exist_ok=True)
        (args.held_out / "pipeline.toml").write_text(HELD_OUT_PIPELINE)
        (args.held_out / "scenes.txt").write_text(",".join(sorted(held_out_scenes)))
        outputs[args.held_out] = held_out_scenes
    if steps & {"reader", "judge"}:
        text_encoder = GruTextEncoder(files)
        streams = (
            asr_dataset.load_dialogue_streams()
            + asr_dataset.load_short_turn_streams()
            + asr_dataset.load_noise_streams()
        )
        examples = [
            example
            for recorded in streams
            for example in collect_examples(asr_dataset.create_player(recorded), recorded.stream, text_encoder)
        ]
        endpointer = train_endpointer(examples, train_text_models(args.data), text_encoder)
        for directory in outputs:  # its streams have no held-out scene
            save_endpointer(directory / "judge.dactd", endpointer, metadata)
    if not steps & {"reader", "minilm", "fused", "scores", "ablation"}:
        return
    dataset = FusionDataset(asr_dataset, udpipe, files | train_crf(args.data, udpipe))
    if steps & {"reader", "minilm", "fused"}:
        for directory, excluded_scenes in outputs.items():
            model = dataset.train_classifier(lambda example, scenes=excluded_scenes: example.dialogue in scenes)
            save_model(directory / "fused.dactd", model, metadata)
    if "scores" in steps:
        print("parser", evaluate_udpipe(args.data / "ud", resolve_model_path("czech")))
        print_scores(dataset, held_out_scenes)
    if "ablation" in steps:
        print_ablation(dataset)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    args = parse_arguments()
    asr_dataset = AsrDatasetBuilder(args.data, Cache(args.cache))
    held_out_scenes = asr_dataset.held_out_scenes
    if "parser" in args.steps:
        train_udpipe(args.data / "ud", resolve_model_path("czech"))
    if "anchor" in args.steps:
        from corpus.recipe.train_kv_prefix import train_kv_prefix

        clips = [
            clip for clip in asr_dataset.split_clips if clip.scene not in held_out_scenes and clip.speaker != "other"
        ]
        train_kv_prefix(clips, asr_dataset.cache, get_asset_path("anchor.npy"))
    if "classic" in args.steps:
        train_classic(args.data, resolve_model_path("classic"))
    if "demo" in args.steps:
        build_demo_audio(get_asset_path("demo.flac"))
    build_classifiers(args, asr_dataset, held_out_scenes)


main()
