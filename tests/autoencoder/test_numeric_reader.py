import gzip
import io
import shutil
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from natmal.autoencoder.preprocessing import Preprocessor
from natmal.datasets.numeric_options import NumericDataParameters, ReadOptions
from natmal.datasets.numeric_reader import read_dataset
from natmal.errors import InputError, NatmalWarning

TABLE = "id,width,height,species\na,1.5,20,oak\nb,2.25,-3,elm\nc,0.5,1000,oak\n"


def read_data(data, labels=None, **parameters):
    return read_dataset(data, labels, ReadOptions(NumericDataParameters(**parameters)), 64)


def encode_idx(array, code=8):
    return (
        bytes([0, 0, code, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + (array.tobytes())
    )


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")

    def write_content(content, name="data"):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return directory / name

    return write_content


def test_read_dataset_finds_idx_label_file(write_file, blobs):
    images = blobs[0][:3]
    write_file(encode_idx(np.array([7, 0, 7], np.uint8)), "train-labels-idx1-ubyte")
    dataset = read_data(write_file(gzip.compress(encode_idx(images)), "train-images-idx3-ubyte.gz"))
    assert np.array_equal(dataset.values, images)
    assert dataset.labels == ["7", "0", "7"]


@pytest.mark.parametrize(("code", "dtype"), [(9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4")])
def test_read_dataset_parses_idx_as_big_endian(write_file, code, dtype):
    rows = np.array([[1, -2], [3, 100]], dtype)
    assert read_data(write_file(encode_idx(rows, code))).values.tolist() == [[1, -2], [3, 100]]


@given(
    st.sampled_from([encode_idx, encode_npy]),
    st.integers(0, 139),
    st.integers(0, 255),
    st.booleans(),
)
def test_read_dataset_reads_or_rejects_corrupt_array(
    write_file, encode, offset, byte, is_truncated
):
    data = bytearray(encode(np.arange(12, dtype=np.uint8).reshape(2, 3, 2)))
    offset %= len(data)
    data[offset : None if is_truncated else offset + 1] = [] if is_truncated else [byte]
    try:
        dataset = read_data(write_file(bytes(data)))
    except InputError, NatmalWarning:
        return
    assert not is_truncated
    assert dataset.values.size <= 12


def test_read_dataset_pairs_npz_arrays_with_labels(tmp_path):
    path = tmp_path / "keras.npz"
    np.savez(path, x_train=np.eye(3), y_train=[1, 2, 3], x_test=np.eye(3)[:, :2], y_test=[4, 5, 6])
    assert read_data(path).labels == ["1", "2", "3"]
    assert read_data(path, array="x_test").labels == ["4", "5", "6"]
    with pytest.raises(InputError, match="to one of x_test, x_train"):
        read_data(path, array="x")


def test_read_dataset_never_unpickles(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "marker").touch, ()

    np.save(tmp_path / "a.npy", np.array([[Payload()]]))
    np.savez(tmp_path / "a.npz", x=np.array([[Payload()]]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="Python objects"):
            read_data(tmp_path / name)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", ";").replace(".", ","),
        "\ufeffTrees of the park\r\n\r\n" + TABLE.replace("\n", "\r\n\r\n"),
        TABLE.replace(",", ", "),
        TABLE.replace("\n", ",\n"),
    ],
)
def test_read_dataset_accepts_csv_variants(write_file, content):
    dataset = read_data(write_file(content))
    assert dataset.values.tolist() == [[1.5, 20], [2.25, -3], [0.5, 1000]]
    assert (dataset.ids, dataset.labels) == (["a", "b", "c"], ["oak", "elm", "oak"])
    assert dataset.layout.columns == ["width", "height"]


def test_read_dataset_detects_decimal_commas_and_rejects_mixed_marks(write_file):
    assert read_data(write_file("1,5;20;3,25\n2,5;30;-4,5\n")).values.tolist() == [
        [1.5, 20, 3.25],
        [2.5, 30, -4.5],
    ]
    with pytest.raises(InputError, match=r"line 2, column 2: the value '1\.061'"):
        read_data(write_file("1,5;20;3,25\n2,5;1.061;-4,5\n"))


def test_read_dataset_takes_leading_zero_as_evidence_of_decimal_comma(write_file):
    assert read_data(write_file("a;b\n0,125;1,250\n2,500;3\n")).values.tolist() == [
        [0.125, 1.25],
        [2.5, 3],
    ]


def test_read_dataset_skips_totals_row(write_file):
    rows = "".join(f"tree{n},{n},0.5\n" for n in range(1, 7))
    with pytest.warns(NatmalWarning, match="sum of the others"):
        dataset = read_data(write_file(f"name,age,size\n{rows}Total,21,3\n"))
    assert (len(dataset), dataset.ids[-1]) == (6, "tree6")
    assert len(read_data(write_file(f"name,age,size\n{rows}giant,21,4\n"))) == 7


@given(
    arrays(float, st.tuples(st.integers(2, 6), st.integers(2, 5)), elements=st.floats(-1e9, 1e9)),
    st.sampled_from([",", ";", "\t", " "]),
)
def test_read_dataset_round_trips_savetxt(write_file, rows, delimiter):
    np.savetxt(path := write_file(""), rows, delimiter=delimiter)
    assert np.array_equal(read_data(path).values, rows)


@pytest.mark.parametrize("name", ["frame.csv", "frame.xlsx"])
@pytest.mark.parametrize("index", [False, True])
def test_read_dataset_excludes_pandas_index(tmp_path, ring, name, index):
    frame = pd.DataFrame(ring[:20])
    (frame.to_csv if name.endswith("csv") else frame.to_excel)(tmp_path / name, index=index)
    np.testing.assert_allclose(read_data(tmp_path / name).values, ring[:20])


@pytest.mark.parametrize("label_index", [0, 144])
def test_preprocessor_extracts_unnamed_label_column(write_file, blobs, label_index):
    images, labels = blobs[0][:100], np.arange(100) % 3
    np.savetxt(
        path := write_file(""),
        np.insert(images.reshape(100, -1), label_index, labels, 1),
        "%d",
        ",",
    )
    dataset = read_data(path)
    assert np.array_equal(
        Preprocessor.from_dataset(dataset, None, 64).transform(dataset)[..., 0], images
    )
    assert dataset.labels == list(map(str, labels))


@pytest.mark.parametrize(
    ("cell", "problem"), [("", "is missing"), ("NA", "is missing"), ("2O", "'2O' is not a number")]
)
def test_read_dataset_locates_invalid_cell_unless_column_is_ignored(write_file, cell, problem):
    path = write_file(TABLE.replace("20", cell))
    with pytest.raises(InputError, match=f'line 2, column "height": the value {problem}'):
        read_data(path)
    assert read_data(path, ignore_columns="Height").layout.columns == ["width"]


def test_read_dataset_warns_of_excluded_text_columns(write_file):
    path = write_file("x,y,town,tree\n1,2,Ulm,oak\n3,4,Ulm,oak\n5,6,Rome,elm\n")
    with pytest.warns(NatmalWarning, match='"town", "tree"'):
        assert read_data(path).labels is None
    with pytest.warns(NatmalWarning, match='"town"'):
        assert read_data(path, label_column="tree").labels == ["oak", "oak", "elm"]


@pytest.mark.parametrize("content", ["oak\nelm\noak\n", "tree\noak\nelm\noak\n", TABLE])
def test_read_dataset_reads_label_file(write_file, content):
    assert read_data(np.eye(3), write_file(content)).labels == ["oak", "elm", "oak"]
    with pytest.raises(InputError, match="each of 5 samples"):
        read_data(np.eye(5), write_file(content))


@pytest.mark.parametrize("is_archived", [False, True])
def test_read_dataset_labels_images_by_directory(tmp_path, blobs, is_archived):
    names = ["고양이/1.png", "고양이/2.BMP", "dog/1.png"]
    for name, image in zip(names, blobs[0], strict=False):
        (tmp_path / "pets" / name).parent.mkdir(exist_ok=True, parents=True)
        Image.fromarray(image).save(tmp_path / "pets" / name)
    (tmp_path / "pets/README.txt").write_text("Pets")
    (tmp_path / "pets/dog/cut.png").write_bytes((tmp_path / "pets/dog/1.png").read_bytes()[:60])
    path = tmp_path / "pets"
    with pytest.warns(NatmalWarning, match="cut.png"):
        dataset = read_data(shutil.make_archive(path, "zip", path) if is_archived else path)
    assert (dataset.ids, dataset.labels) == ([names[2], *names[:2]], ["dog", "고양이", "고양이"])
    assert np.array_equal(dataset.values[..., 0], blobs[0][[2, 0, 1]])


def test_read_dataset_normalizes_orientation_depth_and_alpha(tmp_path, blobs):
    image = blobs[0][0]
    exif = Image.Exif()
    exif[0x0112] = 6  # to be rotated clockwise
    Image.fromarray(np.rot90(image)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(image.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * image, 255 - image])).save(tmp_path / "clear.png")
    Image.fromarray(image).convert("P").save(tmp_path / "palette.gif")
    assert np.array_equal(read_data(tmp_path).values[..., 0], [image] * 4)


def test_read_dataset_resizes_images_to_median_shape(tmp_path):
    for index, size in enumerate([(400, 200), (400, 200), (30, 90)]):
        Image.new("RGB", size, (200, 10, index)).save(tmp_path / f"{index}.png")
    values = read_data(tmp_path).values
    assert values.shape == (3, 32, 64, 3)
    assert (values[2] == (200, 10, 2)).all()


def test_read_dataset_merges_label_variants_only_in_files(write_file):
    table = "x,y,label\n1,2,oak\n3,4,Oak \n5,6,oak\n7,8,7.0\n9,1,7\n"
    assert read_data(write_file(table)).labels == ["oak", "oak", "oak", "7", "7"]
    assert read_data(np.eye(2), ["a", "A"]).labels == ["a", "A"]


@pytest.fixture
def image_directory(tmp_path):
    """A directory whose files are read in the order 1, 10, 2."""
    (tmp_path / "all").mkdir()
    for name in ("1", "2", "10"):
        Image.new("L", (4, 4)).save(tmp_path / "all" / f"{name}.png")
    return tmp_path / "all"


@pytest.mark.parametrize(
    "table",
    [
        "file,label\n1.png,a\n2.png,b\n10.png,c\n",
        "id,breed\n2,b\n10,c\n1,a\n77,d\n",
        "class,path,split\na,all\\1.png,x\nb,all\\2.png,x\nc,all\\10.png,x\n",
        ",id,label\n0,10,c\n1,2,b\n2,1,a\n",
        "b\t2.png\na\t1.png\nc\t10.png\n",
    ],
)
def test_read_dataset_matches_label_table_by_id(write_file, image_directory, table):
    dataset = read_data(image_directory, write_file(table))
    assert (dataset.ids, dataset.labels) == (["1.png", "10.png", "2.png"], ["a", "c", "b"])


def test_read_dataset_names_sample_missing_from_label_table(write_file, image_directory):
    with pytest.raises(InputError, match=r"one row for 10\.png"):
        read_data(image_directory, write_file("file,label\n1.png,a\n2.png,b\n3.png,c\n"))


@pytest.mark.parametrize("content", ["label\noak\nelm\n", "oak\nelm\noak\nelm\n"])
def test_read_dataset_rejects_off_by_one_label_count(write_file, content):
    with pytest.raises(InputError, match="each of 3 samples"):
        read_data(np.eye(3), write_file(content))


@pytest.mark.parametrize("is_saved", [False, True])
def test_read_dataset_keeps_booleans_and_measurements_with_id_names(write_file, is_saved):
    frame = pd.get_dummies(pd.DataFrame({"NO": [0.5, 1.25, 3], "site": ["a", "b", "a"]}))
    dataset = read_data(write_file(frame.to_csv(index=False)) if is_saved else frame)
    assert dataset.values.tolist() == [[0.5, 1, 0], [1.25, 0, 1], [3, 1, 0]]
