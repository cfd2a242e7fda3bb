"""Strings to vectors on ONNX Runtime, OpenVINO and CTranslate2."""

import functools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tokenizers import Tokenizer

from benchmarks.cache import exported


class Frontend:
    """What these runtimes leave to their caller: tokenising, batching and pooling."""

    def __init__(self, model):
        self._fields = json.loads(exported("description", model).read_text())
        self._tokenizer = Tokenizer.from_str(self._fields["tokenizer"])

    def tokenize(self, texts):
        return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)]

    def lengths(self, texts):
        return [len(ids) for ids in self.tokenize(texts)]

    def pad(self, rows):
        ids = np.full((len(rows), max(map(len, rows))), self._fields["pad_id"], np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        return {"input_ids": ids, "attention_mask": mask}

    def pool(self, states, mask):
        if self._fields["pooling"] == "cls":
            vectors = states[:, 0].copy()
        else:
            # einsum keeps off BLAS, whose threads would fight the runtime's.
            vectors = np.einsum("btw,bt->bw", states, (mask / mask.sum(1, keepdims=True)).astype(np.float32))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if self._fields["unit"] else vectors


def _batches(rows, budget):
    """Indices, longest row first, in groups that pad to at most `budget` tokens."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    start = 0
    while start < len(order):
        size = max(1, budget // len(rows[order[start]]))
        yield order[start : start + size]
        start += size


class Runtime:
    """A subclass gives `open(streams, **variant)`: a thread-safe function from padded inputs to states."""

    def __init__(self, model, precision, threads):
        self.model, self.precision, self.threads = model, precision, threads
        self._frontend = Frontend(model)
        self._engine = functools.lru_cache(1)(self.open)
        self._pool = functools.cache(ThreadPoolExecutor)

    def __call__(self, texts, token_budget=512, streams=1, **variant):
        """`streams` batches run side by side, each on its share of the threads."""
        engine, rows = self._engine(streams, **variant), self._frontend.tokenize(texts)

        def embed(batch):
            padded = self._frontend.pad([rows[index] for index in batch])
            return self._frontend.pool(engine(padded), padded["attention_mask"])

        batches = list(_batches(rows, token_budget))
        parts = (map if streams == 1 else self._pool(streams).map)(embed, batches)
        return np.concatenate(list(parts))[np.argsort(np.concatenate(batches))]


class OnnxRuntime(Runtime):
    def open(self, streams, graph="plain"):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads // streams
        path = (
            exported("onnx_int8", self.model, graph)
            if self.precision == "int8"
            else onnx_graph(self.model, graph)
        )
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda padded: session.run(None, padded)[0]


def onnx_graph(model, graph):
    """The "plain" export, or the one "fused" by ONNX Runtime's optimiser for transformers."""
    return exported({"plain": "onnx", "fused": "onnx_fused"}[graph], model)


class OpenVino(Runtime):
    def open(self, streams):
        import openvino

        config = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": self.threads}
        if self.precision == "int8":
            path = exported("openvino_int8", self.model) / "model.xml"
        else:
            path = exported("onnx", self.model)
            config["INFERENCE_PRECISION_HINT"] = "bf16" if self.precision == "bf16" else "f32"
        compiled = openvino.Core().compile_model(path, "CPU", config)
        request = functools.cache(lambda thread: compiled.create_infer_request())
        shared = {"share_inputs": True, "share_outputs": True}
        return lambda padded: request(threading.get_ident()).infer(padded, **shared)[0]


class CTranslate2(Runtime):
    def open(self, streams):
        from ctranslate2 import Encoder, StorageView

        path, threads = str(exported("ctranslate2", self.model)), self.threads // streams
        encoder = Encoder(path, compute_type=self.precision, inter_threads=streams, intra_threads=threads)

        def states(padded):
            ids, lengths = padded["input_ids"].astype(np.int32), padded["attention_mask"].sum(1, np.int32)
            output = encoder.forward_batch(StorageView.from_array(ids), StorageView.from_array(lengths))
            return np.asarray(output.last_hidden_state)

        return states
