"""The ways in which files spell entity tags: B-PER, PER-B, or PER alone."""

import re
from collections import Counter

_PREFIXED = re.compile(r"([BIESLUM][-_])(.+)", re.IGNORECASE | re.DOTALL)
_SUFFIXED = re.compile(r"(.+)[-_]([BIESLUM])", re.DOTALL)
_OUTSIDE = ("O", "o")
_USUAL_SHARE = 0.8  # where this many tags have one spelling, any other is a stray line or a slip
_LEAST_OUTSIDE = 0.2  # below this share, O is rather a part of speech


def entity_type(tag: str) -> str | None:
    """PER for B-PER and for PER-B, "" for O, and None for any other tag."""
    if match := _PREFIXED.fullmatch(tag):
        return match[2]
    if match := _SUFFIXED.fullmatch(tag):
        return match[1]
    return "" if tag in _OUTSIDE else None


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Maps the tags to their spelling with a prefix. Those that are unlike the others are left out.

    A tag without a prefix gets I-, so that neighbours of one type make one entity. Plain tags stay.
    """
    outside = {tag: "O" for tag in counts if tag in _OUTSIDE}
    prefixed = {tag: tag[0].upper() + tag[1:] for tag in counts if _PREFIXED.fullmatch(tag)}
    suffixed = {tag: f"{match[2]}-{match[1]}" for tag in counts if (match := _SUFFIXED.fullmatch(tag))}
    for marked in sorted((prefixed, suffixed), key=len, reverse=True):
        if marked and sum(counts[tag] for tag in marked | outside) > _USUAL_SHARE * counts.total():
            return marked | outside
    types = counts.keys() - outside.keys()
    is_bare = not prefixed and any(len(tag) > 1 for tag in types) and not {"B", "I"} <= types
    if is_bare and sum(counts[tag] for tag in outside) >= _LEAST_OUTSIDE * counts.total():
        return {tag: f"I-{tag}" for tag in types} | outside
    return {tag: tag for tag in counts}
