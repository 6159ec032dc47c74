"""A small cache that keeps what was used last."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock


class LRUCache[Value]:
    """Several handlers answer one click. The first to want a value makes it, and the others wait for it."""

    def __init__(self, size: int) -> None:
        self.size, self._lock = size, Lock()
        self._values: OrderedDict[Hashable, Future[Value]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        mine: Future[Value] = Future()
        with self._lock:
            value = self._values.setdefault(key, mine)
            self._values.move_to_end(key)
            while len(self._values) > self.size:
                self._values.popitem(last=False)
        if value is mine:
            try:
                mine.set_result(make())
            except BaseException as error:
                self.forget(lambda each: each == key)
                mine.set_exception(error)
        return value.result()

    def forget(self, gone: Callable[[Hashable], bool]) -> None:
        with self._lock:
            for key in [key for key in self._values if gone(key)]:
                del self._values[key]
