"""`fastnn.load`: whichever model the files hold."""

from typing import TYPE_CHECKING, Any

from fastnn.encoders.loading import holds_elmo, locate
from fastnn.encoders.transformer.encoder import read_network
from fastnn.exports import exported
from fastnn.storage.hub import ModelFiles
from fastnn.storage.opening import opens_model
from fastnn.support.textio import PathLike, is_path

if TYPE_CHECKING:
    from fastnn.encoders.elmo.model import Elmo
    from fastnn.encoders.transformer.model import Bert
    from fastnn.encoders.words.vectors import WordVectors
    from fastnn.encoders.words.word2vec import Word2Vec
    from fastnn.tasks.answerer import Answerer
    from fastnn.tasks.classifier import Classifier
    from fastnn.tasks.embedder import Embedder
    from fastnn.tasks.reranker import Reranker
    from fastnn.tasks.tagger import Tagger

    Loaded = Answerer | Bert | Classifier | Elmo | Embedder | Reranker | Tagger | Word2Vec | WordVectors

_KINDS = ("answerer", "bert", "classifier", "elmo", "embedder", "reranker", "tagger")  # each names its class


@opens_model
def load(name_or_path: PathLike, *, revision: str | None = None, **options: Any) -> "Loaded":
    """Opens a hub name, a folder or a file of word vectors, and passes `options` to its class's `load`.

    `revision` is a branch, a tag or a commit of a hub model.
    BERT, ELMo and the tasks take `precision`, `long_text` and `max_length`, and on BERT `lowercase`. An
    Embedder also takes `query_prompt`, `document_prompt` and `truncate_dim`, and an Answerer `no_answer`.
    Word vectors take `limit` and `encoding`.
    """
    if not is_path(name_or_path):
        raise TypeError(f"expected the name or path of a model, not a {type(name_or_path).__name__}")
    files, elmo_options = locate(name_or_path, revision)
    name = "WordVectors" if files is None else "Elmo" if elmo_options else _class_name(files)
    if name.startswith("Word") and (
        unknown := options.keys() - ({"limit", "encoding"} if name == "WordVectors" else set())
    ):
        raise TypeError(f"{min(unknown)}= does not apply to the word vectors in {name_or_path}; leave it out")
    if files and files.commit:  # the class must open the very files that chose it
        name_or_path, options["revision"] = files.name, files.commit
    model: Loaded = exported(name).load(name_or_path, **options)
    return model


def _class_name(files: ModelFiles) -> str:
    manifest = files.manifest
    if manifest is None:
        return "Elmo" if holds_elmo(files) else _published_class(files)
    if manifest.kind == "word2vec":
        return "Word2Vec" if "training" in manifest.settings else "WordVectors"
    if manifest.kind not in _KINDS:
        raise ValueError(
            f"{files.name} holds a {manifest.kind!r}, which this fastnn does not know; upgrade it"
        )
    return manifest.kind.title()


def _published_class(files: ModelFiles) -> str:
    """By the heads that are there, since "architectures" often names another."""
    _, _, config, heads = read_network(files)
    if "sequence.weight" in heads:
        says_so = config.keys() & {"sentence_transformers", "sbert_ce_default_activation_function"}
        if len(heads["sequence.weight"]) > 1:
            return "Classifier"
        ranks = says_so or not config.get("problem_type") or files.find("modules.json")
        return "Reranker" if ranks else "Classifier"
    if "token.weight" in heads:
        return "Tagger"
    if "span.weight" in heads:
        return "Answerer"
    return "Embedder" if files.find("modules.json") else "Bert"
