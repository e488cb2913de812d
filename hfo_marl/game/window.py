"""A window that shows images: for the `human` render mode, `view` and `watch`."""

import importlib.util
import os
import sys
import time
from typing import Any

import numpy as np
from PIL import Image

from hfo_marl.errors import InputError

FRAMES_PER_SECOND = 10  # real time


class NoWindowError(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"No window opens, as {reason}. Without one, render_mode='rgb_array' returns the images.")
        self.reason = reason


def why_unavailable() -> str:
    """The reason why no window can be opened, or "" if one can."""
    if importlib.util.find_spec("_tkinter") is None:
        return "this Python lacks tkinter (on Debian, the package python3-tk)"
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        return "there is no display: DISPLAY is not set"
    return ""


class Window:
    """A Tk window that opens at the first image. Once the user has closed it, `show` returns at once."""

    def __init__(self, frames_per_second: float = FRAMES_PER_SECOND) -> None:
        if reason := why_unavailable():
            raise NoWindowError(reason)
        self.is_dismissed = False
        self._root: Any = None
        self._frames_per_second, self._due = frames_per_second, 0.0

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy opens a window of its own."""
        return Window, (self._frames_per_second,)

    def show(self, image: np.ndarray) -> None:
        from PIL import ImageTk  # it imports tkinter, which a Python may lack

        if self.is_dismissed:
            return
        if self._root is None:
            self._open()
        self._photo = ImageTk.PhotoImage(Image.fromarray(image), master=self._root)  # Tk keeps no reference
        self._label.configure(image=self._photo)
        time.sleep(max(0.0, self._due - time.monotonic()))
        self._due = time.monotonic() + 1 / self._frames_per_second
        self._root.update()

    def close(self) -> None:
        if self._root is not None:
            self._root.destroy()
            self._root = None

    def _open(self) -> None:
        import tkinter

        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as error:
            raise NoWindowError(f"the display cannot be used: {error}") from None
        self._root.title("Half Field Offense")
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()

    def _dismiss(self) -> None:
        self.is_dismissed = True
        self.close()
