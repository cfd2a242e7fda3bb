import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.support.metrics import Tally
from fastnn.text.tags import TagDecoder, entity_spans, inside_tag, marks_entities, to_bio

BIO = ["O", "B-a", "I-a", "B-b", "I-b"]
BIOES = [*BIO, "E-a", "S-a", "E-b", "S-b"]


@pytest.mark.parametrize(
    "tags",
    ["I-a I-a I-a B-a O I-b", "B-a I-a E-a S-a O S-b", "B-a I-a L-a U-a O U-b", "B_a M_a E_a S_a O S_b"],
)
def test_every_scheme_converts_to_bio(tags):
    assert marks_entities(tags.split())
    assert to_bio(tags.split()) == ["B-a", "I-a", "I-a", "B-a", "O", "B-b"]


def test_segmentation_and_plain_tags():
    assert to_bio(list("BMES")) == list("BIIB")
    assert marks_entities("BMES")
    assert not any(map(marks_entities, [["NOUN", "X"], ["B", "N"], ["-LRB-"], ["O"]]))
    assert [inside_tag(tag) for tag in ["B-a", "I-a", "O", "BE"]] == ["I-a", "I-a", "O", "BE"]


@pytest.mark.parametrize(
    ("labels", "grammar"), [(BIO, r"(O|B-(.)(I-\2)*)*"), (BIOES, r"(O|S-.|B-(.)(I-\2)*E-\2)*")]
)
@given(seed=st.integers(0, 2**32 - 1), length=st.integers(0, 3))
def test_the_decoder_finds_the_best_valid_sequence(labels, grammar, seed, length):
    scores = np.random.default_rng(seed).standard_normal((length, len(labels)))
    paths = itertools.product(range(len(labels)), repeat=length)
    valid = [path for path in paths if re.fullmatch(grammar, "".join(labels[i] for i in path))]
    best = max(valid, key=lambda path: sum(row[i] for row, i in zip(scores, path, strict=True)))
    assert tuple(TagDecoder(labels).decode(scores, [length])) == best
    assert tuple(TagDecoder(labels).decode(np.vstack([scores, scores]), [0, length, 0, length])) == 2 * best


def test_inside_may_open_an_entity_for_iob1_models():
    scores = np.log([[0.3, 0.1, 0.6]])
    assert TagDecoder(BIO[:3]).decode(scores, [1]) == [0]
    assert TagDecoder(BIO[:3], inside_opens=True).decode(scores, [1]) == [2]
    assert TagDecoder(["O", "B-b", "I-a"]).decode(scores, [1]) == [2]
    assert TagDecoder(["N", "B", "I"]).decode(scores, [1]) == [2]


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore:F-score is ill-defined")
@given(st.lists(st.tuples(st.sampled_from(BIOES), st.sampled_from(BIOES)), min_size=1, max_size=12))
def test_spans_and_scores_match_seqeval(pairs):
    peer = pytest.importorskip("seqeval.metrics.sequence_labeling")
    true, predicted = map(list, zip(*pairs, strict=True))
    assert entity_spans(true) == [(label, start, last + 1) for label, start, last in peer.get_entities(true)]
    tally = Tally()
    tally.add(entity_spans(true), entity_spans(predicted))
    assert tally.overall()["f1"] == pytest.approx(peer.f1_score([true], [predicted]))
