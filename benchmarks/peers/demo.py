"""What `fastnn demo` does, with gensim and a runtime, on the same docstrings."""

from gensim.models import Word2Vec
from gensim.utils import simple_preprocess

from benchmarks.inputs import MINILM, QUERY
from benchmarks.peers.runtimes import OpenVino
from fastnn.cli.docstrings import read_docstrings, source_files


def demo(precision, threads):
    def run(_):
        found = [each for module, path in source_files().items() for each in read_docstrings(module, path)]
        corpus = [simple_preprocess(text) for text in dict.fromkeys(each.text for each in found)]
        model = Word2Vec(corpus, sg=1, vector_size=64, window=8, min_count=10, epochs=20, workers=threads)
        encode = OpenVino(MINILM, precision, threads)
        vectors = encode([f"{each.name}: {each.summary}" for each in found if each.is_public])
        return model.wv.most_similar("directory"), (vectors @ encode([QUERY])[0]).argmax()

    return run
