"""Measures other taxa, the rejection of untrained sounds, and the effect of quiet spans."""

import csv
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from .commands import BIRDS, print_table, run_command, score_model, train_model

TAXA = ["petrels", "mice", "flies"]
REJECTION_BIRD = "finch-gy6or6"
FOREIGN_CORPORA = ["esc-voices", "zebra-calls", "finch-bird0"]
QUIET_SPANS = ["None", "100 ms fade-in", "10 ms dropout", "2 s of dither", "MP3"]
LEAD_SECONDS = 0.3

Segment = tuple[float, float, str]


def read_rows(corpus: Path) -> list[dict[str, str]]:
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_segments(path: Path) -> list[Segment]:
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    return [(float(start), float(end), label) for start, end, label in rows]


def write_segments(path: Path, segments: list[Segment]) -> None:
    lines = (f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in segments)
    path.write_text("".join(lines), encoding="utf-8")


def decode_corpus(model: Path, corpus: Path, work_directory: Path, *options: str) -> Path:
    """Returns a new directory with the Audacity labels of `corpus`."""
    output_directory = Path(tempfile.mkdtemp(dir=work_directory))
    manifest = corpus / "manifest.csv"
    run_command("hdecode", "--model", model, manifest, "--out", output_directory, *options)
    return output_directory


def measure_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_taxa(reference: Path, work_directory: Path, seed_options: list[str]) -> None:
    rows = []
    for name in TAXA:
        corpus, start_seconds = reference / "data" / name, measure_child_cpu_seconds()
        model = train_model(corpus / "manifest.csv", work_directory / name, *seed_options)
        cpu_seconds = measure_child_cpu_seconds() - start_seconds
        labels = decode_corpus(model, corpus, work_directory, "--where", "split=test")
        scores = run_command(sys.executable, reference / "peers/score-events", corpus, labels)
        rows.append([name, *scores.split()[1::2], f"{cpu_seconds:.1f}"])
    print_table("Other taxa", ["Corpus", "Precision", "Recall", "F1", "Training CPU s"], rows)


def count_foreign_labels(reference: Path, model: Path, work_directory: Path) -> None:
    rows = []
    for name in FOREIGN_CORPORA:
        files = decode_corpus(model, reference / "data" / name, work_directory).glob("*.txt")
        labels = [label for path in files for *_, label in read_segments(path)]
        unknown_count = labels.count("unknown")
        rows.append([name, str(len(labels) - unknown_count), str(unknown_count)])
    print_table(f"Other sounds, by {REJECTION_BIRD}", ["Corpus", "Trained label", "unknown"], rows)


def measure_unknown_fraction(corpus: Path, labels: Path, withheld_label: str) -> float:
    """Returns the fraction of the test examples of `withheld_label` that have an intersection over
    union of at least 0.3 with an `unknown` segment in the directory `labels`."""
    is_found = []
    for row in filter(lambda row: row["split"] == "test", read_rows(corpus)):
        decoded = read_segments(labels / Path(row["audio"]).with_suffix(".txt").name)
        for start, end, label in read_segments(corpus / row["labels"]):
            overlaps = (
                (min(end, b) - max(start, a)) / (max(end, b) - min(start, a))
                for a, b, other in decoded
                if other == "unknown"
            )
            is_found += [max(overlaps, default=0) >= 0.3] if label == withheld_label else []
    return sum(is_found) / len(is_found)


def measure_withheld_types(corpus: Path, work_directory: Path, seed_options: list[str]) -> None:
    segments = {row["labels"]: read_segments(corpus / row["labels"]) for row in read_rows(corpus)}
    types = sorted({label for items in segments.values() for *_, label in items})
    rows = []
    for condition, replacements in [("Labels deleted", []), ("Masked from training", ["unknown"])]:
        fractions = []
        for withheld in types:
            directory = Path(tempfile.mkdtemp(dir=work_directory))
            for name, items in segments.items():
                edited = [
                    (start, end, new_label)
                    for start, end, label in items
                    for new_label in (replacements if label == withheld else [label])
                ]
                write_segments(directory / name, edited)
            options = ["--labels", str(directory), *seed_options]
            model = train_model(corpus / "manifest.csv", directory / "model", *options)
            labels = decode_corpus(model, corpus, work_directory, "--where", "split=test")
            fractions.append(measure_unknown_fraction(corpus, labels, withheld))
        rows.append([condition, *(f"{value:.0%}" for value in [np.mean(fractions), *fractions])])
    print_table("Withheld types that are decoded as unknown", ["Type", "Mean", *types], rows)


def write_quiet_corpus(corpus: Path, quiet_span: str, directory: Path) -> Path:
    """Cuts each test recording to start `LEAD_SECONDS` before its song, applies `quiet_span`, and
    returns the manifest of the results."""
    directory.mkdir(parents=True)
    rng, lines = np.random.default_rng(0), ["audio,labels,split"]
    for index, row in enumerate(row for row in read_rows(corpus) if row["split"] == "test"):
        samples, sample_rate = soundfile.read(corpus / row["audio"])
        segments = read_segments(corpus / row["labels"])
        first_sample = max(0, int((segments[0][0] - LEAD_SECONDS) * sample_rate))
        samples, shift = samples[first_sample:], -first_sample / sample_rate
        if quiet_span == "100 ms fade-in":
            samples[: sample_rate // 10] *= np.linspace(0, 1, sample_rate // 10)
        elif quiet_span == "10 ms dropout":
            samples[sample_rate // 100 : sample_rate // 50] = 0
        elif quiet_span == "2 s of dither":
            dither = np.round(rng.triangular(-1, 0, 1, 2 * sample_rate)) / 32768
            samples, shift = np.concatenate([dither, samples]), shift + 2
        audio_name = f"{index}.{'mp3' if quiet_span == 'MP3' else 'wav'}"
        soundfile.write(directory / audio_name, samples, sample_rate)
        shifted = [(start + shift, end + shift, label) for start, end, label in segments]
        write_segments(directory / f"{index}.txt", shifted)
        lines.append(f"{audio_name},{index}.txt,test")
    (directory / "manifest.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return directory / "manifest.csv"


def measure_field_conditions(
    reference: Path, work_directory: Path, seed_options: list[str]
) -> None:
    measure_taxa(reference, work_directory, seed_options)
    rows = []
    for name in BIRDS:
        corpus = reference / "data" / name
        model = train_model(corpus / "manifest.csv", work_directory / name, *seed_options)
        manifests = [
            write_quiet_corpus(corpus, span, work_directory / "quiet" / name / span)
            for span in QUIET_SPANS
        ]
        rows.append([name, *(str(score_model(model, path)["errors"]) for path in manifests)])
    print_table("Errors after a quiet span", ["Bird", *QUIET_SPANS], rows)
    count_foreign_labels(reference, work_directory / REJECTION_BIRD, work_directory)
    measure_withheld_types(reference / "data" / REJECTION_BIRD, work_directory, seed_options)
