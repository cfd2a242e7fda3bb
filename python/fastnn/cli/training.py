"""The train command, for every kind of model."""

from pathlib import Path

import fastnn
from fastnn.cli.messages import remark
from fastnn.cli.output import Output
from fastnn.cli.parser import Request
from fastnn.formats.store import check_writable
from fastnn.formats.textio import corpus_files, format_suffix
from fastnn.formats.vector_files import SUFFIXES
from fastnn.training.team import join_team


def train(request: Request) -> None:
    kind = request.command.name.removeprefix("train ")
    options = request.pick(*request.command.options)
    path = options.pop("output")
    only_vectors = kind == "word2vec" and format_suffix(path) in SUFFIXES
    leads = join_team(options.get("distributed", False)).rank == 0
    if leads:  # the other ranks need not see that folder
        check_writable(path, folder=not only_vectors)
    for source in request.pick("data", "validation").values():
        _keep_apart(path, source, *(corpus_files(source) if Path(source).is_dir() else []))
    _keep_apart(path, *request.pick("base", "embeddings").values())

    model = getattr(fastnn, kind.title()).train(request.given["data"], **options)
    if not leads:
        return
    (model.vectors if only_vectors else model).save(path)

    epochs = [{"epoch": number, **scores} for number, scores in enumerate(model.history, 1)]
    # The scores of single labels would make the table too wide.
    columns = dict.fromkeys(name for epoch in epochs for name in epoch if "/" not in name)
    Output(request, list(columns)).write(epochs)
    remark(f"Saved to {path}")


def _keep_apart(output: str, *sources: str | Path) -> None:
    target = Path(output).expanduser()
    for source in (Path(source).expanduser() for source in sources):
        if target.exists() and source.exists() and target.samefile(source):
            raise ValueError(f"the output {output} would overwrite the input {source}; choose another name")
