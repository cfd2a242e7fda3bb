import numpy as np
import pytest

import fastnn
from fastnn import optim
from fastnn.autograd.tape import Tape
from fastnn.encoders.transformer.families import FAMILIES
from fastnn.encoders.transformer.pretraining_heads import PretrainingHeads
from fastnn.text.batch import Batch
from tests.support import data_path, hub_model
from tests.tiny import tiny_bert

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.peer

TEXTS = [
    "the cat sat on the mat .",
    "a dog",
    "museums in paris are amazing , i live in berlin " * 5,
    "a [PAD] film",
]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def their_model(folder, auto="AutoModelForMaskedLM"):
    return (
        getattr(transformers, auto)
        .from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
        .eval()
    )


def with_masked_head(folder, base):
    """The base, with a random masked-word head that transformers made and saved."""
    torch.manual_seed(0)
    their_model(base).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(folder)
    return folder


def padded(windows, padding):
    rows = [torch.tensor(window.ids, dtype=torch.long) for window in windows]
    mask = torch.nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
    return {"input_ids": torch.nn.utils.rnn.pad_sequence(rows, True, padding), "attention_mask": mask}


class Twins:
    """One masked-word model in both libraries, and the same loss: to tell each token from its state."""

    def __init__(self, folder, precision):
        self.theirs, self.bert = their_model(folder), fastnn.Bert.load(folder, precision=precision)
        encoder = self.bert.encoder
        self.heads = PretrainingHeads(encoder.network, encoder.heads, tied=True)
        self.heads.masked.decoder.set_precision(precision)
        self.ours = fastnn.nn.Module()
        self.ours.network, self.ours.head = encoder.network, self.heads.masked
        self.batch = Batch(
            [self.bert.windowing.single(row.ids)[0] for row in encoder.tokenizer.tokenize(TEXTS[:3])]
        )
        self.labels = np.roll(self.batch.ids, 1)

    def our_gradients(self):
        parameters = self.ours.parameters()
        with Tape(parameters.values()) as tape:
            loss = self.heads.masked.losses(self.ours.network(self.batch), self.labels).mean()
        return float(loss), dict(zip(parameters, tape.gradients(loss), strict=True))

    def their_loss(self):
        inputs = padded(self.batch.windows, self.theirs.config.pad_token_id)
        logits = self.theirs(**inputs).logits[inputs["attention_mask"].bool()]
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(self.labels, dtype=torch.long))
        self.theirs.zero_grad()
        loss.backward()
        return loss.item()

    def gradient_error(self, scratch):
        """Our gradients travel to their names as a saved checkpoint."""
        self.their_loss()
        for name, gradient in self.our_gradients()[1].items():
            self.ours.parameters()[name].assign(gradient)
        self.bert.encoder.write(scratch, self.heads.stored(with_next=False), {}, None)
        ours = dict(their_model(scratch).named_parameters())
        pairs = [
            (ours[name].detach(), value.grad)
            for name, value in self.theirs.named_parameters()
            if value.grad is not None
        ]
        return float(sum(((a - b) ** 2).sum() for a, b in pairs) / sum((b**2).sum() for _, b in pairs)) ** 0.5


@pytest.fixture(params=FAMILIES)
def tiny(request, tmp_path):
    return with_masked_head(tmp_path / "masked", tiny_bert(tmp_path / "base", request.param, positions=130))


@torch.no_grad()
def test_states_and_attentions_match(tiny):
    bert, theirs = fastnn.Bert.load(tiny, precision="float32"), their_model(tiny)
    for text in [*TEXTS, "a b c " * 40]:
        ids = transformers.AutoTokenizer.from_pretrained(tiny)(text, return_tensors="pt").input_ids
        output = theirs(ids, output_hidden_states=True, output_attentions=True)
        np.testing.assert_allclose(bert.hidden_states(text), torch.cat(output.hidden_states), atol=1e-5)
        np.testing.assert_allclose(bert.attentions(text), torch.cat(output.attentions), atol=1e-5)


@pytest.mark.parametrize(("precision", "limit"), [("float32", 1e-4), ("int16", 1e-2)])
def test_gradients_match(tiny, precision, limit, tmp_path):
    assert Twins(tiny, precision).gradient_error(tmp_path / "gradients") < limit


@pytest.mark.parametrize(("precision", "limit"), [("float32", 1e-4), ("int16", 1e-2)])
@pytest.mark.parametrize(
    "base", [MINILM, pytest.param("google-bert/bert-base-uncased", marks=pytest.mark.large)]
)
def test_gradients_of_a_published_model_match(base, precision, limit, tmp_path):
    twins = Twins(with_masked_head(tmp_path / "masked", hub_model(base)), precision)
    error = twins.gradient_error(tmp_path / "gradients")
    print(f"{base}, {precision}: relative gradient error {error:.1e}")
    assert error < limit


@pytest.mark.parametrize(("precision", "limit"), [("float32", 1e-4), ("int16", 1e-3)])
def test_twenty_adamw_steps_track_the_losses(tiny, precision, limit):
    twins = Twins(tiny, precision)
    groups = [
        {
            "params": [p for p in twins.theirs.parameters() if (p.ndim > 1) == decays],
            "weight_decay": 0.01 * decays,
        }
        for decays in (True, False)
    ]
    ours, theirs, losses = optim.AdamW(twins.ours, 1e-3), torch.optim.AdamW(groups, 1e-3), []
    for _ in range(20):
        loss, gradients = twins.our_gradients()
        losses.append((loss, twins.their_loss()))
        ours.step(gradients)
        theirs.step()
    np.testing.assert_allclose(*zip(*losses, strict=True), atol=limit)
    assert losses[-1][0] < losses[0][0] - 0.5


@torch.no_grad()
@pytest.mark.parametrize("positions", ["learned", "sinusoidal"])
def test_a_pretrained_model_opens_whole_in_transformers(positions, tmp_path):
    bert = fastnn.Bert.train(
        TEXTS, layers=1, hidden_size=32, positions=positions, epochs=20, precision="float32"
    )
    bert.save(tmp_path)
    theirs, report = transformers.AutoModelForPreTraining.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    inputs = tokenizer("the [MASK] sat", return_tensors="pt")
    [words] = theirs(**inputs).prediction_logits[inputs.input_ids == tokenizer.mask_token_id].softmax(1)
    (guess,) = bert.fill_mask("the [MASK] sat", top_k=1)[0]
    assert guess == (tokenizer.decode(words.argmax()), pytest.approx(float(words.max()), abs=1e-5))
    follows = (
        theirs(**tokenizer("the cat", "a dog", return_tensors="pt")).seq_relationship_logits[0].softmax(0)
    )
    assert bert.next_sentence("the cat", "a dog") == pytest.approx(float(follows[0]), abs=1e-5)


@torch.no_grad()
@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("google-bert/bert-base-uncased", "stsb-en-open"),
        ("google-bert/bert-base-chinese", "kdconv-topic-zh"),
        ("FacebookAI/roberta-base", "stsb-en-open"),
        ("FacebookAI/xlm-roberta-base", "kdconv-topic-zh"),
    ],
)
def test_published_encoders_match(name, data):
    """Each sentence hides every fourth token, for a thousand masks in all."""
    exact, default = fastnn.Bert.load(hub_model(name), precision="float32"), fastnn.Bert.load(name)
    theirs, tokenizer = their_model(name), transformers.AutoTokenizer.from_pretrained(name)
    vectors, logits, same = [], [], []
    for line in data_path(f"{data}/dev.tsv").read_text().splitlines()[1:]:
        text = line.split("\t")[0]
        for start, end in tokenizer(text, return_offsets_mapping=True).offset_mapping[-2:0:-4]:
            text = text[:start] + tokenizer.mask_token + text[end:]
        inputs = tokenizer(text, return_tensors="pt")
        output, masks = (
            theirs(**inputs, output_hidden_states=True),
            inputs.input_ids[0] == tokenizer.mask_token_id,
        )
        states = exact.hidden_states(text)[-1]
        vectors.append(np.abs(states.mean(0) - output.hidden_states[-1][0].mean(0).numpy()).max())
        ours = exact._heads.masked.logits(fastnn.nn.Tensor(states[masks.numpy()])).data
        logits.append(np.abs(ours - output.logits[0, masks].numpy()).max())
        best = [default.encoder.tokenizer.token_text(token) for token in output.logits[0, masks].argmax(1)]
        same += [
            guesses[0].label == word for guesses, word in zip(default.fill_mask(text, 1), best, strict=True)
        ]
        if len(same) >= 1000:
            break
    print(
        f"{name}: vectors {max(vectors):.1e}, logits {max(logits):.1e}, {sum(same)} of {len(same)} top words"
    )
    assert max(vectors) < 1e-4 and max(logits) < 1e-3 and np.mean(same) >= 0.999
