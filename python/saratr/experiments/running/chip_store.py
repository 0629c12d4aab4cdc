"""Chips that several fits will read, decoded once."""

from collections.abc import Iterable

import numpy as np

from saratr.data import Chip, ChipSet
from saratr.progress import track
from saratr.runtime.memory import memory_limit
from saratr.runtime.parallel import count_workers

MAX_BYTES = 2**28
_SHARE_OF_MEMORY = 1 / 16


class ChipStore:
    """A set of chips that keeps as many in memory as its budget allows.

    It keeps none for other processes, to which paths are cheaper to send than pixels.
    """

    def __init__(self, chips: ChipSet, jobs: int = 1, scheduler: str | None = None) -> None:
        self.chips = chips
        is_local = not scheduler and count_workers(jobs) == 1
        self._free = min(MAX_BYTES, int(_SHARE_OF_MEMORY * memory_limit())) if is_local else 0

    def keep(self, indices: Iterable[int]) -> None:
        """Read these chips now, while there is room. A damaged one is left to whoever needs it."""
        infos = list(self.chips.infos)
        unread = [index for index in indices if not isinstance(infos[index], Chip)] if self._free > 0 else []
        contents = track(self.chips[np.array(unread, np.intp)].read_each(), "Reading chips", len(unread))
        for index, chip in zip(unread, contents, strict=True):
            if isinstance(chip, Chip):
                arrays = chip.magnitude, chip.phase, *chip.bands.values()
                infos[index] = chip
                self._free -= sum(array.nbytes for array in arrays if array is not None)
            if self._free <= 0:
                break
        self.chips = ChipSet(infos, self.chips.skipped)
