"""--dry-run: what a training command would run with, and why. It writes nothing."""

import json

from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import Sourced, flattened, from_settings
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.settings import check_settings
from hfo_marl.training.planning.plan import make_plan
from hfo_marl.training.planning.resolve import resolve

_WIDEST_ALIGNED = 24


def print_settings(request: Request, ranks: int) -> None:
    """Refuses and warns as training would, but for what depends on the machine."""
    plan = make_plan(request, ranks, may_be_restarted=False)
    config = from_settings(plan.settings)
    task = task_for(config)
    check_settings(config, task, request, range(task.spec.seats if config.run.one_process else 1))

    values, given = flattened(plan.settings), Sourced("", request.given)
    given.sources = request.sources
    known, otherwise = (given, "the stored run") if plan.resume else (resolve(given, ranks), "default")
    sources = {name: known.sources.get(name, otherwise) for name in values}
    if request.dry_run == "json":
        print(json.dumps({"settings": plan.settings, "sources": sources, "ranks": ranks}))
        return
    width = max(len(flag(name)) for name in values)
    print(f"{'setting':{width}}  {'value':{_WIDEST_ALIGNED}}  source")
    for name, value in values.items():
        print(f"{flag(name):{width}}  {as_text(value):{_WIDEST_ALIGNED}}  {sources[name]}")
    print(f"Nothing was trained. Without --dry-run, this runs on {ranks} rank(s).")
