"""A folder for each class, with a file for each text."""

from fastnn.formats.containers import TABLE_SUFFIXES, Container
from fastnn.formats.layout import Layout, Request
from fastnn.support.textio import format_suffix, read_lines, visible_files

_SPLITS = {"train", "training", "test", "dev", "val", "valid", "validation"}


def read(container: Container, request: Request) -> Layout | None:
    if container.kind != "folder":
        return None
    root, name = container.path, container.name
    if request.columns:
        raise ValueError(f"{name} is a folder, which has no columns; name a file in it")
    found = {file: file.relative_to(root).parts for file in visible_files(root)}
    files = [file for file, parts in found.items() if len(parts) > 1]
    classes = {found[file][0] for file in files}
    if not classes:
        raise IsADirectoryError(f"{name} is a folder, and has no folder for each class; name a file in it")
    if len(splits := sorted(_SPLITS & classes)) > 1 or classes == {"train"}:
        raise ValueError(f"{name} holds splits and not classes; name one of them, such as {root / splits[0]}")
    if table := next((file for file in files if format_suffix(file) in TABLE_SUFFIXES), None):
        raise IsADirectoryError(f"{name} is a folder of tables and not of texts; name one, such as {table}")
    examples = (
        (number, "\n".join(read_lines(file, container.encoding)).strip(), found[file][0])
        for number, file in enumerate(files)
    )
    columns = {"text": "each file", "label": "its folder"}
    ignored = [parts[0] for parts in found.values() if len(parts) == 1]
    return Layout(
        "a folder for each class", name, lambda at: str(files[at]), examples, columns, ignored, True
    )
