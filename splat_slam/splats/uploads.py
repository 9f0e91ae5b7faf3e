"""Keeps the tables that were drawn last on the device, so that a view sends over only what has changed."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor

from splat_slam.arrays import Array
from splat_slam.paging import PAGER
from splat_slam.splats.table import rows


class Uploads:
    """Any thread may call it. It holds no more than the process may hold of chunks."""

    def __init__(self) -> None:
        self._lock, self.bytes = threading.Lock(), 0
        self._held: OrderedDict[int, tuple[Array, Tensor]] = OrderedDict()

    def joined(self, tables: Sequence[Array], device: str, degree: int = 0) -> Tensor:
        """Side by side."""
        with self._lock:
            parts = [self._upload(table[: rows(degree)], device) for table in tables]
            while self.bytes > PAGER.budget_bytes:
                self.bytes -= self._held.popitem(last=False)[1][0].nbytes
        return torch.cat([torch.empty(rows(degree), 0, device=device), *parts], dim=1)

    def _upload(self, table: Array, device: str) -> Tensor:
        """Only a table that cannot change is kept. It is known by its address, which is its own while it is held."""
        if table.flags.writeable:
            return torch.as_tensor(table, device=device)
        if (address := table.ctypes.data) not in self._held:
            self._held[address], self.bytes = (table, torch.tensor(table, device=device)), self.bytes + table.nbytes
        self._held.move_to_end(address)
        return self._held[address][1]


UPLOADS = Uploads()
