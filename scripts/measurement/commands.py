"""Runs Ortolan's programs from PATH, and prints Markdown tables."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BIRDS = ["finch-bird0", "finch-gy6or6", "zebra-song-g402"]

Scores = dict[str, Any]


def run_command(*command: object) -> str:
    """Runs `command` and returns its standard output; exits if it fails."""
    arguments = [str(argument) for argument in command]
    process = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"failed: {' '.join(arguments)}\n{process.stderr}")
    return process.stdout


def train_model(manifest: Path, model: Path, *options: str) -> Path:
    run_command("htrain", manifest, "--where", "split=train", "--out", model, *options)
    return model


def score_model(model: Path, manifest: Path, *options: str) -> Scores:
    """Decodes the test split of `manifest` with `options` and returns the JSON of `hscore`."""
    with tempfile.TemporaryDirectory() as output_directory:
        inputs = (manifest, "--where", "split=test")
        output_options = ("--format", "csv", "--out", output_directory)
        run_command("hdecode", "--model", model, *inputs, *output_options, *options)
        output = run_command("hscore", "--reference", *inputs, output_directory, "--json")
    return dict(json.loads(output))


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"### {title}\n")
    for cells in [header, ["---"] + ["--:"] * (len(header) - 1), *rows]:
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
