"""A tagger's tags against those of held-out data."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from fastnn.formats.conll import Tagged
from fastnn.formats.spool import Spool
from fastnn.results import Mistake
from fastnn.support.metrics import Report, Tally
from fastnn.tasks.labels import find_labels, listed, warn_of_unknown
from fastnn.tasks.tagged_words import in_bio, tag_set
from fastnn.text import tags as schemes

Path = tuple[list[str], Sequence[float]]  # a sentence's tags, and their probabilities


def in_model_spelling(sentences: Sequence[Tagged], labels: Sequence[str]) -> Sequence[Tagged]:
    """Held-out sentences with their tags as the model writes them: in its letter case, and in BIO or bare."""
    tags = tag_set(sentences) - {schemes.OUTSIDE}
    has_entities, wants_entities = schemes.marks_entities(tags), schemes.marks_entities(labels)
    if has_entities and not wants_entities and find_labels(tags, labels):
        has_entities = False  # the model has such tags among its plain ones
    given, own = _names(tags, has_entities), sorted(set(_names(labels, wants_entities).values()))
    rows = find_labels(given.values(), own)
    unknown = sorted(set(given.values()) - rows.keys())
    if unknown and not rows:
        raise ValueError(
            f"the data's tags are {listed(sorted(tags))}, but the model's are {listed(labels)}; "
            "rename them, or choose another tag_column="
        )
    warn_of_unknown(unknown, "entity types" if wants_entities else "tags")

    def respelt(tag: str, name: str) -> str:
        spelling = own[rows[name]] if name in rows else name
        if not wants_entities:
            return spelling
        return tag.removesuffix(name) + spelling if has_entities else f"I-{spelling}"

    spellings = {tag: respelt(tag, name) for tag, name in given.items()}
    if any(tag != spelling for tag, spelling in spellings.items()):
        sentences = Spool(Tagged(words, [spellings.get(tag, tag) for tag in row]) for words, row in sentences)
    return in_bio(sentences) if wants_entities else sentences


def _names(tags: Iterable[str], entities: bool) -> dict[str, str]:
    """Each tag's entity type, or else the tag itself."""
    if not entities:
        return {tag: tag for tag in tags}
    return {tag: label for tag in tags for label, _, _ in schemes.entity_spans([tag])}


def report(sentences: Sequence[Tagged], paths: Iterable[Path], entities: bool) -> Report:
    """Counts whole entities by their type, or words by their tag."""
    tally, right, words = Tally(), 0, 0
    for (_, true), (found, _) in zip(sentences, paths, strict=True):
        right, words = right + sum(map(str.__eq__, true, found)), words + len(true)
        tally.add(*(schemes.stretches(tags, entities) for tags in (true, found)))
    types = sorted(filter(None, {*chain(tally.true, tally.predicted)}))
    scores = tally.by_label(types) | tally.overall() if entities else {}
    return Report({"accuracy": right / words} | scores, tally)


def find_mistakes(sentences: Sequence[Tagged], paths: Iterable[Path]) -> Iterator[Mistake]:
    """Each wrong sentence, with the probability of its surest wrong tag."""
    for (words, true), (found, scores) in zip(sentences, paths, strict=True):
        if true != found:
            wrong = (score for *tags, score in zip(true, found, scores, strict=True) if tags[0] != tags[1])
            yield Mistake(" ".join(words), true, found, max(wrong))
