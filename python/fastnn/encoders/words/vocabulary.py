"""The words and spellings that a task has rows for. Rare ones are held only as buckets of a hash."""

from collections.abc import Iterable, Set
from zlib import crc32

from fastnn.text.folding import fold

# An unseen token then falls into a bucket in use one time in 64: too seldom to disturb a model,
# and too often for rare tokens to be found by trying all candidates.
_BUCKETS_PER_TOKEN, _FEWEST_BUCKETS = 64, 256


class HashedVocabulary:
    """Numbers tokens from 1. Each training hashes its rare tokens into a set of buckets of its own size."""

    def __init__(self, entries: Iterable[str] = (), bucket_counts: Iterable[int] = ()) -> None:
        self.entries = {entry: row for row, entry in enumerate(entries, 1)}  # tokens, and buckets in use
        self.bucket_counts = list(bucket_counts)

    def __len__(self) -> int:
        return len(self.entries)

    def row(self, token: str) -> int:
        """The token's own row, or that of its bucket, or else 0."""
        if row := self.entries.get(token):
            return row
        for count in self.bucket_counts:
            if row := self.entries.get(_bucket(token, count)):
                return row
        return 0

    def extend(self, tokens: Set[str], in_clear: Set[str]) -> list[int]:
        """Gives all the tokens a row. Returns for each new row the bucket's row that it takes over, or 0."""
        new = {token: self.row(token) for token in tokens & in_clear if token not in self.entries}
        if rare := [token for token in tokens - in_clear if not self.row(token)]:
            count = max(_BUCKETS_PER_TOKEN * len(rare), _FEWEST_BUCKETS)
            if count not in self.bucket_counts:
                self.bucket_counts.append(count)
            new |= {_bucket(token, count): 0 for token in rare}
        entries = sorted(new)  # the order of appearance would tell of the text
        self.entries |= {entry: row for row, entry in enumerate(entries, len(self) + 1)}
        return [new[entry] for entry in entries]

    def fold(self) -> None:
        """Respells the entries as `fold` does, unless that spelling has its own. All keep their rows."""
        respelt: dict[str, int] = {}
        for entry, row in self.entries.items():
            folded = fold(entry)
            respelt[entry if folded in self.entries or folded in respelt else folded] = row
        self.entries = respelt


def _bucket(token: str, count: int) -> str:
    # A CRC is linear, so similar tokens would fall into a pattern; the product breaks that.
    mixed = crc32(token.encode(errors="surrogatepass")) * 0x9E3779B1 & 0xFFFFFFFF
    return f"bucket {mixed * count >> 32} of {count}"
