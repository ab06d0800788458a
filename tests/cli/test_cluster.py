"""The `modeseek cluster` command, and the examples in docs/points.md."""

import csv
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from main import main
from tests.docs.test_examples import extract_examples


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """Three species that differ in length and width. The weights are large and nearly uninformative."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    values = rng.normal([[2, 1, 900], [6, 1, 1200], [4, 3, 1500]] * 50, [0.3, 0.15, 150])
    lines = [
        f"{index + 1},{length:.2f},{width:.2f},{weight:.0f},{'abc'[index % 3]}"
        for index, (length, width, weight) in enumerate(values)
    ]
    Path("flowers.csv").write_text("\n".join(["id,length,width,weight,species", *lines, ""]))
    np.save("points.npy", values[:, :2])


@pytest.fixture
def run_command(capsys):
    def run_line(line, exit_code=0):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line))
        captured = capsys.readouterr()
        assert exit_info.value.code == exit_code, captured.err
        return captured

    return run_line


def read_csv_rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.parametrize("method", ["meanshift", "QuickShift", "medoidshift", "k-medoids"])
def test_cluster_finds_species_with_default_parameters(run_command, method):
    captured = run_command(f"cluster flowers.csv --method {method} -o out.csv")
    pairs = {(row["species"], row["label"]) for row in read_csv_rows("out.csv")}
    assert len(pairs) == len({label for _, label in pairs}) == 3
    assert "length, width, weight, standardised" in captured.out
    assert "ARI 1.00" in captured.out
    assert not captured.err
    original_lines = [line.rpartition(",")[0] for line in Path("out.csv").read_text().splitlines()]
    assert original_lines == Path("flowers.csv").read_text().splitlines()


def test_cluster_applies_columns_and_parameters_and_writes_scores(run_command):
    run_command("cluster flowers.csv --method kmeans -k 2 --columns WIDTH,2 -o out.npy --scores scores.csv")
    assert np.bincount(np.load("out.npy")).tolist() == [100, 50]
    (scores,) = read_csv_rows("scores.csv")
    assert (scores["method"], scores["clusters"]) == ("k-means", "2")
    assert float(scores["adjusted_rand"]) == pytest.approx(0.568, abs=0.001)


def test_cluster_reports_excluded_rows(run_command):
    Path("gaps.csv").write_text("Flowers\n" + Path("flowers.csv").read_text() + "151,,1,900,a\n")
    captured = run_command("cluster gaps.csv -o out.csv")
    assert "1 row has no label: line 153 has an empty cell in length" in captured.err
    assert "Skipped 1 line" in captured.err
    assert [row["id"] for row in read_csv_rows("out.csv") if not row["label"]] == ["151"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv -o out.csv", "missing.csv: No such file"),
        ("flowers.csv -o flowers.csv --overwrite", "one of the inputs"),
        ("flowers.csv -o points.npy", "--overwrite"),
        ("flowers.csv -o out.xlsx", "must end in"),
        ("flowers.csv -o missing/out.csv", "cannot be written"),
        ("flowers.csv -o out.csv --scores out.csv", "different names"),
        ("flowers.csv -o out.csv --method unknown", "method must be one of meanshift"),
        ("flowers.csv -o out.csv --bandwidth 0", "--bandwidth must be"),
        ("flowers.csv -o out.csv --kernel round", "--kernel must be one of"),
        ("flowers.csv -o out.csv -k 3", "--clusters is not a setting of meanshift"),
        (
            "flowers.csv -o out.csv --method kmedoids -k 200",
            "clusters must be at most the number of rows, 150, got 200",
        ),
        ("flowers.csv -o out.csv --columns height", "no column 'height', only id, length"),
        ("flowers.csv -o out.csv --columns species", "'species' holds text"),
        ("flowers.csv -o out.csv --truth length", "cannot be labels"),
    ],
)
def test_cluster_input_error_prints_one_line_and_changes_no_file(run_command, arguments, message):
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = run_command(f"cluster {arguments}", exit_code=1).err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files


def test_documented_examples_run(run_command):
    for line in extract_examples("points.md", "sh").splitlines():
        run_command(line.removeprefix("modeseek "))
    exec(extract_examples("points.md", "python"), namespace := {})
    assert len(namespace["result"].cluster_sizes) == 3


def test_startup_imports_neither_scikit_learn_nor_polars():
    script = "import sys, main, gui.points.workspace; sys.exit(len({'sklearn', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).returncode == 0
