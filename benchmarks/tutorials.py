"""Runs a tutorial as its page has it, at full length: `tutorials.py PAGE`, such as `tutorial_real_team`.

It keeps what each command prints and how long it takes, and renews the page's figure. The programs that the page names
must be where it says.
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import HERE
from recording import record

DOCS = HERE.parent / "docs"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"[#%] (\w+\.\w+)\n")  # a block that begins so is saved as that file
FIGURES = {"tutorial": "report/figures/eval_goal_rate.png", "tutorial_real_team": "agent_log/adapted/adapt.png"}


def follow(page: str, folder: Path) -> list[dict]:
    exports, rows = [], []
    for language, block in BLOCK.findall((DOCS / f"{page}.md").read_text()):
        if named := FILE_NAME.match(block):
            (folder / named[1]).write_text(block)
        for command in block.splitlines() if language == "sh" else ():
            if command.startswith("export"):
                exports.append(command)
                continue
            started, script = time.perf_counter(), "\n".join([*exports, command])
            done = subprocess.run(["bash", "-c", script], cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
            print(f"$ {command}\n{done.stdout}", flush=True)
            printed = done.stdout.splitlines() if re.match("hfo-marl (analyze|evaluate|adapt)", command) else []
            rows.append({"command": command, "seconds": round(time.perf_counter() - started), "printed": printed})
    return rows


if __name__ == "__main__":
    if len(sys.argv) != 2 or (page := sys.argv[1]) not in FIGURES:
        raise SystemExit(f"Name one of: {', '.join(FIGURES)}.")
    (folder := Path("agent_log", page)).mkdir(parents=True)
    record(page, follow(page, folder))
    shutil.copy(folder / FIGURES[page], DOCS / f"images/{page}.png")
