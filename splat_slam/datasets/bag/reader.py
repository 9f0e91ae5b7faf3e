"""A bag's messages, as a stream or one by one, whatever its format."""

import itertools
import re
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PosixPath
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import quote

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from splat_slam.errors import InputError

MAX_SKIPPED = 12  # messages; a greater leap starts again from the bag's index


class Place(NamedTuple):
    """Of a message on its topic."""

    log_ns: int
    rank: int
    """Among those that were logged at that same time."""


class _UriPath(PosixPath):
    """rosbags formats a database's path into a URI as it is, where #, ? and % mean something else."""

    def __format__(self, spec: str) -> str:
        return quote(str(self))


@lru_cache(maxsize=1)
def _ros2_types() -> Any:
    """The messages that we read are the same in every release."""
    return get_typestore(Stores.ROS2_HUMBLE)


@lru_cache(maxsize=32)
def _ros1_types(kind: str, definition: str) -> Any:
    """From the bag itself, as the RealSense SDK has its own idea of an Image."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, kind))
    return store


def _deserialize(reader: Any, connection: Any, data: bytes) -> Any:
    """Only the types that are read get parsed, so that an odd one on another topic does not spoil the bag."""
    if isinstance(reader, rosbag1.Reader):
        return _ros1_types(connection.msgtype, connection.msgdef.data).deserialize_ros1(data, connection.msgtype)
    return _ros2_types().deserialize_cdr(data, connection.msgtype)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as error:  # rosbags, sqlite and the decompressors each have errors of their own
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"not a whole bag ({cause}); `ros2 bag reindex`, `rosbag reindex` or `mcap recover` may mend it"
        ) from None


class Bag:
    """Any thread may call `message`."""

    def __init__(self, path: Path) -> None:
        self._path, self._reader = path, self._open(path)
        self._own_readers: dict[str, Any] = {}
        self.types = {each.topic: each.msgtype for each in self._reader.connections if each.msgcount}
        """Of each topic that has messages."""
        self._lock, self._cursors = threading.Lock(), dict[str, tuple[Place, Any, Iterator[tuple[str, Place, Any]]]]()

    def _open(self, path: Path) -> Any:
        is_ros1 = path.suffix == ".bag" and path.is_file()  # `ros2 bag record -o walk.bag` makes a folder
        path = _UriPath(path) if re.search("[#?%]", str(path)) else path
        with _reading():
            reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)
            reader.open()
        weakref.finalize(self, reader.close)
        return reader

    def _reader_for(self, topic: str) -> Any:
        """Two streams from an MCAP file without chunks would move each other's place in it."""
        if topic not in self._own_readers:
            is_mcap = self._path.suffix == ".mcap" or any(self._path.glob("*.mcap"))
            self._own_readers[topic] = self._open(self._path) if is_mcap else self._reader
        return self._own_readers[topic]

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Place, Any]]:
        """In the order in which they were logged. One that is damaged is None."""
        return self._stream(self._reader, topics, None)

    @staticmethod
    def _stream(reader: Any, topics: Collection[str], start_ns: int | None) -> Iterator[tuple[str, Place, Any]]:
        connections, last = [each for each in reader.connections if each.topic in topics], dict[str, Place]()
        with _reading():
            for connection, log_ns, data in reader.messages(connections, start_ns) if connections else ():
                topic, message = connection.topic, None
                with suppress(InputError), _reading():
                    message = _deserialize(reader, connection, data)
                is_tied = topic in last and last[topic].log_ns == log_ns
                last[topic] = Place(log_ns, last[topic].rank + 1 if is_tied else 0)
                if hasattr(message, "K"):  # ROS 1's CameraInfo
                    message = SimpleNamespace(**{name.lower(): value for name, value in vars(message).items()})
                yield topic, last[topic], message

    def first(self, topic: str) -> Any:
        return next((message for _, _, message in self.messages([topic]) if message is not None), None)

    def message(self, topic: str, place: Place) -> Any:
        with self._lock:
            at, message, onward = self._cursors.get(topic, (Place(-1, 0), None, iter(())))
            if at != place:
                nearby = itertools.islice(onward, MAX_SKIPPED if at < place else 0)
                if not (found := next((each for each in nearby if each[1] == place), None)):
                    onward = self._stream(self._reader_for(topic), [topic], place.log_ns)
                    found = next((each for each in onward if each[1] == place), None)
                if not found:
                    raise InputError(f"{topic}: a message has gone since the bag was opened")
                _, message, _ = self._cursors[topic] = place, found[2], onward
            return message
