import numpy as np
import pandas as pd
import pytest
from PIL import Image

from natmal import Vectors
from natmal.visualization.selection import resolve_groups


@pytest.fixture
def run_command(cli, tmp_path, monkeypatch, trained_models, blobs):
    """Run `natmal autoencoder ...` in a directory with blobs.npz and a model of each kind."""
    monkeypatch.chdir(tmp_path)
    np.savez("blobs.npz", images=blobs[0][:40], labels=blobs[1][:40])
    for kind, model in trained_models.items():
        model.save(kind)
    return lambda line: cli("autoencoder", *line.split(), "--threads", 1)


def read_grid_cells(path, side=60):
    """Return the images of a grid by row and column, at their size before upscaling."""
    grid = np.asarray(Image.open(path))[2:, 2:]
    row_count, column_count = (length // (side + 2) for length in grid.shape)
    return grid.reshape(row_count, side + 2, column_count, -1).swapaxes(1, 2)[..., :side:5, :side:5]


def test_encode_keys_images_by_file_name(run_command, cli, tmp_path, blobs):
    (tmp_path / "blobs").mkdir()
    for index, image in enumerate([*blobs[0][:20], blobs[0][0]]):
        Image.fromarray(image).save(f"blobs/Blob-{index}.png")
    summary = run_command("train blobs -o m.safetensors --epochs 2 --dim 4 --json").json
    assert (summary["items"], summary["shape"], len(summary["loss"])) == (21, [12, 12, 1], 2)
    assert run_command("encode m.safetensors blobs -o codes.safetensors").status == 0
    assert Vectors.load("codes.safetensors").dim == 4
    neighbors = cli("similar", "codes.safetensors", "Blob-0.png", "--json").json
    assert neighbors[0] == {"word": "Blob-20.png", "score": pytest.approx(1, abs=1e-4)}


def test_train_prints_exact_json_keys(run_command):
    assert list(run_command("train blobs.npz -o model --epochs 1 --json").json) == [
        "items", "shape", "dim", "classes", "seconds", "loss", "validation_loss", "variance_kept",
    ]  # fmt: skip


def test_encode_writes_groups_for_plot(run_command, cli, tmp_path, blobs):
    assert run_command("encode ae blobs.npz -o codes.vec --write-groups groups.csv").status == 0
    assert pd.read_csv("groups.csv").values.tolist() == [*map(list, enumerate(blobs[1][:40]))]
    assert cli("plot", "codes.vec", "--groups", "groups.csv", "-o", "map.svg").status == 0
    assert "left" in (tmp_path / "map.svg").read_text()


def test_encode_writes_groups_only_with_vectors_and_keeps_special_ids(
    run_command, cli, tmp_path, ring
):
    ids = ["@kim", "-x7", "a b", "=c"]
    pd.DataFrame(ring[:4]).assign(id=ids, label=list("+-+-")).to_csv("rows.csv", index=False)
    assert run_command("train rows.csv -o m --epochs 1").status == 0
    assert run_command("encode m rows.csv -o codes.vec --write-groups groups.csv").status != 0
    assert not (tmp_path / "groups.csv").exists()
    assert (
        run_command("encode m rows.csv -o codes.safetensors --write-groups groups.csv").status == 0
    )
    groups = resolve_groups(Vectors.load("codes.safetensors"), "groups.csv", ids)
    assert groups == dict(zip(ids, "+-+-", strict=True))


def test_sample_writes_one_grid_row_per_class(run_command, trained_models):
    assert run_command("sample cvae -o grid.png -n 3").status == 0
    expected = trained_models["cvae"].sample(6, ["left"] * 3 + ["right"] * 3)
    np.testing.assert_allclose(
        read_grid_cells("grid.png"), expected.reshape(2, 3, 12, 12), atol=0.51
    )


def test_sample_writes_square_latent_grid(run_command, trained_models):
    assert run_command("sample vae -o grid.png --grid --steps 4").status == 0
    expected = trained_models["vae"].grid(4)
    np.testing.assert_allclose(
        read_grid_cells("grid.png"), expected.reshape(4, 4, 12, 12), atol=0.51
    )


def test_interpolate_writes_latent_path_above_input_path(run_command, trained_models, blobs):
    assert run_command("interpolate cvae blobs.npz -o path.png --between 3 8 --steps 6").status == 0
    latent_path, input_path = read_grid_cells("path.png")
    images, labels = (part[[3, 8]] for part in blobs)
    assert np.array_equal(input_path[[0, 5]], images)
    np.testing.assert_allclose(
        latent_path[[0, 5]], trained_models["cvae"].reconstruct(images, labels), atol=0.6
    )


def test_sample_writes_table_with_training_columns(run_command, ring):
    frame = pd.DataFrame(ring, columns=list("abcde"))
    frame.assign(side=np.where(ring[:, 1] > 0, "위", "=low")).to_csv("ring.csv", index=False)
    assert run_command("train ring.csv -o m --kind cvae --epochs 10").status == 0
    assert run_command("sample m -o new.csv -n 50").status == 0
    samples = pd.read_csv("new.csv")
    assert list(samples.columns) == [*"abcde", "side"]
    assert ((samples.b > 0) == (samples.side == "위")).mean() > 0.85
    assert not samples.side.str.startswith("=").any()  # a spreadsheet would evaluate it


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train blobs.npz -o blobs.npz", "one of the inputs"),
        ("train absent.npy -o out", "Cannot read absent.npy"),
        ("train blobs.npz -o out --kind gan", "one of ae, vae, cvae"),
        ("sample notes.txt -o out.png", "not a natmal autoencoder"),
        ("encode ae blobs.npz -o out.vec --write-groups out.png", "end in .csv or .tsv"),
        ("encode ae blobs.npz -o out.vec --write-groups blobs.npz", "one of the inputs"),
        ("sample ae -o out.csv", "must end in one of .png"),
        ("sample ae -o out.png --steps 3", "--steps requires --grid"),
        ("sample cvae -o out.png --grid", "needs a label"),
        ("sample cvae -o out.png -n 300", "limit is 16,383"),
        ("interpolate ae blobs.npz -o out.png --between 0 40", "from '0' to '39'"),
    ],
)
def test_commands_report_invalid_input_without_output(run_command, tmp_path, line, message):
    (tmp_path / "notes.txt").write_text("No model")
    outcome = run_command(line)
    assert outcome.status != 0
    assert message in outcome.err
    assert not list(tmp_path.glob("out*"))
