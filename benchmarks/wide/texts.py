"""The inputs of the wide suite: lists of any length, of short or long texts, in English or Chinese."""

from functools import cache, partial
from itertools import cycle, islice

from benchmarks import inputs

LONG = {"English": 3000, "Chinese": 600}  # characters that fill a window of 512 tokens
PASSAGE = {"English": range(1100, 1400), "Chinese": range(280, 330)}  # these fit one of 384, with a question
QUESTIONS = {"English": "xquad-en/xquad.en.json", "Chinese": "cmrc2018/dev.json.gz"}
TAGGED = {"English": "wnut17/train.conll", "Chinese": "uner-zh/train.conll"}
LABELLED = {"English": "banking77/train.tsv", "Chinese": "kdconv-topic-zh/train.tsv"}


def take(count, items):
    return list(islice(cycle(items), count))


def sized(read, *counts, language="English", kind="short"):
    """{label: function} for `read(language, kind)`, at each count."""
    name = f"{kind}, Chinese" if language == "Chinese" else kind
    return {f"{count:,} {name}": partial(lambda n: take(n, read(language, kind)), count) for count in counts}


@cache
def labelled(language, _kind="short"):
    return inputs.shuffled(inputs.labelled_texts(LABELLED[language]))


@cache
def tagged(language, _kind="short"):
    return inputs.shuffled(inputs.tagged_sentences(TAGGED[language]))


def words(language, kind):
    return [words for words, _ in tagged(language, kind)]


@cache
def plain(language, kind):
    if kind == "short":
        return [text for text, _ in labelled(language)]
    joined = " ".join(dict.fromkeys(question.context for question in _questions(language)))
    return inputs.chunks(joined, LONG[language])[:-1]


@cache
def sentences(language, _kind="short"):
    """Wikipedia's, which have the vocabulary of a real corpus."""
    if language == "English":
        return [line for document in inputs.documents() for line in document]
    text = inputs.read_text("corpus-zh/zhwiki.txt.gz")[:5_000_000]
    return [part for part in text.replace("\n", "。").split("。") if len(part) > 5]


def pairs(language, kind):
    return list(zip(plain(language, "short"), reversed(plain(language, kind)), strict=False))


def scored(_language, _kind):
    return inputs.shuffled(inputs.scored_pairs("stsb-en-open/train.tsv"))


def graded(language, _kind):
    """Queries with ten texts each, of which those with the query's label are relevant."""
    rows = labelled(language)
    by_label = {label: text for text, label in rows}
    return [
        (query, text, float(text == by_label[label]))
        for (query, label), others in zip(
            rows, inputs.chunks(plain(language, "short")[::-1], 9), strict=False
        )
        for text in (by_label[label], *others)
    ]


def masked(language, kind):
    texts = (text[: LONG[language] * 6 // 10] for text in plain(language, kind))
    return [f"{text[: len(text) // 2]} [MASK] {text[len(text) // 2 :]}" for text in texts]


@cache
def _questions(language):
    return inputs.shuffled(inputs.questions(inputs.articles(QUESTIONS[language])))


def answered(language, kind):
    """Questions on a passage that fits one window, or on the few words around the answer."""
    found = [(q, q.context.find(str(q.answers[0]))) for q in _questions(language)]
    if kind == "long":
        return [q for q, at in found if at >= 0 and len(q.context) in PASSAGE[language]]
    reach = LONG[language] // 75
    return [
        inputs.Question(q.text, q.context[max(at - reach, 0) : at + len(answer) + reach], [answer])
        for q, at in found
        if at >= 0 and (answer := str(q.answers[0]))
    ]


def questions(language, kind):
    return [(question.text, question.context) for question in answered(language, kind)]
