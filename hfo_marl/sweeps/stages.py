"""`init_from` with {seed} in it, by which each seed starts from an earlier stage's run of that seed."""

from hfo_marl.errors import InputError
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.stages import Stage, stage_settings
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.sweeps.identity import digest_of, identity_of
from hfo_marl.system.console import log
from hfo_marl.system.paths import named_path

SEED_MARK = "{seed}"


def source_for(pattern: str, seed: int) -> tuple[str, Stage]:
    """Returns the `init_from` of one seed, and its stage. That must be a finished run, or a policy file in one."""
    source = pattern.replace(SEED_MARK, str(seed))
    path = named_path(source)
    folders = map(RunFolder, path.parents[:2] if path.is_file() else [path])  # a snapshot is two levels down
    if not (folder := next((folder for folder in folders if folder.config.is_file()), None)):
        raise InputError(
            f"Seed {seed} would start from {source}, which is not a run or a policy in one. Train the earlier stage "
            "with that seed, or correct init_from."
        )
    if not folder.read_result():  # its policy would depend on when this stage began
        raise InputError(f"Seed {seed} would start from {folder.path}, which has not finished. Finish that run first.")
    if RunFolder(newer := folder.path.parent / f"{folder.path.name}_2").config.exists():
        log.warning(f"seed {seed} starts from {folder.path}, and not from {newer.name} beside it.")
    description = folder.read_config()
    config = stored_config(description["settings"])
    identity = identity_of(config, description["ranks"], description["fingerprints"]) | stage_settings(folder)
    return source, Stage(pattern, digest_of(identity, config)[:8])
