"""The jobs of Classifier and Tagger on ELMo, on word vectors and on no base, against PyTorch."""

from functools import partial

from benchmarks.wide import elmo, texts, words
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized

BATCH_SIZE, TRAINED_ON = 32, 500
BATCH_SIZES = {"batch_size": (16, 32, 64, 128, 256, 512)}
# task: its data, the method that predicts, and what that reads.
TASKS = {
    "Classifier": (texts.labelled, "predict", texts.plain),
    "Tagger": (texts.tagged, "tag_sentences", texts.words),
}
# task and base: the language, and how many items to train on and to predict.
CASES = {
    ("Classifier", "no base"): ("Chinese", 2000),
    ("Classifier", "word vectors"): ("English", 2000),
    ("Tagger", "no base"): ("Chinese", 2000),
    ("Tagger", "ELMo"): ("English", 100),
}


def _base(name):
    import fastnn
    from benchmarks.elmo import random_elmo

    if name == "ELMo":
        return random_elmo("small")
    return fastnn.WordVectors.load(words.vector_file()) if name == "word vectors" else None


def _trainer(library, task, base):
    if library == OURS:
        import fastnn

        return partial(getattr(fastnn, task).train, base=_base(base), epochs=1, batch_size=BATCH_SIZE)
    from benchmarks.peers import torch_word_tasks as peer

    return partial(getattr(peer, task), peer.converted(_base(base), "bf16" in library), batch_size=BATCH_SIZE)


def _predictor(library, task, base):
    (data, method, _), (language, _) = TASKS[task], CASES[task, base]
    predict = getattr(_trainer(library, task, base)(data(language)[:TRAINED_ON]), method)
    return predict if library == OURS else partial(predict, batch_size=BATCH_SIZE)


def jobs(options):
    for (task, base), (language, count) in CASES.items():
        data, method, unlabelled = TASKS[task]
        peer = elmo.peer_name(options) if base == "ELMo" else "PyTorch"
        for call, build, read, axes in (
            ("train", _trainer, data, {}),
            (method, _predictor, unlabelled, BATCH_SIZES),
        ):
            builds = {name: partial(build, name, task, base) for name in (OURS, peer)}
            yield Job(f"{task}.{call}", base, builds, sized(read, count, language=language), {peer: axes})
