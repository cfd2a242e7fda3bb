"""The native parsers on damaged input. FASTNN_FUZZ_ROUNDS lengthens the search."""

import os
import random

import numpy as np
from numpy.testing import assert_array_equal

from fastnn.backend import reference

ROUNDS = int(os.environ.get("FASTNN_FUZZ_ROUNDS", 300))
SPLINTERS = [
    *(bytes([byte]) for byte in b" \t\r\n\v\f\0\x1f\xff+-.eE0_,"),
    *b"nan inf 0x1p3 e-999 e999 1e-46 3.4028236e38".split(),
    "字".encode(),
    b"9" * 400,
    b"\n" * 70,
    b"ab " * 700,
    b"x" * 2047,
]


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randrange(5)):
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 0, 1, 3, len(data)])
        data[start:end] = rng.choice([rng.choice(SPLINTERS), rng.randbytes(2), data[:start], b""])
    return bytes(data)


def assert_damage_is_parsed_alike(native, parser, encode_row):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        rows, width = rng.randrange(6), rng.randint(1, 4)
        matrix = np.array([[rng.gauss(0, 1) for _ in range(width)] for _ in range(rng.randrange(6))], "f")
        data = damaged(rng, b"".join(b"word " + encode_row(row) for row in matrix))
        found, expected = np.zeros((rows, width), np.float32), np.zeros((rows, width), np.float32)
        _, filled, _ = result = getattr(native, parser)(data, found)
        assert result == getattr(reference, parser)(data, expected), data
        assert found[:filled].tobytes() == expected[:filled].tobytes(), data


def test_damaged_text_vectors(native):
    assert_damage_is_parsed_alike(native, "parse_text_vectors", lambda row: reference.format_rows(row[None]))


def test_damaged_binary_vectors(native):
    assert_damage_is_parsed_alike(native, "parse_binary_vectors", np.ndarray.tobytes)


def test_any_bytes_are_numbered_by_their_tokens(native):
    for seed in range(ROUNDS):
        rng, table, numbers = random.Random(seed), native.token_table(), {b"": 0}
        for _ in range(3):
            text = damaged(rng, bytes(rng.choices(b"aaabb \n", k=rng.choice([0, 9, 2047, 2048, 5000]))))
            tokens = [token for line in text.split(b"\n") for token in [*line.split(), b""]][:-1]
            assert_array_equal(table.scan(text), [numbers.setdefault(t, len(numbers)) for t in tokens])
        assert len(table) == len(numbers)
