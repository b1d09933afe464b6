"""Which folder holds each cell's runs. A run is reused only if all that made it is unchanged."""

import dataclasses
import json
import logging
import re
import secrets
from contextlib import suppress
from pathlib import Path

from ludo_agents.loading.fingerprints import digest
from ludo_env.errors import LudoError
from ludo_training.config import Config
from ludo_training.runs import parts
from ludo_training.runs.folder import RunFolder
from ludo_training.runs.migrations import FORMAT_VERSION
from ludo_training.sweeps.plan import Cell, Plan
from ludo_training.sweeps.trial import Trial

_log = logging.getLogger(__name__)


def trials_by_cell(plan: Plan, folder: Path) -> list[list[Trial]]:
    """For each cell, a trial for each seed."""
    contents = parts.contents_of(*(cell.config() for cell in plan.cells))
    homes, versions = _stored_runs(folder)
    configs = _configs(plan, contents, versions)
    trials = []
    for cell, config in zip(plan.cells, configs, strict=True):
        identity = _identity(config, contents)
        home = homes.get(identity, folder / _folder_name(cell, identity))
        own = {name: contents[name] for _, name in parts.parts_of(config) if name in contents}
        seeded = (dataclasses.replace(config, seed=seed) for seed in plan.seeds)
        trials.append([Trial(each, own, home / f"seed-{each.seed}") for each in seeded])
    return trials


def _identity(config: Config, contents: parts.Contents) -> str:
    """With a part whose contents are unknown, it matches nothing."""
    settings = parts.replacing_parts(
        config.to_dict(), lambda _, name: [name, contents.get(name) or secrets.token_hex()]
    )
    for key in ("seed", "workers", "checkpoint_seconds"):
        settings.pop(key, None)
    return digest(json.dumps(settings, sort_keys=True))


def _folder_name(cell: Cell, identity: str) -> str:
    words = re.findall(r"[a-z0-9]+(?:\.[0-9]+)?", " ".join(cell.values).lower())
    return "-".join([*words, ""])[:60] + identity[:8]


def _stored_runs(folder: Path) -> tuple[dict[str, Path], dict[str, int]]:
    """By identity: the folder of the runs that are here, and their oldest format version."""
    homes: dict[str, Path] = {}
    versions: dict[str, int] = {}
    for run in map(RunFolder, sorted(folder.glob("*/seed-*"))):
        with suppress(LudoError):  # If a cell needs a damaged run, resuming it says what is wrong.
            identity = _identity(run.read_config(), run.read_contents())
            homes.setdefault(identity, run.path.parent)
            version = run.read_description().version
            versions[identity] = min(version, versions.get(identity, version))
    return homes, versions


def _configs(plan: Plan, contents: parts.Contents, versions: dict[str, int]) -> list[Config]:
    """A sweep that an earlier release began keeps its defaults, in all cells so that they compare.

    That takes a run of that release: an explicit setting that equals an old default is no sign.
    """
    today = chosen = [cell.config() for cell in plan.cells]
    most = sum(_identity(config, contents) in versions for config in today)
    for version in sorted(set(versions.values()) - {FORMAT_VERSION}, reverse=True):
        with suppress(LudoError):  # The plan may use settings that do not go with those defaults.
            configs = [cell.config(version) for cell in plan.cells]
            found = [versions[i] for c in configs if (i := _identity(c, contents)) in versions]
            if version in found and len(found) > most:
                chosen, most = configs, len(found)
    if chosen is not today:
        _log.info("This sweep keeps the defaults that it began with. A new folder has today's.")
    return chosen
