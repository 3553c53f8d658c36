"""Saved models: the same answers later, on raw files, and a message for a bad file."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import PENGUINS, PENGUINS_CSV

import mlflowlang as mlw

SAMPLE = Path(__file__).parent / "format_1.mlwm"
"""Written by `PARCELS`. It must keep opening, so never write it again."""
PARCELS = """
dataset parcels {
  path = "parcels.csv"
  separator = ";"
  decimal = ","
  missing = ["unknown"]
  derive { density = row.kilos / row.litres }
}
tree carrier { data = parcels, target = "by", features = ["zone", "density"] }
"""
TRAINING = (
    "zone;kilos;litres;by\n" + "01;1,5;3;bike\n01;9,0;3;van\n02;1,5;3;post\n02;9;3;post\n" * 5
)
RAW = "litres;kilos;zone\n2;0,5;01\n1;7,5;01\n1;7,5;02\n1;0,1;unknown\n"
ANSWERS = ["bike", "van", "post", "bike"]


def rewritten(folder, change):
    """A well-formed file with other contents."""
    with zipfile.ZipFile(SAMPLE) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(entries)
    with zipfile.ZipFile(folder / "changed.mlwm", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return folder / "changed.mlwm"


@pytest.mark.parametrize("fresh", [True, False])
def test_a_model_reads_a_raw_file_as_its_dataset_did(cli, folder, fresh):
    for name, text in {"f.mlw": PARCELS, "parcels.csv": TRAINING, "new.csv": RAW}.items():
        (folder / name).write_text(text)
    assert cli("run", "f.mlw", "--out", "out").exit_code == 0
    done = cli("predict", "out/carrier.mlwm" if fresh else SAMPLE, "new.csv")
    table = pl.read_csv(done.stdout_bytes, infer_schema=False)
    assert table["prediction"].to_list() == ANSWERS
    assert table["zone"][0] == "01"
    assert table["rule"][2] == "IF zone = 02 THEN by = post (support 10, confidence 100%)"


@pytest.mark.parametrize(
    "options",
    [
        'target = "species"',
        'target = "body_mass_g"',
        'target = "year", method = "cart"',
        'target = "sex", method = "id3", features = ["island", "year"], window = 50',
    ],
)
def test_a_loaded_model_answers_as_the_trained_one(tmp_path, options):
    source = f"{PENGUINS}tree t {{ data = penguins, {options} }}"
    run, rows = (
        mlw.run_source(source, out=tmp_path / "o"),
        pl.read_csv(PENGUINS_CSV, null_values="NA"),
    )
    assert mlw.load(tmp_path / "o" / "t.mlwm").predictions(rows).equals(run["t"].predictions(rows))


def test_a_lacking_column_is_named(cli, folder):
    (folder / "new.csv").write_text("zone;kilos\n01;2\n")
    done = cli("predict", SAMPLE, "new.csv")
    assert done.exit_code == 2
    assert 'no column "litres"' in done.output


def test_a_file_with_only_a_header_gives_only_a_header(cli, folder):
    (folder / "new.csv").write_text("zone;kilos;litres\n")
    (header,) = cli("predict", SAMPLE, "new.csv").stdout.splitlines()
    assert "prediction" in header


def test_a_reader_that_stops_early_sees_no_traceback(tmp_path):
    (tmp_path / "new.csv").write_text("zone;kilos;litres\n" + "01;2;1\n" * 20_000)
    command = [sys.executable, "-m", "mlflowlang", "predict", SAMPLE, tmp_path / "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"prediction" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    def change(entries):
        entries["content.json"] = json.dumps(json.loads(entries["content.json"]) | {"version": 99})

    with pytest.raises(mlw.WorkflowError, match="newer release"):
        mlw.load(rewritten(tmp_path, change))


def test_a_pickle_is_never_opened(tmp_path):
    def change(entries):
        np.save(buffer := io.BytesIO(), np.array([{}], object), allow_pickle=True)
        entries["0.npy"] = buffer.getvalue()

    with pytest.raises(mlw.WorkflowError, match="damaged"):
        mlw.load(rewritten(tmp_path, change))


@pytest.mark.parametrize("kept", [0, 10, 500, -30, -1])
def test_a_file_cut_short_says_so(tmp_path, kept):
    (tmp_path / "m.mlwm").write_bytes(SAMPLE.read_bytes()[:kept])
    with pytest.raises(mlw.WorkflowError, match="cut short"):
        mlw.load(tmp_path / "m.mlwm")


def test_a_flipped_byte_gives_a_message_or_the_same_answers(tmp_path):
    original, refused = SAMPLE.read_bytes(), 0
    rows = {"zone": ["01", "02"], "kilos": [9, 9], "litres": [1, 1]}
    for position in range(0, len(original), 13):
        damaged = bytearray(original)
        damaged[position] ^= 1 << position % 8
        (tmp_path / "m.mlwm").write_bytes(damaged)
        try:
            model = mlw.load(tmp_path / "m.mlwm")
        except mlw.WorkflowError:
            refused += 1
        else:
            assert model.predict(rows).tolist() == ["van", "post"]
    assert refused > len(original) / 26


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("first", 0),
        ("first", 10**6),
        ("feature", 2),
        ("branches", 9),
        ("gaps", 7),
        ("codes_to", 99),
    ],
)
def test_a_tree_that_points_outside_itself_is_refused(tmp_path, field, value):
    def change(entries):
        nodes = np.load(io.BytesIO(entries["0.npy"]))
        nodes[field][0] = value
        np.save(buffer := io.BytesIO(), nodes)
        entries["0.npy"] = buffer.getvalue()

    with pytest.raises(mlw.WorkflowError, match="damaged"):
        mlw.load(rewritten(tmp_path, change))
