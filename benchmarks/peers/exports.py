"""Converts a model for each runtime. Every function writes to `path`."""

import json
import warnings

import torch
import transformers
from sentence_transformers import SentenceTransformer

from benchmarks import inputs
from benchmarks.cache import exported
from benchmarks.peers.runtimes import Frontend, onnx_graph

EAGER = {"attn_implementation": "eager"}  # the form of attention that the runtimes' fusions recognise


def description(model, path):
    """What a runtime needs around the network: the tokenizer, its limit and the pooling."""
    embedder = SentenceTransformer(model, device="cpu")
    modules = [type(module).__name__ for module in embedder]
    if modules[2:] not in ([], ["Normalize"]) or embedder[1].pooling_mode not in ("mean", "cls"):
        raise ValueError(f"{model}: only mean or [CLS] pooling can be exported; choose others with --library")
    tokenizer = embedder.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(embedder.max_seq_length)
    fields = {"tokenizer": tokenizer.to_str(), "pad_id": embedder.tokenizer.pad_token_id}
    path.write_text(json.dumps(fields | {"pooling": embedder[1].pooling_mode, "unit": len(modules) == 3}))


class _Network(torch.nn.Module):
    def __init__(self, network, names, outputs):
        super().__init__()
        self.network, self.names, self.outputs = network, names, outputs

    def forward(self, *tensors):
        return self.network(**dict(zip(self.names, tensors, strict=True))).to_tuple()[: self.outputs]


def _export(network, names, outputs, path):
    example = torch.ones(2, 8, dtype=torch.int64).triu().flip(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Network(network, names, len(outputs)).eval(),
            tuple(example.clone() for _ in names),
            path,
            input_names=names,
            output_names=outputs,
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in [*names, *outputs]},
            opset_version=17,
            dynamo=False,
        )


def onnx(model, path):
    encoder = SentenceTransformer(model, device="cpu", model_kwargs=EAGER)[0].auto_model
    _export(encoder, ["input_ids", "attention_mask"], ["states"], path)


def onnx_with_head(architecture, model, path):
    network = getattr(transformers, architecture).from_pretrained(model, **EAGER)
    names = ["input_ids", "attention_mask", *["token_type_ids"] * hasattr(network.config, "type_vocab_size")]
    _export(network, names, ["starts", "ends"] if "Answering" in architecture else ["logits"], path)


def onnx_fused(model, path):
    from onnxruntime.transformers.optimizer import optimize_model

    config = transformers.AutoConfig.from_pretrained(model)
    shape = {"num_heads": config.num_attention_heads, "hidden_size": config.hidden_size}
    fused = optimize_model(str(exported("onnx", model)), "bert", **shape, opt_level=0)
    if not fused.get_fused_operator_statistics()["Attention"]:
        warnings.warn(f"ONNX Runtime did not fuse the attention of {model}", stacklevel=1)
    fused.save_model_to_file(str(path))


def onnx_int8(model, graph, path):
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    # Shape inference cannot see through the fused operators.
    hints = {"DefaultTensorType": TensorProto.FLOAT}
    operators = ["MatMul", "Attention"]
    quantize_dynamic(onnx_graph(model, graph), path, operators, per_channel=True, extra_options=hints)


def openvino_int8(model, path):
    """NNCF's post-training quantisation, calibrated on text that is not timed."""
    import nncf
    import openvino

    frontend = Frontend(model)
    texts = [document[0] for document in inputs.documents()[:100]]
    samples = nncf.Dataset([frontend.pad([ids]) for ids in frontend.tokenize(texts)])
    network = openvino.Core().read_model(exported("onnx", model))
    quantised = nncf.quantize(network, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(texts))
    path.mkdir()
    openvino.save_model(quantised, path / "model.xml", compress_to_fp16=False)


def ctranslate2(model, path):
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(model).convert(str(path))
