"""The train command, for every kind of model."""

from itertools import chain
from pathlib import Path

import fastnn
from fastnn.cli.inspection import telling_layouts
from fastnn.cli.messages import remark
from fastnn.cli.output import Output
from fastnn.cli.parser import Request
from fastnn.cli.targets import check_target
from fastnn.encoders.words.vector_files import SUFFIXES
from fastnn.support.textio import PathLike, format_suffix, is_path, visible_files
from fastnn.training.process_group import join_group


def train(request: Request) -> None:
    kind = request.command.name.removeprefix("train ")
    options = request.pick(*request.command.options, "progress")
    path = options.pop("output")
    only_vectors = kind == "word2vec" and format_suffix(path) in SUFFIXES
    leads = join_group(options.get("distributed", False)).rank == 0
    if leads:  # the other ranks need not see that folder
        check_target(path, _sources(request), folder=not only_vectors)

    # The bar is for the stretches before, between and after the library's own.
    with request.waiting(), telling_layouts(request):
        model = getattr(fastnn, kind.title()).train(request.given["data"], **options)
        if not leads:
            return
        (model.vectors if only_vectors else model).save(path)

    epochs = [{"epoch": number, **scores} for number, scores in enumerate(model.history, 1)]
    # The scores of single labels would make the table too wide.
    columns = dict.fromkeys(name for epoch in epochs for name in epoch if "/" not in name)
    Output(request, list(columns)).write(epochs)
    remark(f"Saved to {path}")


def _sources(request: Request) -> list[PathLike]:
    data = list(filter(is_path, request.pick("data", "validation").values()))
    files = chain.from_iterable(visible_files(Path(path)) for path in data if Path(path).is_dir())
    return [*data, *request.pick("base", "embeddings").values(), *files]
