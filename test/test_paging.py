import copy
import errno
import os
import random

import pytest

from splat_slam import paging
from splat_slam.paging import Blob, Pager


@pytest.fixture
def pager(monkeypatch):
    monkeypatch.setattr(paging, "PAGER", pager := Pager())
    pager.budget_bytes = 25_000
    return pager


def test_what_was_read_longest_ago_goes_to_disk_and_comes_back(pager):
    blobs = [Blob(bytes([number]) * 10_000) for number in range(10)]
    assert (pager.memory_bytes, pager.disk_bytes) == (20_000, 80_000)
    assert [blob.read() for blob in blobs] == [bytes([number]) * 10_000 for number in range(10)]
    assert pager.memory_bytes == 20_000


def test_what_nobody_holds_leaves_memory_and_disk(pager):
    blobs = [Blob(bytes(10_000)) for _ in range(10)]
    twin = copy.copy(blobs[0])
    blobs.clear()
    Blob(b"")
    assert pager.memory_bytes + pager.disk_bytes == 10_000
    assert twin.read() == bytes(10_000)


def test_a_full_disk_loses_nothing_and_is_named(pager, monkeypatch):
    def write(descriptor, data, offset, write=os.pwrite):
        if offset > 200_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data[: 200_000 - offset], offset)

    monkeypatch.setattr(os, "pwrite", write)
    chance, held = random.Random(0), {}
    for _ in range(300):
        data = chance.randbytes(chance.randrange(80_000))
        held[chance.randrange(20)] = Blob(data), data
        blob, expected = chance.choice(list(held.values()))
        assert blob.read() == expected
    assert pager.disk_bytes > 0
    assert "No space left" in pager.problem
