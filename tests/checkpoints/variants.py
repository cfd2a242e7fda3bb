"""Tiny checkpoints with one setting changed, and what each must then do."""

import json
import string

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from tests.tiny import VOCABULARY, tiny_bert

EXACT = {"precision": "float32", "long_text": "truncate"}
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
SETTINGS = "tokenizer_config.json"


def edit(path, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def edit_model(folder, **changes):
    """Changes the "model" of tokenizer.json."""
    path = folder / "tokenizer.json"
    edit(path, model=json.loads(path.read_text())["model"] | changes)


def bert(folder):
    """With two spare embeddings, and a head for pairs."""
    config = {"vocab_size": len(VOCABULARY) + 2, "id2label": {"0": "LABEL_0"}}
    tiny_bert(folder, heads={"summary": 32, "sequence": 1}, config=config)
    (folder / SETTINGS).write_text("{}")
    return folder


def bert_with_vocab_txt(folder):
    (bert(folder) / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    return folder


def _with_tokenizer(folder, family, tokenizer):
    tiny_bert(folder, family, {"summary": 32, "sequence": 1}, {"vocab_size": tokenizer.get_vocab_size()})
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / SETTINGS).write_text("{}")
    return folder


def roberta(folder):
    merges = [("c", "a"), ("ca", "t"), ("Ġ", "cat"), ("Ġ", "a")]
    entries = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges), "Ġdog"]
    tokenizer = Tokenizer(models.BPE({entry: number for number, entry in enumerate(entries)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _with_tokenizer(folder, "roberta", tokenizer)


def roberta_with_vocab_json(folder):
    path = roberta(folder) / "tokenizer.json"
    Tokenizer.from_file(str(path)).model.save(str(folder))
    path.unlink()
    return folder


def xlm_roberta(folder):
    entries = [*SPECIAL, "▁", "▁cat", *string.ascii_lowercase]
    tokenizer = Tokenizer(models.Unigram([(entry, -1.0) for entry in entries], 3))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Metaspace()
    return _with_tokenizer(folder, "xlm-roberta", tokenizer)


def with_modules(folder, *kinds, model_type=None, **transformer):
    """Adds the files of sentence-transformers: a Transformer with these settings, then `kinds`."""
    paths = {"Transformer": "", **{kind: f"{at}_{kind}" for at, kind in enumerate(kinds, 1)}}
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (kind, path) in enumerate(paths.items())
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    edit(folder / "sentence_bert_config.json", **transformer)
    edit(folder / "config_sentence_transformers.json", model_type=model_type or "SentenceTransformer")
    if "Pooling" in kinds:
        edit(folder / "1_Pooling" / "config.json", embedding_dimension=32, pooling_mode="mean")
    return folder
