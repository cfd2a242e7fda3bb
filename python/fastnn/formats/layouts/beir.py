"""BEIR's folders: corpus.jsonl, queries.jsonl, and qrels/*.tsv, which scores pairs of their ids."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fastnn.formats.cells import is_number
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.spool import Spool
from fastnn.support.caller import warn
from fastnn.support.textio import is_path, visible_files

_DANGLING_SHARE = 0.01  # published sets judge a few documents that their corpus lacks


class Search(NamedTuple):
    """Queries to run against all documents. Each query's `grades` are by the number of the document."""

    queries: list[str]
    documents: Sequence[str]
    grades: list[dict[int, float]]


def is_beir(data: Any) -> bool:
    """Whether `data` names a BEIR folder, or one of its files of judgements."""
    return is_path(data) and _root(Path(data).expanduser()) is not None


def read_search(data: Any, encoding: str = "utf-8") -> Search:
    """Reads a BEIR folder by its test judgements, or else its dev ones, or by the file that `data` names."""
    return _search(_judgements(Path(data).expanduser(), ("test", "dev")), encoding)


def read(container: Container, request: Request) -> Layout | None:
    if not is_beir(container.data):
        return None
    file = _judgements(container.path, ())
    queries, documents, grades = _search(file, container.encoding)
    wanted = {number for row in grades for number in row}
    texts = {number: text for number, text in enumerate(documents) if number in wanted}
    scored = {grade for row in grades for grade in row.values()} != {1}  # most list only what is relevant
    examples = (
        (at, (query, texts[number]), grade if scored else None)
        for at, query in enumerate(queries)
        for number, grade in grades[at].items()
    )
    columns = {"text": "queries, corpus"} | ({"score": f"qrels/{file.name}"} if scored else {})
    return Layout("BEIR", container.name, lambda at: f"{file}, query {queries[at]!r:.60}", examples, columns)


def _root(path: Path) -> Path | None:
    path = path.absolute()
    for root in (path, path.parent.parent) if path.parent.name == "qrels" else (path,):
        if _part(root, "corpus") and _part(root, "queries") and (root / "qrels").is_dir():
            return root
    return None


def _part(root: Path, name: str) -> Path | None:
    try:
        return min(root.glob(f"{name}.*"), default=None)
    except OSError:
        return None


def _judgements(path: Path, preferred: Sequence[str]) -> Path:
    if not path.is_dir():
        return path
    files = {file.name.partition(".")[0]: file for file in visible_files(path / "qrels")}
    split = next((split for split in preferred if split in files), None)
    if split is None and len(files) != 1:
        raise ValueError(
            f"{path} has {len(files)} files of judgements; name one, such as "
            f"{files.get('train', path / 'qrels' / 'test.tsv')}"
        )
    return files[split or next(iter(files))]


def _texts(root: Path, part: str, encoding: str) -> Iterator[tuple[str, str]]:
    container = Container(_part(root, part), encoding)
    for number, item in container.items():
        if (
            not isinstance(item, dict)
            or not isinstance(item.get("text"), str)
            or not {"_id", "id"} & set(item)
        ):
            raise ValueError(f'{container.place(number)}: needs an "_id" and a "text"')
        yield str(item.get("_id", item.get("id"))), f"{item.get('title') or ''} {item['text']}".strip()


def _search(file: Path, encoding: str) -> Search:
    root = _root(file)
    assert root is not None
    asked, numbers = dict(_texts(root, "queries", encoding)), {}

    def documents() -> Iterator[str]:
        for number, (key, text) in enumerate(_texts(root, "corpus", encoding)):
            numbers[key] = number
            yield text

    corpus = Spool(documents())
    table = Container(file, encoding).table
    has_header = not (table.columns and is_number(table.columns[-1]))
    grades: dict[str, dict[int, float]] = {}
    count, dangling = 0, []
    for number, cells in table.rows if has_header else table.all_rows or ():
        if len(cells) < 3 or not is_number(cells[2]):
            raise ValueError(f"{table.place(number)}: needs a query's id, a document's id and a score")
        query, document, grade = map(str, list(cells)[:3])
        count += 1
        if query in asked and document in numbers:
            grades.setdefault(query, {})[numbers[document]] = float(grade.replace(",", "."))
        else:
            key, part = (query, "queries") if query not in asked else (document, "corpus")
            dangling.append(f"{table.place(number)}: {_part(root, part)} has no id {key!r:.60}")
    if len(dangling) > _DANGLING_SHARE * count:
        raise ValueError(f"{dangling[0]}; add it, or drop such rows")
    if dangling:
        warn(f"{dangling[0]}; {len(dangling):,} such rows are left out")
    if not grades:
        raise ValueError(f"{file} holds no examples")
    return Search([asked[query] for query in grades], corpus, list(grades.values()))
