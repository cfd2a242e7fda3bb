import json

import pytest

from fastnn import Bert

DAMAGE = [
    ("config.json", {"num_attention_heads": 5}),
    ("config.json", {"hidden_act": "unheard-of"}),
    ("config.json", {"hidden_size": 64}),
    ("tokenizer_config.json", {"model_max_length": 1}),
]


@pytest.mark.parametrize(("name", "settings"), DAMAGE, ids=str)
def test_a_damaged_base_gets_the_error_of_load(task, checkpoint, name, settings):
    path = checkpoint / name
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
    messages = set()
    for opening in (task.cls.load, task.train):
        with pytest.raises(ValueError, match=checkpoint.name) as caught:
            opening(checkpoint)
        messages.add(str(caught.value))
    [message] = messages
    assert str(checkpoint) in message
    assert "\n" not in message
    with pytest.raises(ValueError, match=checkpoint.name):
        Bert.train(["a cat sat"], base=checkpoint)
