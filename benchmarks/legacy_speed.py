"""Times examples/upstream_script.py on upstream's server (HFO_HOME) and under `hfo-marl legacy`, in turns."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import HERE

from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import free_port


def speed(prefix: list[str], episodes: int, **environment: str) -> float:
    script = [
        sys.executable,
        str(HERE.parent / "examples/upstream_script.py"),
        f"--episodes={episodes}",
        f"--port={free_port()}",
    ]
    output = subprocess.run(
        [*prefix, *script], env={**os.environ, **environment}, check=True, capture_output=True, text=True
    ).stdout
    return float(re.findall(r"at (\d+) steps/s", output)[0])


upstream = find_installation("hfo")
with tempfile.TemporaryDirectory() as folder:
    # A checkout's client is named `hfo`, and its paths point to where an installed `hfo_py` keeps the server.
    paths = f"get_hfo_path = lambda: {upstream.launcher[-1]!r}\nget_config_path = lambda: {upstream.config_dir!r}\n"
    Path(folder, "hfo_py.py").write_text(f"from hfo import *\n{paths}")
    path = os.pathsep.join([folder, upstream.client_path])
    legacy = [sys.executable, "-m", "hfo_marl.cli", "legacy", "--"]
    rounds = [(speed([], 40, PYTHONPATH=path), speed(legacy, 400)) for _ in range(3)]
theirs, ours = map(statistics.median, zip(*rounds, strict=True))
print(f"upstream {theirs:,.0f} steps/s, legacy {ours:,.0f} steps/s: {ours / theirs:.1f} times. Rounds: {rounds}")
