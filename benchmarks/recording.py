"""Writes a benchmark's result to results/, with what it takes to repeat it. The docs' tables are made from there."""

import datetime
import json
import os
import re
import shlex
import sys
from pathlib import Path

import llvmlite.binding as llvm

from hfo_marl.runs.software import current_software

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results"


def provenance() -> dict:
    # A virtual machine's processor names no model, and LLVM knows its generation.
    maker = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    software = current_software()
    return {
        "command": shlex.join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *sys.argv[1:]]),
        "commit": software["commit"],
        "modified": software["modified"],
        "processor": f"{maker[1] if maker else 'Unknown'} ({llvm.get_host_cpu_name()})",
        "cores": len(os.sched_getaffinity(0)),
        "date": datetime.date.today().isoformat(),
        "versions": {"python": software["python"], **software["libraries"]},
    }


_AT_THE_START = provenance()  # the code that runs is that of now, whatever is committed meanwhile


def record(name: str, rows: list[dict], **totals: object) -> None:
    """A line for each row, so that a new result is easy to set beside the last one."""
    head = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in (_AT_THE_START | totals).items()]
    body = ",\n".join(f"    {json.dumps(row)}" for row in rows)
    RESULTS.mkdir(exist_ok=True)
    (path := RESULTS / f"{name}.json").write_text("\n".join(["{", *head, '  "rows": [', body, "  ]", "}\n"]))
    print(f"Wrote {path}. `python -m tools.make_docs` puts it into the docs.")
