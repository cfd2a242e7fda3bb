"""Cutting tokens into the sequences that an encoder reads. Every task's long text goes through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastnn.support.arguments import check_choice, check_count
from fastnn.support.errors import InputValueError
from fastnn.text.tokens import Template

Ids = NDArray[np.int32]
LONG_TEXT = ("windows", "truncate", "error")


@dataclass(slots=True)  # one is made for every text, and a frozen one is slower to make
class Window:
    """One sequence for the encoder. It holds tokens `start:stop` of the text (of a pair: the second)."""

    ids: Ids  # with the special tokens
    second_at: int  # where the second segment starts; len(ids) if there is none
    text_at: int  # where token `start` lies in ids
    start: int
    stop: int
    own: tuple[int, int]  # the tokens for which no other window has more context
    weight: int  # its tokens of text, for averages over windows
    places: Ids | None = None  # in ids, of the tokens that a head for tokens reads

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def own_places(self) -> tuple[int, int]:
        """Where the tokens of `own` start and stop in ids."""
        shift = self.text_at - self.start
        return self.own[0] + shift, self.own[1] + shift


def cover(length: int, room: int, overlap: int = 0) -> list[tuple[int, int]]:
    """The fewest ranges of at most `room` that cover `length` and share `overlap`, in even sizes."""
    if not 0 <= overlap < room:
        raise ValueError(f"overlap must be from 0 to {room - 1}, less than the window's text, not {overlap}")
    if length <= room:
        return [(0, length)]
    fresh = length - overlap
    count = -(-fresh // (room - overlap))
    return [(fresh * i // count, fresh * (i + 1) // count + overlap) for i in range(count)]


@dataclass(frozen=True, slots=True)
class Windowing:
    """A model's rule for long text. `max_length` counts special tokens; None is no limit."""

    template: Template
    max_length: int | None
    long_text: str = "windows"

    def __post_init__(self) -> None:
        check_choice("long_text", self.long_text, LONG_TEXT)
        least = len(self.template.prefix + self.template.middle + self.template.suffix) + 2
        if self.max_length is not None:
            check_count("max_length", self.max_length, least)

    def room(self, pair: bool = False) -> int:
        """How many tokens of text fit into one window."""
        frame = self.template.prefix + self.template.suffix + (self.template.middle if pair else ())
        return 2**31 if self.max_length is None else self.max_length - len(frame)

    def single(self, ids: Ids, overlap: int = 0, lead: int = 0) -> list[Window]:
        """The windows of one text. Its first `lead` tokens are a prompt, which every window repeats."""
        room = self.room() - lead
        if room < 1:
            raise ValueError(f"the prompt's {lead} tokens fill the window; shorten it or raise max_length")
        if len(ids) > self.room() and self.cuts_short(len(ids)):
            ids = self._truncated(ids, self.room())
        head, text = self.template.prefix, ids
        if lead:
            head, text = (*head, *ids[:lead].tolist()), ids[lead:]
        ranges = cover(len(text), room, overlap)
        return [self._window(head, 0, text, ranges, index) for index in range(len(ranges))]

    def around(self, ids: Ids, position: int) -> Window:
        """The one window with the most context for a token. Truncated text has only one to offer."""
        room = self.room()
        start = position - room // 2
        if len(ids) > room and self.cuts_short(len(ids)):
            start = len(ids) if self.template.truncates_left else 0
        start = max(min(start, len(ids) - room), 0)
        return self._window(self.template.prefix, 0, ids, [(start, min(start + room, len(ids)))], 0)

    def pair(self, first: Ids, second: Ids, overlap: int = 0) -> list[Window]:
        """The windows of two texts. One that takes at most half of the room is whole in each.

        Two long texts advance side by side, so the cost stays linear. `overlap` is that of the second.
        """
        room = self.room(pair=True)
        first_room = min(
            len(first), max(room - len(second), room // 2 + (room % 2 and len(first) > len(second)))
        )
        if len(first) + len(second) > room and self.cuts_short(len(first) + len(second)):
            first, second = self._truncated(first, first_room), self._truncated(second, room - first_room)
        firsts = cover(len(first), max(first_room, 1))
        seconds = (
            cover(len(second), room - first_room, overlap)
            if len(second) > room - first_room
            else [(0, len(second))]
        )
        count = max(len(firsts), len(seconds))
        windows = []
        for index in range(count):
            part = first[slice(*firsts[index * len(firsts) // count])].tolist()
            head = (*self.template.prefix, *part, *self.template.middle)
            windows.append(
                self._window(head, len(part), second, seconds, index * len(seconds) // count, True)
            )
        return windows

    def cuts_short(self, length: int) -> bool:
        """Whether a text that does not fit is to be cut short."""
        if self.long_text == "error":
            raise ValueError(
                f"a text of {length} tokens is too long for max_length={self.max_length}; "
                'pass long_text="windows" to read it in parts, or "truncate"'
            )
        return self.long_text == "truncate"

    def require_offsets(self) -> None:
        """For tasks that point into the text, whose windows must count its tokens from the first."""
        if self.long_text == "truncate" and self.template.truncates_left:
            raise InputValueError(
                'this tokenizer sets truncation_side to "left", which fastnn does not follow for entities '
                'and answers; leave long_text="truncate" out'
            )

    def _truncated(self, ids: Ids, length: int) -> Ids:
        return ids[max(len(ids) - length, 0) :] if self.template.truncates_left else ids[:length]

    def _window(
        self,
        head: tuple[int, ...],
        head_weight: int,
        text: Ids,
        ranges: list[tuple[int, int]],
        index: int,
        pair: bool = False,
    ) -> Window:
        (start, stop), suffix = ranges[index], self.template.suffix
        at, end = len(head), len(head) + stop - start
        ids = text[start:stop]
        if head or suffix:
            ids = np.empty((end + len(suffix), *text.shape[1:]), np.int32)
            ids[at:end] = text[start:stop]
        if head:
            ids[:at] = head
        if suffix:
            ids[end:] = suffix
        own_start = (start + ranges[index - 1][1]) // 2 if index else start
        own_stop = (ranges[index + 1][0] + stop) // 2 if index + 1 < len(ranges) else stop
        second_at = at if pair and self.template.second_segment else len(ids)
        return Window(ids, second_at, at, start, stop, (own_start, own_stop), head_weight + stop - start)
