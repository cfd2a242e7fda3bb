"""Learning a WordPiece vocabulary from plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from fastnn.storage.tokenizer_settings import BERT_TOKENS
from fastnn.text.rarity import MIN_COUNT, MIN_EXAMPLES, ExampleCounter, stretch_length
from fastnn.text.sentences import Document
from fastnn.text.subword import SubwordTokenizer, start_pool

_MAX_DISTINCT_WORDS = 2_000_000
_MAX_WORD_LENGTH = 100  # WordPiece reads a longer word as unknown
_MAX_REPEATS = 5_000_000  # the trainer counts the words again, so larger counts are scaled down
_COVERAGE = 0.9999  # the rarest characters would take the places of useful pieces
_PUNCTUATION = pre_tokenizers.BertPreTokenizer()

Numbered = tuple[int, list[str]]  # an example's number, and text of it


def train_wordpiece(documents: Sequence[Document], vocab_size: int, lowercase: bool) -> SubwordTokenizer:
    """Learns at most `vocab_size` entries. Chinese is read by character.

    Pieces come only from words that enough examples have, so that none is private to one or two.
    The same texts give the same vocabulary on any number of threads.
    """
    if vocab_size < len(BERT_TOKENS) + 2:
        raise ValueError(
            f"vocab_size={vocab_size} leaves no room beside the {len(BERT_TOKENS)} special tokens"
        )
    counts, common = _words(documents, lowercase)
    if not counts:
        raise ValueError("the corpus holds no words to learn a vocabulary from")
    alphabet = _alphabet(counts, vocab_size - len(BERT_TOKENS))
    # Ties between merges go by id, so every character needs its id before the trainer starts.
    first_entries = [*BERT_TOKENS.values(), *sorted(alphabet)]
    shared = Counter({word: count for word, count in counts.items() if word in common})
    vocabulary = _learn_pieces(_repeated(shared, alphabet), first_entries, vocab_size)
    return SubwordTokenizer.from_vocabulary(vocabulary, lowercase)


def _words(documents: Sequence[Document], lowercase: bool) -> tuple[Counter[str], set[str]]:
    """The count of each word, and the words that enough examples have."""
    for texts in (_examples, _lines):  # a file with no blank lines is one document
        counts, common, examples = _count_words(_chunks(texts(documents), lowercase))
        if examples >= MIN_EXAMPLES:
            break
    frequent = {word for word, count in counts.items() if count >= MIN_COUNT}
    if stretch := stretch_length(examples, counts.total(), len(frequent), len(frequent & common)):
        counts, common, _ = _count_words(_stretches(_chunks(texts(documents), lowercase), stretch))
    return counts, common


def _count_words(examples: Iterable[Numbered]) -> tuple[Counter[str], set[str], int]:
    """As `_words`, and the number of examples."""
    counts: Counter[str] = Counter()
    seen, total, last = ExampleCounter(), 0, None
    for number, chunks in examples:
        total += number != last
        last = number
        counts.update(chunks)
        seen.add(chunks, number)
        if len(counts) > _MAX_DISTINCT_WORDS:
            counts = Counter(dict(counts.most_common(_MAX_DISTINCT_WORDS // 2)))
            seen.keep(counts.keys())
    words: Counter[str] = Counter()
    for chunk, count in counts.items():
        for word in _words_of(chunk):
            words[word] += count
    return words, seen.common_parts(_words_of), total


def _examples(documents: Iterable[Document]) -> Iterator[Numbered]:
    return ((part.example, part) for part in documents)


def _lines(documents: Iterable[Document]) -> Iterator[Numbered]:
    for part in documents:
        for number, line in groupby(zip(part.lines, part, strict=True), itemgetter(0)):
            yield number, [sentence for _, sentence in line]


def _chunks(texts: Iterable[Numbered], lowercase: bool) -> Iterator[Numbered]:
    """The normalised, space-separated chunks of the sentences."""
    normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    return ((number, normalizer.normalize_str(" ".join(text)).split()) for number, text in texts)


def _stretches(parts: Iterable[Numbered], length: int) -> Iterator[Numbered]:
    """The same chunks, with a number for each run of `length` within an example."""
    number = 0
    for _, example in groupby(parts, itemgetter(0)):
        chunks = chain.from_iterable(map(itemgetter(1), example))
        while stretch := list(islice(chunks, length)):
            yield number, stretch
            number += 1


def _words_of(chunk: str) -> list[str]:
    """BERT splits a chunk at punctuation."""
    words = [chunk] if chunk.isalnum() else [word for word, _ in _PUNCTUATION.pre_tokenize_str(chunk)]
    return [word for word in words if len(word) <= _MAX_WORD_LENGTH]


def _alphabet(counts: Counter[str], room: int) -> set[str]:
    """The commonest characters, each also with "##" if it can continue a word."""
    characters: Counter[str] = Counter()
    for word, count in counts.items():
        for character in word:
            characters[character] += count
    entries: set[str] = set()
    wanted = _COVERAGE * characters.total()
    for character, count in characters.most_common():
        forms = [character, "##" + character] if _continues_words(character) else [character]
        if wanted <= 0 or len(entries) + len(forms) > room:
            break
        entries.update(forms)
        wanted -= count
    return entries


def _repeated(counts: Counter[str], alphabet: set[str]) -> Iterator[str]:
    scale = min(1.0, _MAX_REPEATS / max(counts.total(), 1))
    for word, count in counts.items():
        if len(word) > 1 and alphabet.issuperset(word):
            repeats = max(round(count * scale), 1)
            for done in range(0, repeats, 1000):
                yield (word + " ") * min(repeats - done, 1000)


def _continues_words(character: str) -> bool:
    """Whether BERT leaves a character inside a word, unlike punctuation and Chinese."""
    spaced = normalizers.BertNormalizer(lowercase=False).normalize_str("a" + character)
    return len(_PUNCTUATION.pre_tokenize_str(spaced)) == 1


def _learn_pieces(texts: Iterable[str], first_entries: list[str], size: int) -> list[str]:
    """A WordPiece vocabulary for normalised texts, which starts with `first_entries`.

    The result is repeatable only if those hold every character that occurs, also with "##".
    """
    start_pool()
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(vocab_size=size, special_tokens=first_entries, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    ids = tokenizer.get_vocab(with_added_tokens=False)
    return sorted(ids, key=ids.__getitem__)
