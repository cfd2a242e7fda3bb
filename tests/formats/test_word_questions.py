import pytest

from fastnn.encoders.words.word_questions import kind_of_questions, read_analogies, read_pairs
from tests.support import data_path


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "questions.txt").write_bytes(text.encode())
        return tmp_path / "questions.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\ncat\tdog\t7.5\nsun\tmoon\t3\n",
        "\ufeffWord 1,Word 2,Human (mean)\r\ncat,dog,7.5\r\n,,\r\nsun,moon,3\r\n",
        'My pairs\n\nfirst;second;score\n"cat";"dog";"7,5"\nsun;moon;3;',
        "cat\tdog\t７．５\ta note\nsun\tmoon\t3\n",
        "cat\u3000dog\u30007.5\nsun\u00a0moon\u00a03\n",
        "cat dog 7.5 7 8\nsun  moon  3 3 3\n",
    ],
)
def test_pairs_as_people_save_them(saved, text):
    assert read_pairs(saved(text)) == [("cat", "dog", 7.5), ("sun", "moon", 3)]
    assert kind_of_questions(saved(text)) == "pairs"


@pytest.mark.parametrize(
    "text",
    [
        ": kin\na b c d\n",
        "Our analogy test set\n: kin\na b c d\n",
        "\ufeffA title\r\n\r\n: kin\r\na\tb\tc\td\r\n",
    ],
)
def test_analogies_as_people_save_them(saved, text):
    assert read_analogies(saved(text)) == [("kin", tuple("abcd"))]
    assert kind_of_questions(saved(text)) == "analogies"


@pytest.mark.parametrize("separator", "\t,; ")
@pytest.mark.parametrize("score", ["high", "7.5x", "7..5", "?", "n/a", ""])
def test_a_bad_first_pair_is_no_header(saved, separator, score):
    with pytest.raises(ValueError, match=r"line 1: .*cat.*put # in front"):
        read_pairs(saved(f"cat dog {score}\nsun moon 3\n".replace(" ", separator)))


@pytest.mark.parametrize("header", ["word1 word2 SL999", "a b Similarity", "词语一 词语二 得分", "Pairs"])
@pytest.mark.parametrize("separator", "\t, ")
def test_headers_are_known_by_their_names(saved, header, separator):
    assert read_pairs(saved(f"{header}\nsun moon 3\n".replace(" ", separator))) == [("sun", "moon", 3)]


def test_analogies_need_no_sections(saved):
    assert kind_of_questions(saved("man king woman queen\nbig bigger small smaller\n")) == "analogies"
    for text in ["The cat sat down.\nA dog ran off.\n", "the cat sat down\nthe dog ran\n", ""]:
        assert kind_of_questions(saved(text)) is None


def test_bad_rows_are_named(saved):
    with pytest.raises(ValueError, match=r"line 2.*high"):
        read_pairs(saved("cat\tdog\t7.5\nsun\tmoon\thigh\n"))
    for first_rows in ("a,b,score\ncat,dog,\n", "# comment\ncat,dog,n/a\n"):
        with pytest.raises(ValueError, match=r"line 2.*cat"):
            read_pairs(saved(first_rows + "sun,moon,3\n"))
    with pytest.raises(ValueError, match=r"line 3.*four words"):
        read_analogies(saved(": kin\na b c d\na b c\n: more\na b c d\n"))
    with pytest.raises(ValueError, match="item 0"):
        read_pairs([("cat", "dog")])
    for read in (read_pairs, read_analogies):
        with pytest.raises(ValueError, match="holds no"):
            read(saved("\n"))


@pytest.mark.parametrize(
    ("name", "read", "count"),
    [
        ("en/questions-words.txt", read_analogies, 19_544),
        ("en/wordsim353.tsv", read_pairs, 353),
        ("en/simlex999.txt", read_pairs, 999),
        ("zh/cos960.tsv", read_pairs, 960),
        ("zh/analogy-cwe.txt", read_analogies, 953),
        ("zh/ca8-morphological.txt", read_analogies, 10_177),
        ("zh/ca8-semantic.txt", read_analogies, 7_636),
    ],
)
def test_published_sets(name, read, count):
    path = data_path(f"word-eval-{name}")
    assert len(read(path)) == count
    assert read.__name__ == f"read_{kind_of_questions(path)}"
