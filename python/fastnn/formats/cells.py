"""What one cell of a table holds."""

import ast
import re
import warnings
from typing import Any

_TRUTHS = {"true": 1, "yes": 1, "y": 1, "是": 1, "1": 1, "false": 0, "no": 0, "n": 0, "否": 0, "0": 0}
_SEPARATORS = ",;|，；、"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"({_QUOTED})|([^\s{_SEPARATORS}][^{_SEPARATORS}]*)", re.DOTALL)
_NUMBERS = re.compile(r"[-\d.\s]*")
_PRINTED_LIST = re.compile(rf"""\[(\s*['"\d].*|.*,.*|{_NUMBERS.pattern})\]""", re.DOTALL)
_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)|({_QUOTED})")  # NumPy 2 prints np.str_('a')
_OTHER_BRACKETS = re.compile(
    rf"array\(\[(.*)\](?:,\s+dtype=[^()]+)?\)|[({{]((?:{_QUOTED})(?:,\s*(?:{_QUOTED}))*,?)[)}}]", re.DOTALL
)
_ABRIDGED = re.compile(rf"\[(\s*({_QUOTED}|-?\d+)\s){{3}}\s*\.\.\.(\s+({_QUOTED}|-?\d+)){{3}}\]")

has_separator = re.compile(rf"[{_SEPARATORS}]|^\d+( \d+)+$").search


def plain(cell: Any) -> Any:
    """The cell in Python's own types, if it is one of NumPy's."""
    return cell.tolist() if hasattr(cell, "tolist") else cell


def is_blank(cell: Any) -> bool:
    """Whether a cell is empty. In a data frame, that is NaN."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell)


def is_number(cell: Any) -> bool:
    """Whether a cell holds a number, with a decimal point or comma."""
    try:
        float(str(cell).replace(",", "."))
    except ValueError:
        return False
    return True


def truth(cell: Any) -> int | None:
    """1 for a cell such as 1, TRUE or yes, 0 for their opposites, and None for any other."""
    text = str(cell).strip().casefold()
    if text in _TRUTHS:
        return _TRUTHS[text]
    return _TRUTHS.get(f"{float(text.replace(',', '.')):g}") if is_number(text) else None


def is_printed_list(cell: Any) -> bool:
    """Whether a cell looks like ["a", "b"], or like NumPy's [ 3 17]. [spam] is a name."""
    return isinstance(cell, str) and bool(_PRINTED_LIST.fullmatch(usual_list(cell)))


def usual_list(cell: str) -> str:
    """['a'] for array(['a']), ('a',), {'a'} and [np.str_('a')]. Any other cell stays as it is."""
    if cell[:1] == "[" and "np." in cell:
        return _SCALAR.sub(lambda found: found[1] or found[2] or "", cell)
    found = _OTHER_BRACKETS.fullmatch(cell)
    return f"[{found[1] or found[2] or ''}]" if found else cell


def refuse_abridged_list(cell: Any, place: str) -> None:
    """Stops at [1 2 3 ... 7 8 9], which is how NumPy prints over 1,000 items."""
    if isinstance(cell, str) and _ABRIDGED.fullmatch(cell):
        raise ValueError(
            f"{place}: {cell!r:.60} has lost its middle; save the table as Parquet or JSON Lines"
        )


def split_list(cell: str) -> list[str]:
    """The items of `a;b`, or of a list as Python, JSON or NumPy prints it."""
    cell = usual_list(cell)
    if cell.startswith("[") and cell.endswith("]"):
        cell = cell[1:-1]
    if _NUMBERS.fullmatch(cell):
        return cell.split()
    return [_unquoted(quoted) if quoted else bare.strip() for quoted, bare in _ITEM.findall(cell)]


def as_list(cell: Any) -> list[Any] | None:
    """The items of a cell that holds a list or a printed list, or else None."""
    cell = plain(cell)
    if isinstance(cell, list | tuple):
        return list(cell)
    return split_list(cell) if is_printed_list(cell) else None


def literal(cell: str) -> Any:
    """The value that Python would print as this cell, or the cell itself if there is none."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about a lone backslash
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell


def _unquoted(item: str) -> str:
    return str(literal(item)) if "\\" in item else item[1:-1]
