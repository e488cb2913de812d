"""torchrun, without the traceback that it prints after Ctrl-C, which buries the command that resumes the run."""

import sys

from torch.distributed import run
from torch.distributed.elastic.multiprocessing.api import SignalException

if __name__ == "__main__":
    try:
        run.main()
    except SignalException as stop:
        sys.exit(128 + stop.sigval)
