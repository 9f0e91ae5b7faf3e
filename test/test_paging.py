import copy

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


def test_a_full_disk_loses_nothing_and_is_named(pager):
    pager._disk.execute("PRAGMA max_page_count = 8")
    blobs = [Blob(bytes([number]) * 10_000) for number in range(10)]
    assert [blob.read()[0] for blob in blobs] == list(range(10))
    assert "disk is full" in pager.problem
