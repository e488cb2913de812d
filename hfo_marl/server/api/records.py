"""A player's record of states and commands: the file TEAM-SHIRT.log, with the lines that upstream writes."""

from __future__ import absolute_import

import itertools
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable


class Record(object):
    def __init__(self, folder, team, shirt):
        # type: (str, str, int) -> None
        if not os.path.isdir(folder):
            os.makedirs(folder)
        path = os.path.join(folder, "%s-%d.log" % (team, shirt))
        if os.path.exists(path):  # upstream would write over it
            older = ("%s.%d" % (path, number) for number in itertools.count(1))
            os.rename(path, next(name for name in older if not os.path.exists(name)))
        # By the line, as a program written for upstream has no call that closes it.
        self._file = open(path, "w", 1)  # noqa: SIM115

    def add_state(self, cycle, status, features):
        # type: (int, int, Iterable[float]) -> None
        numbers = "".join("%g " % feature for feature in features)
        self._file.write("%d 4 M GameStatus %d\n%d 4 M StateFeatures %s\n" % (cycle, status, cycle, numbers))

    def add_command(self, cycle, name, parameters):
        # type: (int, str, Iterable[float]) -> None
        numbers = ",".join("%.2f" % parameter for parameter in parameters)
        self._file.write("%d 8 M player_agent.cpp: %s(%s)\n" % (cycle, name, numbers))

    def close(self):
        # type: () -> None
        self._file.close()
