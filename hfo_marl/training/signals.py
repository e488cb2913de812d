"""Turns a request to stop into a flag, so that all ranks can save the same step. It imports nothing slow."""

import os
import signal
from types import FrameType


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


class StopSignals:
    def __init__(self) -> None:
        self._received = False
        self._launcher = os.getppid() if under_torchrun() else None

    def install(self) -> "StopSignals":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respects nohup
                signal.signal(number, self._receive)
        return self

    def __call__(self) -> bool:
        """Whether to stop. A torchrun that was killed counts: its ranks would otherwise train on unseen."""
        return self._received or self._launcher not in (None, os.getppid())

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._received = True
