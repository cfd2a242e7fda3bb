"""How each command's time and memory grow when its input is ten times as large.

The text is made up and the models are tiny, so that the input decides the figures and not the model.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, print_target

FACTOR = 10
LINES = 2000  # of the usual input
WORDS_A_LINE = 20
VOCABULARY = 2000
BERT = "--layers 1 --hidden-size 32 --heads 1 --vocab-size 3000 --max-length 128"
ELMO = "--layers 1 --cell-size 16 --projection-size 8 --embeddings words --samples 64"
TASKS = {
    "classifier": "labelled",
    "tagger": "tagged",
    "answerer": "questions",
    "embedder": "scored",
    "reranker": "scored",
}
# Each command, with {} for its input; the input's form; and its usual size, in units of LINES.
TRAINING = {
    "train word2vec": ("{} --vector-size 16", "text", 10),
    "train elmo": ("{} " + ELMO, "text", 1),
    "train bert": ("{} " + BERT, "documents", 1),
    **{f"train {task}": ("{} --base bert", form, 1) for task, form in TASKS.items()},
}
COMMANDS = {
    **{name: (f"{name} {rest} --epochs 1 -o out", *data) for name, (rest, *data) in TRAINING.items()},
    "evaluate word2vec": ("evaluate word2vec {}", "text", 10),
    "evaluate elmo": ("evaluate elmo {}", "text", 1),
    "evaluate bert": ("evaluate bert {}", "documents", 1),
    **{f"evaluate {task}": (f"evaluate {task} {{}}", form, 1) for task, form in TASKS.items()},
    "evaluate vectors": ("evaluate vectors.txt {}", "analogies", 1),
    "similar": ("similar {} w1", "vectors", 10),
    "embed": ("embed embedder {} -o out.npy", "text", 1),
    "classify": ("classify classifier {}", "text", 1),
    "tag": ("tag tagger {}", "text", 1),
    "fill-mask": ("fill-mask bert {}", "masked", 1),
    "answer": ("answer answerer tell {}", "text", 1),
    "answer --whole": ("answer answerer tell {} --whole", "text", 1),
    "search": ("search embedder tell {}", "text", 1),
    "search --vectors": ("search embedder tell {0} --vectors {0}.npy", "text", 10),
    "search --rerank": ("search embedder tell {} --rerank reranker", "text", 1),
}
# The child reports its own peak: the one that its parent could ask for starts from the parent's.
MEASURED = """
import sys, time
from fastnn.cli import main
status = main()
from benchmarks.machine import peak_megabytes
print(time.process_time(), peak_megabytes(), file=sys.stderr)
sys.exit(status)
"""


@cache
def sentences():
    """Distinct lines of words with Zipf's frequencies."""
    rng = np.random.default_rng(0)
    words = np.array(
        ["".join(rng.choice(list("aeioubdklmnprst"), rng.integers(2, 8))) for _ in range(VOCABULARY)]
    )
    shares = 1 / np.arange(1, VOCABULARY + 1)
    rows = rng.choice(words, (FACTOR * LINES, WORDS_A_LINE - 1), p=shares / shares.sum())
    return [" ".join(row) + " ." for row in rows.tolist()]


def text(texts):
    return "".join(line + "\n" for line in texts)


def documents(texts):
    return "".join(line + "\n" + "\n" * (at % 20 == 0) for at, line in enumerate(texts))


def masked(texts):
    return text(line.replace(" .", " [MASK] .") for line in texts)


def labelled(texts):
    return text(json.dumps({"text": line, "label": at % 2}) for at, line in enumerate(texts))


def scored(texts):
    rows = (
        {"query": sentences()[at // 10][:30], "text": line, "score": at % 2} for at, line in enumerate(texts)
    )
    return text(map(json.dumps, rows))


def tagged(texts):
    return text(
        text(f"{word}\t{'B-X' if word[0] == 'a' else 'O'}" for word in line.split()) for line in texts
    )


def questions(texts):
    def paragraph(at, line):
        answer = {"text": line.partition(" ")[0], "answer_start": 0}
        return {"context": line, "qas": [{"id": str(at), "question": "tell", "answers": [answer]}]}

    return json.dumps({"data": [{"paragraphs": [paragraph(*each) for each in enumerate(texts)]}]})


def analogies(texts):
    rows = np.random.default_rng(0).integers(LINES, size=(len(texts), 4))
    return ": all\n" + text(" ".join(f"w{number}" for number in row) for row in rows.tolist())


def vectors(texts):
    rows = [" ".join(f"{value:.3f}" for value in row) for row in np.random.default_rng(0).random((999, 16))]
    return text(f"w{at} {rows[at % len(rows)]}" for at in range(len(texts)))


FORMS = {
    "text": (text, ".txt"),
    "documents": (documents, ".txt"),
    "masked": (masked, ".txt"),
    "labelled": (labelled, ".jsonl"),
    "scored": (scored, ".jsonl"),
    "tagged": (tagged, ".conll"),
    "questions": (questions, ".json"),
    "analogies": (analogies, ".txt"),
    "vectors": (vectors, ".txt"),
}


class Bench:
    """A folder of inputs and models, which are made as they are needed."""

    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "vectors.txt").write_text(vectors(range(LINES)))

    def input(self, form, lines, joined=False):
        """`joined` puts all but a few of the lines into one."""
        write, suffix = FORMS[form]
        path = self.folder / f"{form}-{lines}-{joined}{suffix}"
        if not path.exists():
            texts = [sentences()[at % len(sentences())] for at in range(lines)]
            path.write_text(write([" ".join(texts[3:]), *texts[:3]] if joined else texts))
        return path.name

    def measure(self, command):
        """The processor seconds and peak megabytes of a command on one thread."""
        for model in command.split()[1:]:
            self._prepare(model, command)
        paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, *command.split()],
            cwd=self.folder,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": paths},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"fastnn {command} failed:\n{done.stderr}")
        return tuple(map(float, done.stderr.split()[-2:]))

    def _prepare(self, name, command):
        if (self.folder / name).exists() or command.startswith(f"train {name}") or f"-o {name}" in command:
            return
        if training := TRAINING.get(f"train {name}"):
            data = self.input(training[1], LINES if name == "bert" else LINES // FACTOR)
            self.measure(f"train {name} {training[0].format(data)} --epochs 1 -o {name}")
        elif name.endswith(".npy"):
            self.measure(f"embed embedder {name.removesuffix('.npy')} -o {name}")


def run(options):
    rows, ratios = [], {}
    with tempfile.TemporaryDirectory(prefix="fastnn-") as folder:
        bench = Bench(folder)
        for name in options.cases(COMMANDS):
            command, form, size = COMMANDS[name]
            lines = options.scaled(size * LINES)
            by_line = form in ("analogies", "vectors") or name.startswith(("answer --", "search --"))
            row = {"command": f"`{name}`", "lines": f"{lines:,}"}
            for shape in ("lines",) if by_line else ("lines", "one line"):
                inputs = (bench.input(form, lines * times, shape != "lines") for times in (1, FACTOR))
                (time, memory), (more_time, more_memory) = (bench.measure(command.format(i)) for i in inputs)
                row[f"s, as {shape}"] = f"{time:.1f} → {more_time:.1f}"
                row[f"MB, as {shape}"] = f"{memory:.0f} → {more_memory:.0f}"
                ratios[f"{name}, as {shape}"] = more_time / time
            rows.append(row)
    print_table(f"Processor seconds and peak memory, at the usual input and at {FACTOR} times it", rows)
    worst = max(ratios, key=ratios.get)
    print_target(f"time grows {ratios[worst]:.1f} times at most ({worst})", FACTOR, ratios[worst] <= FACTOR)
