"""The families of checkpoints, as tables over the one network. A new family is a new table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Names = Mapping[str, tuple[str, ...]]  # our module: theirs. Several are stacked along the output axis.


@dataclass(frozen=True, slots=True)
class Family:
    class_name: str  # how the names in "architectures" start
    prefix: str  # of the body's tensors, in a file that has heads
    body: Names
    heads: Names
    settings: Mapping[str, str]  # our setting: its key in config.json
    fixed: Mapping[str, object] = field(default_factory=dict)  # settings that config.json does not hold
    summary_activation: str = "tanh"
    drops_summary_input: bool = False
    defaults: Mapping[str, object] = field(default_factory=dict)  # where they are not BERT's
    synonyms: Mapping[str, str] = field(default_factory=dict)  # keys that override those of `settings`


def _body(
    layer: str, qkv: tuple[str, ...], out: str, attention_norm: str, up: str, down: str, output_norm: str
) -> dict[str, tuple[str, ...]]:
    return {
        "tokens": ("embeddings.word_embeddings",),
        "positions": ("embeddings.position_embeddings",),
        "segments": ("embeddings.token_type_embeddings",),
        "distances": ("encoder.relative_attention_bias",),
        "norm": ("embeddings.LayerNorm",),
        "layers.{i}.attention.qkv": tuple(layer + name for name in qkv),
        "layers.{i}.attention.out": (layer + out,),
        "layers.{i}.attention_norm": (layer + attention_norm,),
        "layers.{i}.up": (layer + up,),
        "layers.{i}.down": (layer + down,),
        "layers.{i}.output_norm": (layer + output_norm,),
    }


_LAYER = "encoder.layer.{i}."
_FEED_FORWARD = ("intermediate.dense", "output.dense", "output.LayerNorm")
_BERT_BODY = _body(
    _LAYER,
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    *_FEED_FORWARD,
)
_SHARED_SETTINGS = {
    "vocab_size": "vocab_size",
    "position_rows": "max_position_embeddings",
    "initializer_range": "initializer_range",
    "padding_id": "pad_token_id",
}
_BERT_SETTINGS = {
    **_SHARED_SETTINGS,
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "intermediate_size": "intermediate_size",
    "activation": "hidden_act",
    "epsilon": "layer_norm_eps",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
    "sequence_dropout": "classifier_dropout",
    "token_dropout": "classifier_dropout",
}
_TYPED_SETTINGS = {**_BERT_SETTINGS, "segment_rows": "type_vocab_size"}
_TASK_HEADS = {"token": ("classifier",), "span": ("qa_outputs",)}
_ROBERTA_HEADS = {
    **_TASK_HEADS,
    "pooler": ("pooler.dense",),  # no task reads it, but a saved copy keeps it
    "summary": ("classifier.dense",),
    "sequence": ("classifier.out_proj",),
    "masked": ("lm_head",),
    "masked.dense": ("lm_head.dense",),
    "masked.norm": ("lm_head.layer_norm",),
    "masked.decoder": ("lm_head.decoder",),
}
_AFTER_PADDING = {"positions_after_padding": True, "masked_activation": "gelu"}


def _roberta(class_name: str, vocab_size: int) -> Family:
    return Family(
        class_name,
        "roberta.",
        _BERT_BODY,
        _ROBERTA_HEADS,
        _TYPED_SETTINGS,
        _AFTER_PADDING,
        drops_summary_input=True,
        defaults={"padding_id": 1, "vocab_size": vocab_size},
    )


FAMILIES = {
    "bert": Family(
        "Bert",
        "bert.",
        _BERT_BODY,
        {
            **_TASK_HEADS,
            "summary": ("pooler.dense",),
            "sequence": ("classifier",),
            "next_sentence": ("cls.seq_relationship",),
            "masked": ("cls.predictions",),
            "masked.dense": ("cls.predictions.transform.dense",),
            "masked.norm": ("cls.predictions.transform.LayerNorm",),
            "masked.decoder": ("cls.predictions.decoder",),
        },
        _TYPED_SETTINGS,
    ),
    "distilbert": Family(
        "DistilBert",
        "distilbert.",
        _body(
            "transformer.layer.{i}.",
            ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
            "attention.out_lin",
            "sa_layer_norm",
            "ffn.lin1",
            "ffn.lin2",
            "output_layer_norm",
        ),
        {
            **_TASK_HEADS,
            "summary": ("pre_classifier",),
            "sequence": ("classifier",),
            "masked": ("vocab_projector",),
            "masked.dense": ("vocab_transform",),
            "masked.norm": ("vocab_layer_norm",),
            "masked.decoder": ("vocab_projector",),
        },
        {
            **_SHARED_SETTINGS,
            "width": "dim",
            "layers": "n_layers",
            "heads": "n_heads",
            "intermediate_size": "hidden_dim",
            "activation": "activation",
            "dropout": "dropout",
            "attention_dropout": "attention_dropout",
            "sequence_dropout": "seq_classif_dropout",
            "span_dropout": "qa_dropout",
        },
        {"segment_rows": 0},
        summary_activation="relu",
        defaults={"layers": 6, "sequence_dropout": 0.2, "span_dropout": 0.1},
        synonyms={setting: _BERT_SETTINGS[setting] for setting in ("width", "layers", "heads")},
    ),
    "roberta": _roberta("Roberta", 50265),
    "xlm-roberta": _roberta("XLMRoberta", 30522),
    "mpnet": Family(
        "MPNet",
        "mpnet.",
        _body(
            _LAYER,
            ("attention.attn.q", "attention.attn.k", "attention.attn.v"),
            "attention.attn.o",
            "attention.LayerNorm",
            *_FEED_FORWARD,
        ),
        _ROBERTA_HEADS,
        {**_BERT_SETTINGS, "distance_rows": "relative_attention_num_buckets"},
        {**_AFTER_PADDING, "segment_rows": 0, "padding_id": 1},
        drops_summary_input=True,
        defaults={"vocab_size": 30527, "distance_rows": 32},
    ),
}
