"""What columns are called. Every name here is a `column_key`, and earlier texts win over later ones."""

import re
from functools import lru_cache

TEXTS = ("text", "sentence", "content", "document", "utterance", "message", "tweet", "文本", "句子", "内容")
QUERIES = ("query", "question", "anchor")
PAIRS = (
    *((stem + "1", stem + "2") for stem in ("sentence", "text", "question", "sent", "s", "句子")),
    *((stem + "a", stem + "b") for stem in ("sentence", "text", "")),
    *(("query", second) for second in ("text", "passage", "document", "positive", "answer", "response")),
    *(("question", second) for second in ("sentence", "passage", "text", "answer", "positive")),
    ("text", "textpair"),
    ("text", "text2"),
    ("sent0", "sent1"),
    ("premise", "hypothesis"),
    ("anchor", "positive"),
)
NEGATIVE = re.compile(
    r"((hard)?neg(ative)?(text|sentence|passage|doc|document|answer|response|example)?s?|负例|负样本)\d*"
)

LABELS = ("label", "labels", "标签")
CLASSES = ("class", "category", "intent", "sentiment", "类别")
SCORES = ("score", "similarity", "relevance", "分数")
SUBJECTS = ("target", "topic", *SCORES)  # a label, or only something that is known about the text

WORDS = ("words", "tokens", "word", "token", "form", "char", "词", "字")
WHOLE_TEXTS = ("text", "sentence", "texta")  # which hold the words where no column above does
TAGS = ("tags", "nertags", "labels", "tag", "label", "ner", "nertag", "标签")
PARTS_OF_SPEECH = ("postags", "upos", "pos", "词性")

KNOWN = frozenset(
    {*TEXTS, *LABELS, *CLASSES, *SUBJECTS, *WORDS, *TAGS, *(name for pair in PAIRS for name in pair)}
) - {"a", "b", "form"}

_ROW_NUMBERS = {"", "idx", "index", "no", "row", "unnamed0", "indexlevel0", "序号", "编号"}
_ID = re.compile(r"(?i:(^|[\W_])(q|p|g?u?u|doc)?id\d?$)|[a-z]I[dD]$")


@lru_cache(1 << 10)
def column_key(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def names_ids(name: str) -> bool:
    """Whether a column of this name numbers its rows or refers to others, like `id` and `user_id`."""
    key = column_key(name)
    return key in _ROW_NUMBERS or bool(_ID.search(name.strip()) and key[:-2] not in (*LABELS, *CLASSES))
