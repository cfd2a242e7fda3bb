"""The layouts in which the field publishes its data."""

import json

import numpy as np
import pytest

from fastnn.encoders.words.vector_files import read_vectors
from fastnn.encoders.words.word_questions import kind_of_questions
from fastnn.encoders.words.word_questions import read_pairs as read_word_pairs
from fastnn.formats.conll import read_tagged
from fastnn.formats.layouts.beir import read_search
from fastnn.formats.tables import Labelled, Pairs, read_labelled, read_pairs

TAGGED = [(["Ada", "Berg", "left", "."], ["B-PER", "I-PER", "O", "O"]), (["In", "Oslo"], ["O", "B-LOC"])]


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_fasttext_lines(write):
    path = write("a.txt", "__label__2 , warm, wise\n\ncold; long\t__label__1\n")
    assert read_labelled(path) == Labelled(["warm, wise", "cold; long"], [2, 1], "single")
    path = write("a.txt", "__label__tea green\n__label__tea __label__cake both\n")
    assert read_labelled(path) == Labelled(["green", "both"], [["tea"], ["tea", "cake"]], "multi")
    with pytest.raises(ValueError, match="line 2: the label is missing"):
        read_labelled(write("a.txt", "__label__tea green\nblack\n"))


def test_a_folder_for_each_class(write, tmp_path):
    for name in ["train/tea/1.txt", "train/cake/old/2", "train/cake/.DS_Store", "train/README", "test/tea/3"]:
        write(name, f"from\r\n{name}\n")
    texts = ["from\ntrain/cake/old/2", "from\ntrain/tea/1.txt"]
    assert read_labelled(tmp_path / "train") == Labelled(texts, ["cake", "tea"], "single")
    with pytest.raises(ValueError, match="holds splits and not classes"):
        read_labelled(tmp_path)


def test_lists_of_positives_and_negatives(write):
    rows = [
        {"query": "q", "pos": ["a", "b"], "neg": ["x"], "pos_scores": [9, 8]},
        {"query": "r", "pos": ["c"]},
    ]
    expected = Pairs([("q", "a"), ("q", "b"), ("r", "c")], None, [("x",), ("x",), ()])
    assert read_pairs(write("a.jsonl", json_lines(*rows))) == expected
    assert read_pairs(write("a.csv", "query,pos,neg\nq,['a' 'b'],['x']\nr,['c'],[]\n")) == expected


def test_beir_ids_are_looked_up(write, tmp_path):
    documents = [
        {"_id": f"d{at}", "title": title, "text": "brews"} for at, title in enumerate(["Tea", "", "Ale"])
    ]
    write("corpus.jsonl", json_lines(*documents))
    write("queries.jsonl", json_lines({"_id": "1", "text": "unjudged"}, {"_id": "2", "text": "hot drink"}))
    test = write("qrels/test.tsv", "query-id\tcorpus-id\tscore\n2\td0\t2\n2\td2\t0\n")
    expected = Pairs([("hot drink", "Tea brews"), ("hot drink", "Ale brews")], [2, 0])
    assert read_pairs(tmp_path) == read_pairs(test) == expected
    assert read_pairs(write("qrels/train.tsv", "1\td1\t1\n")) == Pairs([("unjudged", "brews")], None)
    assert read_search(tmp_path) == (["hot drink"], ["Tea brews", "brews", "Ale brews"], [{0: 2, 2: 0}])
    with pytest.raises(ValueError, match=r"name one, such as .*train\.tsv"):
        read_pairs(tmp_path)
    with pytest.raises(ValueError, match=r"line 1: .*corpus\.jsonl has no id 'd9'"):
        read_pairs(write("qrels/train.tsv", "1\td9\t1\n"))
    with pytest.warns(UserWarning, match="line 101: .*1 such rows are left out"):
        assert len(read_pairs(write("qrels/train.tsv", "1\td1\t1\n" * 100 + "1\td9\t1\n"))) == 1


def test_the_sts_benchmark(write):
    rows = [
        '1\t2.500\t"Go, he said.\tHe left, then.',
        "2\t5.000\tIt snows.\tSnow falls.\tsite\tsite",
        "3\t0\tA\tB",
    ]
    path = write("sts.csv", "".join(f"main-forum\tdeft\t2014\t{row}\n" for row in rows))
    texts = [('"Go, he said.', "He left, then."), ("It snows.", "Snow falls."), ("A", "B")]
    assert read_pairs(path) == read_pairs(path, (5, 6), 4) == Pairs(texts, [2.5, 5, 0])


@pytest.mark.parametrize(
    "text",
    [
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\tSD(SimLex)\ntea\tale\tN\t4.5\t3.1\t0.2\n",
        ",word1,word2,count,score\n0,tea,ale,120,4.5\n",
        "tea\tale\tN\t4.5\tNONE\n",
    ],
)
def test_word_pairs_with_further_columns(write, text):
    assert read_word_pairs(write("a.txt", text)) == [("tea", "ale", 4.5)]
    assert kind_of_questions(write("a.txt", text)) == "pairs"


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_a_vector_without_a_word_costs_no_other(write, header):
    with pytest.warns(UserWarning, match="no word in 2 of its rows"):
        words, matrix = read_vectors(write("a.vec", f"{header}tea 1 2\n 3 4\n  5 6 \n7 8 9\n"))
    assert (words, matrix.tolist()) == (["tea", "7"], [[1, 2], [8, 9]])


@pytest.mark.parametrize(
    "text",
    [
        "Ada PER\nBerg PER\nleft O\n. O\n\nIn O\nOslo LOC\n",
        "Ada PER-B\nBerg PER-I\nleft O\n. O\n\nIn O\nOslo LOC-B\n",
        "B-PER\tAda\nI-PER\tBerg\nO\tleft\nO\t.\n\nO\tIn\nB-LOC\tOslo\n",
        "7 Ada B-PER\n7 Berg I-PER\n7 left O\n7 . O\n8 In O\n8 Oslo B-LOC\n",
        "1 Ada B-PER O\n2 Berg I-PER O\n3 left O O\n4 . O O\n\n1 In O O\n2 Oslo B-LOC O\n",
        "# checked\nAda B-PER\nBerg I-PER\nleft O\n. O\n\nIn O\nOslo B-LOC\n",
        '"Ada"\t"B-PER"\n"Berg"\t"I-PER"\n"left"\t"O"\n"."\t"O"\n\n"In"\t"O"\n"Oslo"\t"B-LOC"\n',
        "s1 Ada B-PER\ns1 Berg I-PER\ns1 left O\ns1 . O\ns2 In O\ns2 Oslo B-LOC\n",
        "doc_id,sent,text,tag\n1,0,Ada,B-PER\n1,0,Berg,I-PER\n1,0,left,O\n1,0,.,O\n2,0,In,O\n2,0,Oslo,B-LOC\n",
        "text,labels\nAda Berg left .,B-PER I-PER O O\nIn Oslo,O B-LOC\n",
        "Ada/B-PER Berg/I-PER left/O ./O\nIn/O Oslo/B-LOC\n",
        "Ada/PER Berg/PER left/O ./O\n\nIn/O Oslo/LOC\n",
        "Ada,B-PER\nBerg,I-PER\nleft,O\n.,O\n,\nIn,O\nOslo,B-LOC\n",
        "Sentence #;Word;POS;Tag\n"
        "S1;Ada;N;B-PER\n;Berg;N;I-PER\n;left;V;O\n;.;.;O\nS2;In;P;O\n;Oslo;N;B-LOC\n",
        "tokens,tags\n['Ada' 'Berg' 'left' '.'],['B-PER' 'I-PER' 'O' 'O']\n['In' 'Oslo'],['O' 'B-LOC']\n",
        'text,entities\nAda Berg left.,"[(0, 8, \'PER\')]"\nIn Oslo,"[[3, 7, ""LOC""]]"\n',
        json_lines(
            {"text": "Ada Berg left.", "label": [[0, 9, "PER"]]},
            {"text": "In Oslo", "label": [[3, 7, "LOC"]]},
        ),
        json_lines(
            {
                "text": "Ada Berg left.",
                "entities": [{"label": "PER", "start": 0, "end": 8, "text": "Ada Berg"}],
            },
            {"text": "In Oslo", "entities": [{"label": "LOC", "start_offset": 3, "end_offset": 7}]},
        ),
    ],
)
def test_layouts_of_tagged_sentences(write, text):
    assert read_tagged(write("a.txt", text)) == TAGGED


def test_chinese_spans_and_lines(write):
    row = {"text": "韩梅在5G馆", "label": {"name": {"韩梅": [[0, 1]]}, "place": {"5G馆": [[3, 5]]}}}
    tags = ["B-name", "I-name", "O", "B-place", "I-place"]
    assert read_tagged(write("a.json", json_lines(row))) == [(["韩", "梅", "在", "5G", "馆"], tags)]
    assert read_tagged(write("a.txt", "他们去/o 云南/ns 大理/ns\n"))[0].tags == ["O", "B-ns", "B-ns"]
    daily = "20010203-04-005-006/m  [海边/s  书店/n]nt  开门/v  1/2/m\n"
    assert read_tagged(write("a.txt", daily)) == [(["海边", "书店", "开门", "1/2"], ["s", "n", "v", "m"])]


def test_spans_from_python_may_start_with_a_text_that_has_none():
    rows = [("Hi", {"entities": []}), ("Oslofjord", {"entities": [(0, 4, "LOC")]})]
    with pytest.warns(UserWarning, match="item 1: the entity 'Oslo' starts or ends inside a word"):
        assert read_tagged(rows) == [(["Hi"], ["O"]), (["Oslo", "fjord"], ["B-LOC", "O"])]


@pytest.mark.parametrize(
    ("opening", "offsets"),
    [
        ("😀 ", [(3, 6), (15, 19)]),  # UTF-16
        ("é ", [(3, 6), (15, 19)]),  # UTF-8
        ("-\r\n", [(2, 5), (14, 18)]),  # CRLF as one
        ("-\n", [(3, 6), (15, 19)]),  # LF as two
        ("- ", [(2, 4), (14, 17)]),  # the end is inside
        ("- ", [(3, 5), (15, 18)]),  # that, from 1
        ("- ", [(3, 6), (15, 19)]),  # from 1
    ],
)
def test_offsets_as_other_tools_count_them(opening, offsets):
    spans = [[*place, label] for place, label in zip(offsets, ["PER", "LOC"], strict=True)]
    [(words, tags)] = read_tagged([{"text": f"{opening}Ada went to Oslo today", "label": spans}])
    assert words[1:] == ["Ada", "went", "to", "Oslo", "today"]
    assert tags[1:] == ["B-PER", "O", "O", "B-LOC", "O"]


def test_entities_are_found_in_the_column_that_later_rows_fill():
    rows = [
        {"text": "Hi", "entities": [], "label": []},
        {"text": "Ada", "entities": [], "label": [[0, 3, "P"]]},
    ]
    assert read_tagged(rows)[1].tags == ["B-P"]
    with pytest.raises(ValueError, match=r"entities in both .*tag_column="):
        read_tagged([*rows, {"text": "Bo", "entities": [[0, 2, "P"]], "label": []}])
    with pytest.raises(ValueError, match="keep only the accepted rows"):
        read_tagged([{"text": "Bo", "spans": [[0, 2, "P"]], "answer": "reject"}])


@pytest.mark.parametrize(
    "text",
    [
        "Ada_B-PER Berg_I-PER left_O ._O\nIn_O Oslo_B-LOC\n",
        "Ada|B-PER Berg|I-PER left|O .|O\nIn|O Oslo|B-LOC\n",
        "line,word,tag\n1,Ada,B-PER\n1,Berg,I-PER\n1,left,O\n1,.,O\n2,In,O\n2,Oslo,B-LOC\n",
        json_lines(*({"text": " ".join(words), "labels": tags} for words, tags in TAGGED)),
    ],
)
def test_other_ways_to_join_words_and_tags(write, text):
    assert read_tagged(write("a.txt", text)) == TAGGED


def test_a_text_with_a_tag_for_each_character():
    assert read_tagged([{"text": "去大理", "tags": ["O", "B-LOC", "I-LOC"]}])[0].words == ["去", "大", "理"]


def test_a_list_that_numpy_abridged_is_refused(write):
    words, tags = (str(np.array([cell] * 2000)) for cell in ("tea", "O"))
    with pytest.raises(ValueError, match=r"line 2: .* has lost its middle"):
        read_tagged(write("a.csv", f'tokens,tags\n"{words}","{tags}"\n'))


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([[0, 8, "PER"], [4, 8, "LOC"]], "overlaps"),
        ([[9, 99, "PER"]], "goes beyond"),
        ([[0, 1, "PER"], [6, 8, "PER"]], "inside a word, as most do"),
        ([{"start": 2, "end": 5, "label": "PER", "text": "Ada"}], "not 'Ada'"),
        ([{"start": 0, "label": "PER"}], "needs a start, an end and a label"),
    ],
)
def test_faulty_spans(entities, message):
    with pytest.raises(ValueError, match=message):
        read_tagged([{"text": "Ada Berg left", "entities": entities}])


def test_a_comment_as_wide_as_conllu_is_no_word(write):
    text = "# id 7\n# one two three four five six seven eight nine\n1\tTea\ttea\tNOUN" + "\t_" * 6 + "\n"
    assert read_tagged(write("a.conllu", text)) == [(["Tea"], ["NOUN"])]


def test_two_columns_of_entities_need_a_choice(write):
    path = write("a.tsv", "1\tOslo\tB-ORG\tB-LOC\n2\tZoo\tI-ORG\tO\n")
    with pytest.raises(ValueError, match="columns 2, 3; choose one, as with tag_column=2"):
        read_tagged(path)
    assert read_tagged(path, 2) == [(["Oslo", "Zoo"], ["B-ORG", "I-ORG"])]
    with pytest.raises(ValueError, match=r'both "tags" and "labels".*tag_column='):
        read_tagged([{"words": ["a"], "tags": ["X"], "labels": ["Y"]}])


def test_parts_of_speech_may_come_first(write):
    assert read_tagged(write("a.txt", "DET the\nNOUN tea\nVERB cools\n"))[0].words == ["the", "tea", "cools"]


def test_a_rare_o_is_a_part_of_speech():
    sentence = (["I", "like", "hot", "green", "tea", "lots"], ["O", "VB", "ADJ", "ADJ", "NN", "RB"])
    assert read_tagged([sentence]) == [sentence]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("101 2054 2003 102", "numbers"),
        ("大0 理1 很0 美0", "place in a word"),
        ("en:We en:like en:hot en:tea", "language"),
        ("un ##real ##ly te ##a ##pot", "pieces"),
    ],
)
def test_words_that_no_text_gives_are_refused(words, cause):
    with pytest.raises(ValueError, match=f"running text never gives.*{cause}"):
        read_tagged([(words.split(), ["X"] * len(words.split()))])


@pytest.mark.parametrize(
    "cells",
    [
        ("[np.str_('big cat'), np.str_('dog')]", "[np.str_('dog')]"),
        ("array(['big cat', 'dog'], dtype='<U7')", "array(['dog'], dtype=object)"),
        ("('big cat', 'dog')", "('dog',)"),
        ("{'big cat', 'dog'}", "{'dog'}"),
    ],
)
def test_other_printed_lists(write, cells):
    path = write("a.csv", 'text,label\na,"{}"\nb,"{}"\n'.format(*cells))
    assert read_labelled(path).labels == [["big cat", "dog"], ["dog"]]


def test_lists_of_numpy_scalars(write):
    assert read_labelled(write("a.csv", "text,label\na,[np.int64(3)]\nb,[]\n")).labels == [[3], []]
    path = write("a.csv", "tokens,tags\n[np.str_('(')],[np.str_('O')]\n")
    assert read_tagged(path) == [(["("], ["O"])]


@pytest.mark.parametrize(("heading", "cells"), [("id", "123412"), ("review", ["r1"] * 4 + ["r2"] * 2)])
def test_a_first_column_of_any_name_ends_sentences(write, heading, cells):
    pairs = [pair for sentence in TAGGED for pair in zip(*sentence, strict=True)]
    rows = "".join(f"{cell},{word},{tag}\n" for cell, (word, tag) in zip(cells, pairs, strict=True))
    assert read_tagged(write("a.csv", f"{heading},word,tag\n{rows}")) == TAGGED


def test_tags_are_not_taken_from_any_last_column(write):
    path = write("a.csv", "word,kind,lemma\nAda,PER,ada\nsat,O,sit\ndown,O,down\n")
    assert read_tagged(path)[0].tags == ["B-PER", "O", "O"]
    with pytest.raises(ValueError, match=r'"kind", "lemma"; choose one with tag_column='):
        read_tagged(write("a.csv", "word,kind,lemma\nAda,name,ada\nsat,verb,sit\n"))


def test_a_space_may_be_tagged(write):
    assert read_tagged(write("a.txt", "韩 B-PER\n  O\n去 O\n"))[0].words == ["韩", " ", "去"]


def test_spans_may_have_a_prefix_already():
    row = {"text": "Ada Berg", "label": [[0, 3, "B-PER"], [4, 8, "I-PER"]]}
    assert read_tagged([row])[0].tags == ["B-PER", "I-PER"]
