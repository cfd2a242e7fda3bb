"""Every command: its arguments, its help and the function that runs it."""

from typing import NamedTuple

from fastnn.cli import options as o
from fastnn.cli.options import Options

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Command(NamedTuple):
    name: str
    handler: str  # "module.function" in this package, imported only to run it
    summary: str
    example: str  # what follows the name
    arguments: Options
    groups: dict[str, Options]  # by their headings in the help

    @property
    def options(self) -> Options:
        return {name: option for group in self.groups.values() for name, option in group.items()}


_MODEL = {"model": o.text("MODEL", "a hub name, or the path of a saved model")}
_FILE = {"file": o.text("FILE", "one text a line (default: standard input)", nargs="?")}
_TEXTS = {"file": o.text("FILE", "one text a line, or a table (default: standard input)", nargs="?")}
_CORPUS = {"data": o.text("CORPUS", "a text file, a folder of .txt files, or a table with a text column")}
_VECTORS = {"vectors": o.text("VECTORS", "a file of word vectors, or a saved folder or its hub name")}
_VECTOR_FILE = {"limit": o.count("read only this many rows of the file")} | o.ENCODING | o.REVISION
_TABLE = "a table (CSV, TSV, JSON Lines, Parquet or xlsx) of"


def _on_lines(
    name: str, handler: str, summary: str, example: str, own: Options, tables: bool = False, **asked: o.Option
) -> Command:
    groups = {"options": own, "input": o.ENCODING | (o.TEXT_COLUMN if tables else {}), "model": o.READING}
    return Command(name, handler, summary, example, _MODEL | asked | (_TEXTS if tables else _FILE), groups)


def _training(
    kind: str,
    summary: str,
    example: str,
    data: Options,
    model: Options,
    loop: Options = o.LOOP,
    output: str = "the folder to save to",
) -> Command:
    files = {"output": o.text("OUT", output, required=True)} | o.ENCODING
    groups = {"options": files, "model": model, "training": loop}
    return Command(f"train {kind}", "training.train", summary, example, data, groups)


def _task(kind: str, summary: str, example: str, data: str, own: Options) -> Command:
    return _training(kind, summary, f"{example} -o {kind}", {"data": o.text("DATA", data)}, own | o.READING)


def _plot(kind: str, summary: str, example: str, arguments: Options, **groups: Options) -> Command:
    picture = {"output": o.text("OUT", "a .png, .svg or .pdf file", required=True)}
    groups = groups | {"options": picture | groups.get("options", {})}
    return Command(f"plot {kind}", f"plots.{kind}", summary, f"{example} -o {kind}.png", arguments, groups)


# The first words of two-word commands: what they do, and what the second word names.
MENUS = {"train": ("Train a model and save it", "model"), "plot": ("Draw a picture and save it", "picture")}
COMMANDS = [
    Command("demo", "demo.demo", "Train word vectors on Python's docstrings, then search them", "", {}, {}),
    Command(
        "info",
        "reports.info",
        "Show what a model is, or the version, instruction set and threads",
        MINILM,
        {"model": o.text("MODEL", "a hub name, or the path of a saved model", nargs="?")},
        {"model": o.REVISION},
    ),
    Command(
        "inspect",
        "inspection.inspect",
        "Show how a data file is read: its layout, columns, labels and first examples",
        "reviews.csv --task classifier",
        {"data": o.text("DATA", "a file or a folder, as for training")},
        {"options": o.TASK | o.DATA | o.CLASSIFIER},
    ),
    _training(
        "word2vec",
        "Learn word vectors from plain text",
        "corpus.txt -o vectors.bin --vector-size 200",
        _CORPUS,
        o.WORD2VEC | o.VOCABULARY | o.BASE | o.REVISION,
        o.SCHEDULE,
        "a .bin, .txt or .vec file for the vectors; any other name is a folder for the whole model",
    ),
    _training(
        "elmo",
        "Pre-train ELMo on plain text",
        "corpus.txt -o elmo --validation held-out.txt",
        _CORPUS,
        o.ELMO | o.VOCABULARY,
    ),
    _training(
        "bert",
        "Pre-train BERT on plain text, with blank lines between documents",
        "documents.txt -o bert --layers 4 --checkpoints bert-steps",
        _CORPUS,
        o.BERT | o.READING,
    ),
    _task(
        "classifier",
        "Learn to label texts, or pairs of texts",
        f"reviews.csv --base {MINILM}",
        f"{_TABLE} texts and labels",
        o.BASE | o.COLUMNS | o.CLASSIFIER | o.CLASS_WEIGHT,
    ),
    _task(
        "tagger",
        "Learn to tag words or find entities",
        "train.conll --base google-bert/bert-base-cased",
        "tagged words, as in CoNLL, or texts with the offsets of their entities",
        o.BASE | o.TAG_COLUMN | o.TAGGER | o.CLASS_WEIGHT,
    ),
    _task(
        "answerer",
        "Learn to find the answer to a question in a text",
        "squad.json --base distilbert/distilbert-base-uncased",
        "a SQuAD JSON file",
        o.BERT_BASE,
    ),
    _task(
        "embedder",
        "Learn to give similar texts similar vectors",
        f"pairs.csv --base {MINILM}",
        f"{_TABLE} pairs of texts, with or without scores",
        o.BERT_BASE | o.COLUMNS | o.PROMPTS,
    ),
    _task(
        "reranker",
        "Learn to score a text against a query",
        "judged.csv --base cross-encoder/ms-marco-MiniLM-L6-v2",
        f"{_TABLE} queries, texts and scores",
        o.BERT_BASE | o.COLUMNS,
    ),
    Command(
        "evaluate",
        "evaluation.evaluate",
        "Score a model on held-out data",
        "classifier test.csv",
        _MODEL
        | {"data": o.text("DATA", "as for training; for word vectors, analogies or scored word pairs")},
        {
            "options": {
                "mistakes": o.mode("list what a classifier or a tagger gets wrong, the surest first")
            },
            "input": o.DATA,
            "model": o.READING | o.PROMPTS,
        },
    ),
    Command(
        "similar",
        "reports.similar",
        "List the words nearest to a word, or to a sum of words",
        "vectors.bin king woman --negative man",
        _VECTORS | {"positive": o.text("WORD", "their vectors are added", nargs="+")},
        {
            "options": {
                "negative": o.text("WORD", "subtract this word; may be repeated", action="append"),
                "topn": o.count("words to list (default: 10)"),
                "restrict_vocab": o.count("search only this many of the most frequent words"),
            }
            | _VECTOR_FILE
        },
    ),
    _on_lines(
        "embed",
        "vectors.embed",
        "Turn each line or row into a vector",
        f"{MINILM} texts.txt -o vectors.npy",
        {
            "output": o.text("OUT", "a .npy file, or a table such as .parquet (default: print the vectors)"),
            "normalize": o.switch("scale each vector to length 1 (default: as the model says)"),
            "prompt": o.text(
                "TEXT", 'goes before each text, such as "passage: " (default: the model\'s own)'
            ),
        },
        tables=True,
    ),
    _on_lines(
        "classify",
        "predictions.classify",
        "Label each line or row",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english reviews.txt",
        {
            "threshold": o.number("with several labels to a text, the lowest score to list (default: 0.5)"),
            "pairs": o.switch("a line is two texts with a tab between them (default: if trained on pairs)"),
        }
        | o.TABLE_OUT,
        tables=True,
    ),
    _on_lines(
        "tag",
        "predictions.tag",
        "Find the entities in each line or row",
        "dslim/bert-base-NER news.txt",
        o.TABLE_OUT,
        tables=True,
    ),
    _on_lines(
        "fill-mask",
        "predictions.fill_mask",
        "Guess the word for each [MASK] in each line",
        "google-bert/bert-base-uncased gaps.txt --top-k 3",
        {"top_k": o.count("guesses for each mask (default: 5)")},
    ),
    _on_lines(
        "answer",
        "predictions.answer",
        "Find the answer to a question in each line",
        'distilbert/distilbert-base-cased-distilled-squad "Who signed it?" letter.txt --whole',
        {
            "top_k": o.count("list this many answers for each text"),
            "no_answer": o.mode('the model has learnt "no answer", as on SQuAD 2, so it may give none'),
            "whole": o.mode("read all of the input as one text"),
        },
        question=o.text("QUESTION", "what to ask", type=o.filled),
    ),
    _on_lines(
        "search",
        "vectors.search",
        "List the lines nearest in meaning to a query",
        f'{MINILM} "late delivery" tickets.txt --top-k 5',
        {
            "top_k": o.count("lines to list (default: 10)"),
            "metric": o.choice(
                "cosine dot euclidean manhattan", "how vectors are compared (default: as the model says)"
            ),
            "vectors": o.text("FILE", "the .npy file that `fastnn embed` made of these lines"),
            "rerank": o.text("MODEL", "a reranker, which puts the best candidates in their final order"),
            "candidates": o.count("lines that the reranker reads (default: 100)"),
        }
        | o.PROMPTS,
        tables=True,
        query=o.text("QUERY", "what to look for", type=o.filled),
    ),
    _plot(
        "history",
        "Draw the losses and metrics of a model's training",
        "classifier",
        _MODEL,
        options=o.REVISION,
    ),
    _plot(
        "words",
        "Draw a map of word vectors",
        "vectors.bin king queen man woman",
        _VECTORS | {"words": o.text("WORD", "the words to show (default: 60 frequent ones)", nargs="*")},
        options=_VECTOR_FILE,
    ),
    _plot(
        "attention",
        "Draw where each token of a text looks",
        f'{MINILM} "The cat sat because it was tired" --layer 2',
        _MODEL | {"text": o.text("TEXT", "of up to 128 tokens, or 40 for a grid of maps", type=o.filled)},
        options={
            "layer": o.part("which layer (default: the last)"),
            "head": o.part("which head (default: all, if a grid is readable)"),
        },
        model=o.READING,
    ),
    _plot(
        "confusion",
        "Draw which labels a classifier or a tagger takes for which",
        "classifier test.csv",
        _MODEL | {"data": o.text("DATA", "held-out data, as for evaluate")},
        input=o.DATA,
        model=o.READING,
    ),
]
