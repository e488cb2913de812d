"""The `human` render mode."""

import importlib.util
import os
import sys
import time
from typing import Any

import numpy as np
from PIL import Image

from hfo_marl.errors import InputError

FRAMES_PER_SECOND = 10  # real time
_INSTEAD = "Without a window, render_mode='rgb_array' returns the images."


def why_unavailable() -> str:
    """The reason why no window can be opened, or "" if one can."""
    if importlib.util.find_spec("_tkinter") is None:
        return f"render_mode='human' needs Python's tkinter (on Debian, the package python3-tk). {_INSTEAD}"
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        return f"render_mode='human' needs a display, and DISPLAY is not set. {_INSTEAD}"
    return ""


class Window:
    """A Tk window that opens at the first image. Once the user has closed it, play goes on unseen and at full speed."""

    def __init__(self) -> None:
        if reason := why_unavailable():
            raise InputError(reason)
        self._root: Any = None
        self._is_dismissed = False
        self._due = 0.0

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy opens a window of its own."""
        return Window, ()

    def show(self, image: np.ndarray) -> None:
        from PIL import ImageTk  # it imports tkinter, which a Python may lack

        if self._is_dismissed:
            return
        if self._root is None:
            self._open()
        self._photo = ImageTk.PhotoImage(Image.fromarray(image), master=self._root)  # Tk keeps no reference
        self._label.configure(image=self._photo)
        time.sleep(max(0.0, self._due - time.monotonic()))
        self._due = time.monotonic() + 1 / FRAMES_PER_SECOND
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
            raise InputError(f"render_mode='human' cannot open a window: {error}. {_INSTEAD}") from None
        self._root.title("Half Field Offense")
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()

    def _dismiss(self) -> None:
        self._is_dismissed = True
        self.close()
