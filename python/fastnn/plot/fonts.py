"""Finding installed fonts for the characters that matplotlib's own font lacks."""

from collections.abc import Iterator
from contextlib import suppress

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from fastnn.support.caller import warn

# Of the families that share the Chinese characters, these draw them in their simplified Chinese forms.
_PREFERRED = ("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei")
_UNUSABLE = (OSError, RuntimeError, ValueError)  # a font that is gone, damaged, or holds only bitmaps


def families_for(text: str) -> list[str]:
    """The user's font families, then as many others as it takes to draw `text`. Warns if none can."""
    families = list(matplotlib.rcParams["font.family"])
    missing = set(text) - {"\n"}
    for family in families:
        missing -= _drawn_by(font_manager.findfont(font_manager.FontProperties(family=[family])), missing)
    for font in _installed() if missing else ():
        if drawn := _drawn_by(font.fname, missing):
            families.append(font.name)
            missing -= drawn
        if not missing:
            break
    if missing:
        warn(
            f"no installed font has {''.join(sorted(missing)[:10])!r}, so the picture shows boxes; install "
            "one that does, such as Noto Sans CJK for Chinese (apt install fonts-noto-cjk), and plot again",
        )
    return families


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(path)
    except _UNUSABLE:
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def _installed() -> Iterator[font_manager.FontEntry]:
    """The regular face of each family, the most suitable first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once, and never notices one that is installed later.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with suppress(*_UNUSABLE):
            manager.addfont(path)

    def unsuitability(font: font_manager.FontEntry) -> tuple[bool, int, bool, bool, str]:
        weight = abs(int(font_manager.weight_dict.get(str(font.weight), font.weight)) - 400)
        return font.style != "normal", weight, font.name not in _PREFERRED, "Sans" not in font.name, font.name

    seen = set()
    for font in sorted(manager.ttflist, key=unsuitability):
        is_boxes = font.name.replace(" ", "").lstrip(".").startswith("LastResort")
        if font.name not in seen and not is_boxes:
            seen.add(font.name)
            yield font
