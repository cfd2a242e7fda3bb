"""Learning a WordPiece vocabulary from plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from fastnn.formats.tokenizer_settings import BERT_TOKENS
from fastnn.text import boundaries
from fastnn.text.subword import SubwordTokenizer, start_pool, text_groups

_MAX_DISTINCT_WORDS = 2_000_000
_MAX_WORD_LENGTH = 100  # WordPiece reads a longer word as unknown
_MAX_REPEATS = 5_000_000  # the trainer counts the words again, so larger counts are scaled down
_COVERAGE = 0.9999  # the rarest characters would take the places of useful pieces


def train_wordpiece(texts: Iterable[str], vocab_size: int, lowercase: bool) -> SubwordTokenizer:
    """Learns at most `vocab_size` entries in one pass over the texts. Chinese is read by character.

    The same texts give the same vocabulary on any number of threads.
    """
    if vocab_size < len(BERT_TOKENS) + 2:
        raise ValueError(
            f"vocab_size={vocab_size} leaves no room beside the {len(BERT_TOKENS)} special tokens"
        )
    counts = _count_words(texts, lowercase)
    if not counts:
        raise ValueError("the corpus holds no words to learn a vocabulary from")
    alphabet = _alphabet(counts, vocab_size - len(BERT_TOKENS))
    # Ties between merges go by id, so every character needs its id before the trainer starts.
    first_entries = [*BERT_TOKENS.values(), *sorted(alphabet)]
    vocabulary = _learn_pieces(_repeated(counts, alphabet), first_entries, vocab_size)
    return SubwordTokenizer.from_vocabulary(vocabulary, lowercase)


def _count_words(texts: Iterable[str], lowercase: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for words in _bert_words(texts, lowercase):
        counts.update(word for word in words if len(word) <= _MAX_WORD_LENGTH)
        if len(counts) > _MAX_DISTINCT_WORDS:
            counts = Counter(dict(counts.most_common(_MAX_DISTINCT_WORDS // 2)))
    return counts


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
    scale = min(1.0, _MAX_REPEATS / counts.total())
    for word, count in counts.items():
        if len(word) > 1 and alphabet.issuperset(word):
            repeats = max(round(count * scale), 1)
            for done in range(0, repeats, 1000):
                yield (word + " ") * min(repeats - done, 1000)


def _bert_words(texts: Iterable[str], lowercase: bool) -> Iterator[list[str]]:
    """Batches of the normalised, space-separated stretches that BERT goes on to split at punctuation."""
    normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    for group in text_groups(texts):
        joined = " ".join(group)
        for start, end in boundaries.cut_points(joined):
            yield normalizer.normalize_str(joined[start:end]).split()


def _continues_words(character: str) -> bool:
    """Whether BERT leaves a character inside a word, unlike punctuation and Chinese."""
    spaced = normalizers.BertNormalizer(lowercase=False).normalize_str("a" + character)
    return len(pre_tokenizers.BertPreTokenizer().pre_tokenize_str(spaced)) == 1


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
