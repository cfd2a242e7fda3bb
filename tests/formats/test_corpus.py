import pytest

import fastnn
from fastnn.text.sentences import read_documents
from tests.formats.samples import CONTAINERS, contained

TEXTS = ["The kettle, it sings", "我们喝茶"]


def words_of(corpus):
    return set(fastnn.Word2Vec.train(corpus, min_count=1, epochs=1, vector_size=4).vectors.words)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("column", ["Text", "body"])
def test_a_table_gives_its_texts_alone(tmp_path, container, column):
    texts = TEXTS if column == "Text" else ["one two three", "four five six"]
    corpus = contained(tmp_path, container, {"id": [1, 2], column: texts, "lang": ["en", "zh"]})
    assert list(read_documents(corpus)) == [[text] for text in texts]
    assert words_of(corpus) == words_of(texts)


def test_a_table_without_rows_is_an_empty_corpus(write):
    assert list(read_documents(write("a.csv", "id,text\n"))) == []


def test_json_lines_need_no_suffix(write):
    assert list(read_documents(write("wiki_00", '{"id": "1", "text": "Hot tea"}\n'))) == [["Hot tea"]]


def test_a_table_without_a_clear_text_column_is_refused(write):
    with pytest.raises(ValueError, match='no column "text"; its columns are "title", "lead"'):
        list(read_documents(write("a.csv", "title,lead\none two three,four five six\n")))


def test_lists_of_paths_and_linked_folders(write, tmp_path):
    paths = [write("own/a.txt", "hot tea"), write("other/b.txt", "cold ale")]
    (tmp_path / "own" / "link").symlink_to(tmp_path / "other")
    (tmp_path / "other" / "back").symlink_to(tmp_path / "own")
    for corpus in (
        lambda: paths,
        lambda: list(map(str, paths)),
        lambda: iter(paths),
        lambda: tmp_path / "own",
    ):
        assert list(read_documents(corpus())) == [["hot tea"], ["cold ale"]]
        assert words_of(corpus()) == {"hot", "tea", "cold", "ale"}
    with pytest.raises(FileNotFoundError, match=r"gone\.txt"):
        list(read_documents([str(paths[0]), "gone.txt"]))
    assert list(read_documents(["notes.txt", "is a file"])) == [["notes.txt"], ["is a file"]]


def test_a_folder_of_tables(write, tmp_path):
    write("part-0.jsonl", '{"text": "hot tea"}\n')
    assert list(read_documents(tmp_path)) == [["hot tea"]]
    write("README.txt", "A corpus")
    with pytest.raises(ValueError, match="list of the files"):
        list(read_documents(tmp_path))
