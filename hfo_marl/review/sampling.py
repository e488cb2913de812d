"""A fair sample of a stream. An evaluation's first episodes would not be one, as short ones end first."""

import random
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Sample(Generic[Item]):
    """Reservoir sampling. The same stream gives the same sample."""

    def __init__(self, size: int) -> None:
        self.items: list[Item] = []
        self._size, self._seen, self._random = size, 0, random.Random(0)

    def offer(self, item: Item) -> None:
        self._seen += 1
        if len(self.items) < self._size:
            self.items.append(item)
        elif (place := self._random.randrange(self._seen)) < self._size:
            self.items[place] = item
