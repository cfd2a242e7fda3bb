import gzip
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastnn.encoders.words import vector_files
from fastnn.encoders.words.vector_files import read_vectors, write_vectors
from tests.support import data_path

WORDS = ["the", "1999", "字"]
MATRIX = np.array([[0.5, -1, 2], [3, 0.25, 1e-3], [7, 8, 9]], np.float32)
ROWS = "the 0.5 -1 2\n1999 3 .25 1e-3\n字 7 8 9\n"


def read(tmp_path, data, name="vectors", **options):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_vectors(tmp_path / name, **options)


def binary(words, matrix, end=b"\n"):
    rows = (word + b" " + row.tobytes() + end for word, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(rows)


def assert_holds(result, words, matrix):
    assert result[0] == words
    assert_array_equal(result[1], matrix, strict=True)


@pytest.mark.parametrize("header", ["", "3 3\n"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "  "),
    ],
)
def test_text_as_people_save_it(tmp_path, header, change):
    assert_holds(read(tmp_path, change(header + ROWS)), WORDS, MATRIX)
    assert_holds(read(tmp_path, change(header + ROWS), limit=2), WORDS[:2], MATRIX[:2])
    assert_holds(read(tmp_path, change(header + ROWS), limit=10**12), WORDS, MATRIX)


@pytest.mark.parametrize("name", ["v.bin", "v.txt", "v.vec", "v.bin.gz", "v.txt.bz2", "v.vec.xz"])
def test_round_trip_in_many_blocks(tmp_path, monkeypatch, name):
    monkeypatch.setattr(vector_files, "_BLOCK_BYTES", 200)
    words = [".\u00a0.\u00a0.", "\u00a0", "a\u2009b", "\u3000", "\x85", "\u2028", *map(str, range(94))]
    matrix = np.random.default_rng(0).standard_normal((100, 7), np.float32)
    write_vectors(tmp_path / name, words, matrix)
    assert_holds(read_vectors(tmp_path / name), words, matrix)
    if name == "v.txt":
        assert_holds(read(tmp_path, (tmp_path / name).read_bytes().partition(b"\n")[2]), words, matrix)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_text_in_another_encoding(tmp_path, encoding):
    assert_holds(read(tmp_path, ("3 3\r\n" + ROWS).encode(encoding), encoding=encoding), WORDS, MATRIX)


def test_binary_in_another_encoding(tmp_path):
    data = binary([word.encode("gbk") for word in WORDS], MATRIX)
    assert_holds(read(tmp_path, data, encoding="gbk"), WORDS, MATRIX)


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_binary_with_spaces_and_line_feeds_among_its_numbers(tmp_path, end):
    matrix = np.frombuffer(b"\n \n?  \n> \n\n\n    " * 3, np.float32).reshape(3, 4)
    for name in ("v.bin", "v"):
        assert_holds(read(tmp_path, binary(map(str.encode, WORDS), matrix, end), name), WORDS, matrix)


def test_a_cut_character_costs_one_warning(tmp_path):
    with pytest.warns(UserWarning, match="not UTF-8") as caught:
        result = read(tmp_path, binary([b"\xe4\xb8", "字".encode(), b"\xe4\xb9"], MATRIX))
    assert len(caught) == 1
    assert_holds(result, ["\\xe4\\xb8", "字", "\\xe4\\xb9"], MATRIX)


def test_the_first_of_repeated_words_stays(tmp_path):
    with pytest.warns(UserWarning, match="'the'"):
        assert_holds(read(tmp_path, ROWS + "the 1 1 1\n"), WORDS, MATRIX)


def test_words_with_spaces_are_read_but_not_written(tmp_path):
    assert read(tmp_path, ROWS + ". . . 1 2 3\nroute 66 1 2 3\n")[0][3:] == [". . .", "route 66"]
    for word in ("new york", " ", "", "a\nb"):
        with pytest.raises(ValueError, match="cannot hold the word") as error:
            write_vectors(tmp_path / "out.txt", ["a", word, "b"], MATRIX)
        assert repr(word) in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == ["vectors"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no word vectors"),
        ("just some text\n", "no word vectors"),
        ("4 3\n" + ROWS, "ends after 3 of the 4"),
        ("2 3\n" + ROWS, "more than the 2"),
        ("3 2\n" + ROWS, "line 2"),
        ("3 4\n" + ROWS, "line 2"),
        (("3 3\n" + ROWS.replace("字", "文字").replace("the", "今天")).encode("gbk"), "line 2: .*encoding="),
        ("a " + "1" * 10**5 + "x\n", "no word vectors"),
        ("3 3\n" + ROWS.replace(".", ","), "line 2"),
        (ROWS + "\nshort 1 2\n", "line 5.*short"),
        (ROWS + "long 0.1 0.2 0.3 0.4\n", "line 4.*long"),
        (ROWS + "long 1e-05 0.2 0.3 0.4\n", "line 4.*long"),
        (ROWS + "bad 1 nan 2\n", "line 4.*finite"),
        ("999999999999 999999\n" + ROWS, "limit="),
        (binary([b"a", b"b", b"c"], MATRIX)[:-5], "ends after 2 of the 3"),
        (binary([b"a", b"b", b"c"], np.where(MATRIX == 3, np.float32("nan"), MATRIX)), "'b' is not finite"),
        (pickle.dumps(WORDS), "pickle"),
        (gzip.compress(ROWS.encode(), mtime=0), r"add \.gz"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_files_name_the_cause(tmp_path, data, message):
    with pytest.raises(ValueError, match=f"vectors.*{message}"):
        read(tmp_path, data)


def test_a_few_stray_words_warn_once_but_many_mean_another_encoding(tmp_path):
    def rows(count):
        return "".join(f"{'clichés' if n < count else 'word'}{n} 1 2\n" for n in range(500)).encode("cp1252")

    with pytest.warns(UserWarning, match="not UTF-8.*line 1") as caught:
        words, _ = read(tmp_path, rows(5))
    assert (len(caught), len(words), words[4:6]) == (1, 500, ["clich\\xe9s4", "word5"])
    with pytest.raises(ValueError, match=r"line 1: .*encoding=.*as a model or a base"):
        read(tmp_path, rows(6))


PUBLISHED = {
    "gensim/word2vec_pre_kv_c": (1750, 10),
    "gensim/EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt": (20, 300),
    "gensim/high_precision.kv.txt": (2, 2),
    "gensim/high_precision.kv.bin": (2, 2),
    "gensim/euclidean_vectors.bin": (2747, 10),
    "gensim/poincare_vectors.bin": (1182, 10),
    "gensim/test_glove.txt": (76, 50),
    "gensim/lee_fasttext.vec": (1762, 10),
    "gensim/crime-and-punishment.vec": (291, 5),
    "gensim/toy-model.vec": (22, 5),
    "gensim/pang_lee_polarity_fasttext.vec": (1694, 100),
    "finalfusion/similarity.txt": (41, 100),
    "finalfusion/similarity.bin": (41, 100),
    "finalfusion/similarity.nodims": (41, 100),
    "finalfusion/analogy.bin": (43, 100),
    **{f"finalfusion/utf8-incomplete.{suffix}": (3, 3) for suffix in ("bin", "dims", "txt")},
}


@pytest.mark.filterwarnings("ignore:.*not UTF-8")
@pytest.mark.parametrize(("name", "shape"), PUBLISHED.items())
def test_published_files(name, shape):
    words, matrix = read_vectors(data_path(f"vectors/{name}"))
    assert (len(words), matrix.shape[1]) == matrix.shape == shape


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore:.*not UTF-8")
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_read_as_in_gensim(name):
    path = data_path(f"vectors/{name}")
    theirs = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(
        path,
        binary=name.endswith(".bin"),
        no_header=name.endswith(("glove.txt", "nodims", "incomplete.txt")),
        unicode_errors="backslashreplace",
    )
    assert_holds(read_vectors(path), theirs.index_to_key, theirs.vectors)


@pytest.mark.peer
@pytest.mark.parametrize("name", ["v.bin", "v.txt", "v.vec.gz"])
def test_gensim_opens_what_we_write(tmp_path, name):
    vectors = pytest.importorskip("gensim.models").KeyedVectors
    write_vectors(tmp_path / name, WORDS, MATRIX)
    theirs = vectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    assert_holds((theirs.index_to_key, theirs.vectors), WORDS, MATRIX)


@pytest.mark.parametrize(
    "name",
    [
        *(f"gensim/{stem}.bin" for stem in ("lee_fasttext_new", "crime-and-punishment", "toy-model")),
        *(f"gensim/{stem}_fasttext.bin" for stem in ("non_ascii", "cp852")),
        "finalfusion/fasttext.bin",
        "finalfusion/similarity.fifu",
    ],
)
def test_model_files_are_refused_by_name(name):
    with pytest.raises(
        ValueError, match="a finalfusion file" if name.endswith("fifu") else "a fastText model"
    ):
        read_vectors(data_path(f"vectors/{name}"))


def test_a_file_that_would_not_load_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="'b' is not finite"):
        write_vectors(tmp_path / "out.txt", list("abc"), np.where(MATRIX == 3, np.float32("nan"), MATRIX))
    assert not list(tmp_path.iterdir())
