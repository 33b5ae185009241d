"""`dactd train` and `dactd evaluate` as commands and as Python functions, and serving the trained models."""

import csv
import json
import os
import pty
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from dactd.api import Labeller
from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE
from dactd.classifiers.base import PAPER_CLASSIFIERS
from dactd.classifiers.serialization import TrainingMetadata, load_model, read_archive, save_model, write_archive
from dactd.dataset.corpus import read_corpus
from dactd.evaluation.runner import cross_validate_models, evaluate_trained_model
from dactd.labels import ACTS
from dactd.training.trainer import train_classifier
from dactd.utils.filesystem import Cache, get_asset_path
from tests.harness.small_models import build_stanza_model, build_vosk_model, run_on_tmpfs

CITIES = ("Prahy", "Brna", "Plzně", "Písku", "Tábora", "Kolína")
TEMPLATES = {"S": "Já jedu do {}.", "O": "Jeďte do {}!", "Y": "Stihnu ho do {}?", "Q": "Kdy to jede do {}?"}
INJECTION_TEXT = "=1+<script>alert(1)</script>"


def run_dactd(*arguments, exit_code=0, **options):
    process = subprocess.run([sys.executable, "-m", "dactd", *arguments], capture_output=True, text=True, **options)
    assert process.returncode == exit_code and "Traceback" not in process.stderr and "Warning" not in process.stderr, (
        process.stderr
    )
    return process


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Segments of one recording, in which F0 rises only in yes/no questions. The last row's label is wrong."""
    directory = tmp_path_factory.mktemp("corpus")
    rows = [(act, template.format(city), city) for city in CITIES for act, template in TEMPLATES.items()]
    rows.append(("O", f"{INJECTION_TEXT} Kdy to jede do Brna?", CITIES[0]))
    f0 = np.concatenate([np.geomspace(150, 250 if act == "Y" else 110, SAMPLE_RATE // 2) for act, _, _ in rows])
    soundfile.write(directory / "talk.wav", 0.3 * np.sin(2 * np.pi * f0.cumsum() / SAMPLE_RATE), SAMPLE_RATE)
    lines = [f"talk.wav\t{index / 2}\t{index / 2 + 0.5}\t" + "\t".join(row) for index, row in enumerate(rows)]
    (directory / "corpus.tsv").write_text("\n".join(["audio\tstart\tend\tact\ttext\tdialogue", *lines, "\t\t\tX\thrr"]))
    return directory / "corpus.tsv"


def write_pipeline_file(directory, text):
    (directory / "pipeline.toml").write_text(text)
    return directory / "pipeline.toml"


def test_evaluate_runs_the_papers_models_and_writes_its_reports(corpus, tmp_path):
    report, predictions = tmp_path / "report.html", tmp_path / "predictions.tsv"
    options = ["--folds", "3", "--jobs", "2", "--json", "--report", report, "--predictions", predictions]
    output = json.loads(run_dactd("evaluate", corpus, *options, "--cache", tmp_path / "cache", "--offline").stdout)
    results = {result["model"]: result for result in output["results"]}
    assert tuple(results) == PAPER_CLASSIFIERS
    assert (output["rows"], output["skipped"], output["folds"], output["group"]) == (25, {"marked X": 1}, 3, "dialogue")
    assert (output["accuracy"], output["macro_f1"]) == (24 / 25, results["unigram"]["macro_f1"])
    assert results["prosody-gmm"]["recall"]["yes_no_question"] == 1
    assert (len(output["mcnemar"]), len(output["ablation"])) == (45, 9)
    page = report.read_text()
    assert page.count("<img") == 4 and "unigram: 1 errors" in page
    assert "<script>" not in page and "&lt;script&gt;" in page
    with predictions.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["model"] == "unigram"]
    assert [row["right"] for row in rows] == ["1"] * 24 + ["0"]
    assert (rows[-1]["row"], rows[-1]["predicted"], rows[-1]["text"][:3]) == ("26", "other_question", "'=1")
    assert not (tmp_path / "cache").exists()


def test_evaluate_prints_tables_to_a_terminal(corpus):
    primary_fd, secondary_fd = pty.openpty()
    command = ["evaluate", corpus, "--model", "rules", "--context", "--jobs", "1"]
    subprocess.run([sys.executable, "-m", "dactd", *command], stdout=secondary_fd, check=True)
    terminal_output = os.read(primary_fd, 2**16).decode()
    os.close(primary_fd), os.close(secondary_fd)
    assert (
        "McNemar" in terminal_output and "rules+context" in terminal_output and "6 folds by dialogue" in terminal_output
    )


def test_a_trained_model_is_scored_and_served(corpus, tmp_path):
    run_dactd("train", corpus, "--model", "crf-syntax", "--decision", "vote", "--output", tmp_path / "mine.dactd")
    assert load_model(tmp_path / "mine.dactd")[0].decision == "vote"
    process = run_dactd("evaluate", corpus, "--trained", tmp_path / "mine.dactd")
    output = json.loads(process.stdout)
    assert output["accuracy"] >= 24 / 25 and "trained on" in output["caveat"] and output["caveat"] in process.stderr
    pipeline = write_pipeline_file(tmp_path, '[classifier]\nmodel = "mine.dactd"')
    events = run_dactd("label", "--pipeline", pipeline, "--text", "-", input="jeďte do aše\nkdy to jede\n").stdout
    assert [json.loads(line)["act"] for line in events.splitlines()] == ["order", "other_question"]


def test_training_and_evaluation_are_callable_from_python(corpus, tmp_path):
    parsed_corpus = read_corpus(corpus)
    assert cross_validate_models(parsed_corpus, ["unigram"], fold_count=3, jobs=1).metrics[0].accuracy == 24 / 25
    save_model(tmp_path / "mine.dactd", *train_classifier(parsed_corpus, "unigram"))
    assert evaluate_trained_model(parsed_corpus, tmp_path / "mine.dactd").metrics[0].accuracy >= 24 / 25


def test_fine_tuning_changes_one_convention_and_preserves_other_predictions(tmp_path):
    """This corpus labels wishes as orders."""
    wishes = ("Potřebuju se dostat do {}.", "Potřebuju lístek do {}.", "Potřebuju spoj do {}.")
    rows = [("O", wish) for wish in wishes] + list(TEMPLATES.items())
    lines = (f"{act}\t{template.format(city)}" for act, template in rows for city in CITIES)
    (tmp_path / "mine.tsv").write_text("\n".join(["act\ttext", *lines]))
    run_dactd("train", "mine.tsv", "--from", "fused", "--output", "mine.dactd", cwd=tmp_path)
    fine_tuned = Labeller(write_pipeline_file(tmp_path, 'extends = "default"\n[classifier]\nmodel = "mine.dactd"'))
    wish = "Potřebuju jízdenku do Aše."
    assert (Labeller().label_text(wish).act, fine_tuned.label_text(wish).act) == ("statement", "order")
    others = ("Včera celý den pršelo.", "Zavři to okno!", "Máš hlad?", "Proč se směješ?")
    assert tuple(fine_tuned.label_text(line).act for line in others) == ACTS


def test_cross_validation_of_fused_reports_a_caveat(tmp_path):
    lines = (f"{act}\t{template.format(city)}" for act, template in TEMPLATES.items() for city in CITIES)
    (tmp_path / "mine.tsv").write_text("\n".join(["act\ttext", *lines]))
    options = ["--model", "fused", "--folds", "2", "--report", "report.html"]
    output = json.loads(run_dactd("evaluate", "mine.tsv", *options, cwd=tmp_path).stdout)
    assert output["accuracy"] >= 0.9 and "shipped text models" in output["caveat"]
    assert "shipped text models" in (tmp_path / "report.html").read_text()


def test_fine_tuning_rejects_a_model_of_another_recognizer(corpus, tmp_path):
    model, metadata = load_model(get_asset_path("fused.dactd"))
    save_model(tmp_path / "other.dactd", model, replace(metadata, recognizer="another"))
    process = run_dactd(
        "train", corpus, "--from", tmp_path / "other.dactd", "--output", tmp_path / "new.dactd", exit_code=1
    )
    assert "hidden states of another" in process.stderr and not (tmp_path / "new.dactd").exists()


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["evaluate", "--model", "unigarm"], 2, "Did you mean 'unigram'?"),
        (["evaluate", "--audio-dir", "nowhere"], 1, "row 2: the audio file nowhere/talk.wav does not exist"),
        (["evaluate", "--context", "--one-side"], 1, "--one-side needs the column 'speaker'"),
        (["evaluate", "--trained", "corpus.tsv"], 1, "is damaged or is not a dactd model"),
        (["train", "--model", "unigram", "--output", "corpus.tsv"], 2, "would replace"),
        (["train", "--from", "classic", "--output", "new.dactd"], 2, "--from requires a fused model"),
    ],
)
def test_invalid_arguments_give_an_error_with_a_hint(corpus, arguments, exit_code, message):
    process = run_dactd(*arguments, corpus.name, exit_code=exit_code, cwd=corpus.parent)
    assert message in process.stderr.splitlines()[-1] and not process.stdout


@pytest.mark.parametrize("arguments", [("train", "--output"), ("evaluate", "--report"), ("evaluate", "--predictions")])
def test_an_existing_file_is_replaced_only_with_overwrite(corpus, tmp_path, arguments):
    (path := tmp_path / "output").write_text("earlier work")
    command = (*arguments, path, "--model", "rules", "--jobs", "1")
    # The missing corpus shows that the check precedes the work.
    assert "--overwrite" in run_dactd(*command, tmp_path / "missing.tsv", exit_code=1).stderr
    assert path.read_text() == "earlier work"
    run_dactd(*command, corpus, "--overwrite")
    assert path.read_bytes() != b"earlier work"


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_full_disk_leaves_no_file(corpus, tmp_path, command):
    directory = tmp_path / "full"
    options = {
        "train": ["--model", "prosody-mlp", "--output", directory / "mine.dactd"],
        # The predictions fit, and the report does not.
        "evaluate": ["--model", "rules", "--predictions", directory / "a.tsv", "--report", directory / "a.html"],
    }[command]
    result, remaining_paths = run_on_tmpfs(
        directory, {"train": "4k", "evaluate": "12k"}[command], command, corpus, "--jobs", 1, *options
    )
    assert (result.returncode, remaining_paths) == (1, [])
    assert f"Cannot write {options[-1]}: No space left" in result.stderr.splitlines()[-1]


def test_a_model_of_a_newer_format_is_rejected(corpus, tmp_path, monkeypatch):
    _, files = read_archive(get_asset_path("classic.dactd"))
    monkeypatch.setattr("dactd.classifiers.serialization.FORMAT", 999)  # the subprocess keeps the real value
    write_archive(tmp_path / "new.dactd", "classic", TrainingMetadata("test"), files)
    assert "Upgrade dactd" in run_dactd("evaluate", corpus, "--trained", tmp_path / "new.dactd", exit_code=1).stderr


def test_the_shipped_classic_model_labels_text_input(tmp_path):
    labeller = Labeller(write_pipeline_file(tmp_path, '[classifier]\nmodel = "classic"'))
    lines = ("včera jsme byli v kině", "zavřete prosím to okno", "máte ještě volné místo", "kde je nádraží")
    assert tuple(labeller.label_text(line).act for line in lines) == ACTS


@pytest.mark.parametrize(("recognizer", "parser"), [("vosk", "stanza"), ("vosk", "udpipe"), ("parakeet", "stanza")])
def test_either_recognizer_works_with_either_parser(tmp_path, tmp_path_factory, recognizer, parser, caplog):
    directory = build_vosk_model(tmp_path_factory) if recognizer == "vosk" else ""
    model = build_stanza_model(tmp_path_factory) if parser == "stanza" else "czech"
    text = f'extends = "classic"\n[recognizer]\nname = "{recognizer}"\nfolder = "{directory}"\n'
    pipeline = write_pipeline_file(tmp_path, f'{text}[parser]\nname = "{parser}"\nmodel = "{model}"')
    cache = Cache(offline=recognizer == "vosk")
    acts = Labeller(pipeline, cache).label_array(read_audio(get_asset_path("demo.flac"))[: 5 * SAMPLE_RATE // 2])
    assert acts and all(act.words and sum(act.probabilities.values()) == pytest.approx(1, abs=1e-3) for act in acts)
    assert "classic.dactd was trained with" in caplog.text
