"""Seeded damage to good input. A reader may accept it or refuse it, and may do nothing else."""

import re

import numpy as np

from splat_slam.errors import InputError

WORDS = [
    *b"nan inf -1 0 1e999 1e-999 -0 0x10 1_0 null true [] {} [[ ' \" , ; : # *a &a ! ../x \\ \0 \xff \n".split(b" "),
    *(b"", b"9" * 30, b"9" * 5000, b"!!bool x", b"!!timestamp x", b"2027-13-45", "²٣".encode()),
]


def damaged_bytes(data, count, seed=0):
    """Cut, overwritten, shortened or lengthened; half of the time near the start, where the sizes are."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        at = int(rng.integers(min(len(data), rng.choice([64, len(data)]))))
        size = int(rng.integers(1, 5))
        new = rng.bytes(size) if rng.random() < 0.6 else bytes([rng.choice([0, 127, 255])]) * size
        head, tail = data[:at], data[at + size :]
        yield (head, head + new + tail, head + new + tail, head + tail, head + new + data[at:])[rng.integers(5)]


def damaged_text(data, count, seed=0):
    """Also with one word or number put in the place of another."""
    rng, words = np.random.default_rng(seed), list(re.finditer(rb"[\w.+-]+", data))
    yield from damaged_bytes(data, count // 3, seed)
    for _ in range(count - count // 3):
        word = words[rng.integers(len(words))]
        yield data[: word.start()] + WORDS[rng.integers(len(WORDS))] + data[word.end() :]


def accepted(read, inputs):
    """The results for those that were not refused. Some must be refused, each in one line."""
    results, refusals = [], []
    for each in inputs:
        try:
            results.append(read(each))
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert [text for text in refusals if not text or "\n" in text] == []
    return results
