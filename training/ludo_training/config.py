"""What to train, on which rules and for how long: from layers of typed settings to one `Config`."""

import itertools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len, MultipleOf

from ludo_agents.benchmark.tasks import task_named
from ludo_agents.builtin import BOTS, POLICIES
from ludo_agents.loading.names import versioned_name
from ludo_agents.models.compiled_policy import NETWORKS, default_network
from ludo_env.agent import Agent, adapt
from ludo_env.core.rewards import REWARDS
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import is_import_path, merge_layers, read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import build, canonical, check_version, choose_name, plain
from ludo_env.observations.encoder import OBSERVATIONS
from ludo_env.rules import PRESETS, Rules, checked_rules, stored_form, teams_of

SELF = "self"
"""The opponent that stands for the learner itself, now and in the past."""

Share = Annotated[float, Interval(ge=0, le=1)]
Weight = Annotated[float, Interval(ge=0, le=1e6)]
Layers = Annotated[tuple[Annotated[int, Interval(ge=1, le=2048)], ...], Len(1, 8)]
Part = str | Callable[..., Any]
"""The name of a built-in one, or a user's function or class: itself, or as "module:attribute"."""

_BUILT_IN = {"observation": OBSERVATIONS, "reward": REWARDS, "network": NETWORKS}

# At either limit, the observations fill about 2 GiB.
MAX_ROLLOUT = 2**21
MAX_BOARD_ROLLOUT = 2**18


@dataclass(frozen=True)
class PpoSettings:
    """The `[ppo]` section of a config."""

    observation: Part = "tactical"
    """`"tactical"`, `"onehot"`, `"board"` or your own function."""
    reward: Part = "win"
    """`"win"`, `"place"`, `"shaped"` or your own function."""
    opponents: Annotated[tuple[str | Agent, ...], Len(1, 64)] = ("hard",)
    """Each rival seat of each game is drawn from these: any agents that `load` takes, and `"self"`.
    """
    opponent_weights: tuple[Weight, ...] = ()
    """One for each opponent, or equal if left out. 0 leaves an opponent out."""
    curriculum: Share = 0.0
    """Over this share of the run, the opponents join in the order given."""
    snapshots: Annotated[int, Interval(ge=1, le=64)] = 4
    """How many past selves are kept."""
    snapshot_every: Annotated[int, Interval(ge=1)] = 500_000
    """The steps between two snapshots."""
    envs: Annotated[int, Interval(ge=1, le=65_536)] = 512
    """Games at once."""
    rollout_steps: Annotated[int, Interval(ge=1, le=65_536)] = 16
    """The steps of each game between two updates.

    Its product with `envs` is at most 2,097,152, or 262,144 with the `board` observation.
    """
    batch_size: Annotated[int, Interval(ge=2, le=MAX_ROLLOUT)] = 2048
    """The decisions in a minibatch."""
    epochs: Annotated[int, Interval(ge=1, le=100)] = 1
    """Passes over each rollout."""
    learning_rate: Annotated[float, Interval(gt=0, le=1)] = 8e-3
    """It falls to 0 over the run."""
    gamma: Annotated[float, Interval(gt=0, le=1)] = 1.0
    """The discount."""
    gae_lambda: Share = 0.75
    """GAE's lambda. Lookahead does not use it."""
    clip_range: Annotated[float, Interval(gt=0, le=1)] = 0.2
    """PPO's clipping of the probability ratio."""
    entropy_bonus: Share | None = None
    """By default 0.3 with lookahead, and otherwise 0.01. It falls to 0 over the run."""
    policy_layers: Layers = (64, 32)
    """The policy's hidden widths. The model in `init_from` may have narrower ones."""
    value_layers: Layers = (64, 32)
    """The value head's hidden widths."""
    torch_threads: Annotated[int, Interval(ge=1, le=256)] = 1
    """More threads pay off only for much wider layers."""
    network: Part | None = None
    """Your own class, `"moves"` or `"track"`. By default the one that suits the observation.

    Both built-in networks score each of the four moves from its own inputs and a shared context.
    The inputs are standardised from a sample of play. A saved agent plays without torch, under any
    rules that give its inputs the same size.

    - `"moves"` reads a piece's block of `tactical`, with the rest as the context. With your own
      observation, it reads the piece's number beside the whole observation.
    - `"track"` is for `onehot` and `board`. It reads the pieces from 12 squares behind to 6 ahead
      of a move's start and end. Its context is the die, the sixes, and how many pieces have passed
      each point.
    """
    partner: str | Agent = SELF
    """Under `teams`, who sits opposite."""
    past_selves: Share = 0.2
    """The share of `"self"` seats that snapshots play. The learner plays, and learns from, the
    rest.
    """
    device: str = "cpu"
    """Or `"cuda"` or `"mps"`, for a large network. It is untested on a GPU."""
    lookahead: bool | None = None
    """Take the advantages from a TD critic that evaluates each legal move. False is ordinary PPO.

    By default it is on for a run from scratch with a built-in observation and network, against one
    scripted bot or `"self"`, and with no other partner.

    The critic knows only the chance of winning. So it needs `gamma = 1` and the reward `win`, or
    `place` with two sides. With `init_from`, the policy waits while a new critic learns, for up to
    4 million rolls, unless that run has a critic for the same rules and opponent.
    """
    lookahead_rolls: Annotated[float, Interval(gt=0, le=100)] = 2.0
    """The rolls that the critic plays for each step. They do not count toward the budget."""
    optimiser: Literal["soap", "adam"] = "soap"
    """SOAP (Vyas and others, 2024) is Adam along the principal axes of each matrix's gradients."""
    loss: Part | None = None
    """A function of `(scores, values, batch)`. By default `ppo_loss`."""

    def __post_init__(self) -> None:
        for name, choices in _BUILT_IN.items():
            value = getattr(self, name)
            if not (value is None or _is_own(value)):
                with located(name):
                    object.__setattr__(self, name, choose_name("value", value, tuple(choices)))
        if not (self.loss is None or _is_own(self.loss)):
            raise LudoError(f'loss is a function or "module:attribute", not {brief(self.loss)}')
        if self.opponent_weights and len(self.opponent_weights) != len(self.opponents):
            raise LudoError(
                f"opponent_weights needs one weight for each of the {len(self.opponents)} "
                f"opponents, not {len(self.opponent_weights)}"
            )
        if self.opponent_weights and not any(self.opponent_weights):
            raise LudoError("opponent_weights cannot all be 0")
        rollout = self.envs * self.rollout_steps
        limit = MAX_BOARD_ROLLOUT if self.observation == "board" else MAX_ROLLOUT
        if rollout > limit:
            raise LudoError(f"envs times rollout_steps is at most {limit:,}, not {rollout:,}")

    def settled(self, rules: Rules, from_scratch: bool) -> "PpoSettings":
        """With `lookahead` and `entropy_bonus` filled in, if they were left open."""
        has_two_sides = len(set(teams_of(rules))) == 2  # Then the place is the win.
        pays_the_win = self.reward == "win" or (self.reward == "place" and has_two_sides)
        maximises_wins = pays_the_win and self.gamma == 1
        if self.lookahead and not maximises_wins:
            raise LudoError(
                'lookahead needs the reward "win" and gamma = 1: its critic learns only the chance '
                "of winning"
            )
        lookahead = self.lookahead
        if lookahead is None:  # It is on where its critic learns the very task that was asked for.
            lookahead = (
                maximises_wins
                and self.sole_opponent is not None
                and (self.partner == SELF or not rules.teams)
                and not _is_own(self.observation)
                and not _is_own(self.chosen_network)
                and from_scratch  # A trained policy would first have to wait for its critic.
            )
        entropy_bonus = self.entropy_bonus
        if entropy_bonus is None:  # Advantages with no noise in them push far harder against it.
            entropy_bonus = 0.3 if lookahead else 0.01
        return replace(self, lookahead=lookahead, entropy_bonus=entropy_bonus)

    @property
    def sole_opponent(self) -> str | None:
        """The scripted bot, or "self", that plays every rival seat. None for any other rivals."""
        weights = self.opponent_weights or [1] * len(self.opponents)
        first, *others = itertools.compress(self.opponents, weights)
        if isinstance(first, str) and first in (*BOTS, SELF) and all(o == first for o in others):
            return first
        return None

    @property
    def chosen_network(self) -> Part:
        return self.network or default_network(self.observation)


def _is_own(part: object) -> bool:
    return callable(part) or is_import_path(part)


# TD.

MAX_ROUND = 2**21
# A game's result reaches its earlier positions by at most one round's rolls in each round. Four
# players need hundreds of rolls for a game, so a run with few rounds never learns the opening.
_ENOUGH_ROUNDS = 500
_FEWEST_GAMES = 16  # For each actor. Fewer games give too few different positions to a round.
_MOST_GAMES = 96
_SMALLEST_WHITENED_BATCH = 4096  # One of its steps costs as much as playing that many rolls.

Width = Annotated[int, Interval(ge=64, le=2048), MultipleOf(64)]


@dataclass(frozen=True)
class TdSettings:
    """The `[td]` section of a config."""

    opponent: Literal["self", "random", "easy", "normal", "hard"] = "self"
    """A scripted bot gives a best response to it.

    Against three bots, start from a self-play run, because a beginner seldom wins.
    """
    first_layer: Width = 128
    """The first hidden layer's width. A run that is wider than `init_from` keeps its live units."""
    second_layer: Width = 64
    """The second hidden layer's width."""
    trace_decay: Share = 0.9
    """Lambda."""
    exploration: Share = 0.02
    """The share of rolls that are answered with a random move."""
    optimiser: Literal["adam", "whitened"] = "adam"
    """Adam leaves many units dead, so carry a long run on with `"whitened"` and a wider layer.

    That combines K-FAC's whitening of the inputs with Muon's orthogonal step. It needs a
    `batch_size` of at least 4,096, and Ctrl-C may wait a few seconds for it.
    """
    learning_rate: Annotated[float, Interval(gt=0, le=1)] = 5e-3
    """It falls to 0 over the run."""
    batch_size: Annotated[int, Interval(ge=16, le=65536)] = 256
    """The positions in a minibatch."""
    epochs: Annotated[int, Interval(ge=1, le=16)] = 1
    """Passes over each round's positions."""
    actors: Annotated[int, Interval(ge=1, le=256)] = 4
    """Each actor can use a core of its own."""
    games_per_actor: Annotated[int, Interval(ge=1, le=4096)] | None = None
    """Games at once: 96 by default.

    A short Adam run from scratch plays fewer, down to 16, so that its `steps` give 500 rounds.
    """
    rolls_per_round: Annotated[int, Interval(ge=1, le=1024)] = 32
    """The rolls of each game between two updates."""
    mixed_rules: Share = 0.0
    """The share of games whose house rules are drawn at random."""
    mixed_pieces: Share = 0.0
    """The share of games whose number of pieces is drawn at random."""
    mixed_blockades: Share = 0.0
    """Of the games with drawn rules, the share with `bounce` and lasting blocks: a slow lesson."""
    feature_version: Literal[1, 2, 3] | None = None
    """2 sees the house rules, and 3 the Danish options too. 1 is quicker, and sees none.

    By default the rules decide, or the model in `init_from`.
    """

    def __post_init__(self) -> None:
        rolls = self.actors * (self.games_per_actor or _MOST_GAMES) * self.rolls_per_round
        if rolls > MAX_ROUND:
            raise LudoError(
                f"actors times games_per_actor times rolls_per_round is at most {MAX_ROUND:,}, "
                f"not {rolls:,}"
            )
        if self.optimiser == "whitened" and self.batch_size < _SMALLEST_WHITENED_BATCH:
            raise LudoError(
                f'optimiser = "whitened" needs a batch_size of at least '
                f"{_SMALLEST_WHITENED_BATCH:,}, not {self.batch_size:,}"
            )

    def settled(self, steps: int | None, from_scratch: bool) -> "TdSettings":
        """With `games_per_actor`, if it was left open, low enough for the run to learn in time."""
        if self.games_per_actor is not None:
            return self
        games = _MOST_GAMES
        if steps and from_scratch and self.optimiser == "adam":
            games = steps // (_ENOUGH_ROUNDS * self.actors * self.rolls_per_round)
        return replace(self, games_per_actor=min(max(games, _FEWEST_GAMES), _MOST_GAMES))


# The whole config.

FORMAT_VERSION = 1
ALGORITHMS = ("ppo", "td")
"""Each has a section of settings under its name."""
BUDGETS = ("minutes", "steps")

_SEATS_AND_PIECES = ("players", "teams", "two_colours", "pieces")

GameCount = Annotated[int, Interval(ge=12, le=10**7)]
Settings = dict[str, Any]
"""A config as plain data that has not been checked, in which anything may be left open."""


@dataclass(frozen=True)
class Config:
    """The top level of a config. Every key is optional."""

    task: str | None = None
    """A task of the benchmark. It fixes the game, and sets a budget of 1 million steps."""
    algo: Literal["ppo", "td"] = "ppo"
    """The sections `[ppo]` and `[td]` hold each one's settings."""
    seed: Annotated[int, Interval(ge=0, lt=2**63)] | None = None
    """Drawn at random by default. With `steps`, it repeats the run exactly on one machine."""
    minutes: Annotated[float, Interval(gt=0, le=10**6)] | None = None
    """A budget in time: by default 2 with two players, and otherwise 5.

    It includes the evaluations, but not compiling.
    """
    steps: Annotated[int, Interval(ge=1, le=10**15)] | None = None
    """A budget in steps instead. A step is a decision in PPO, and a roll in TD."""
    workers: Annotated[int, Interval(ge=1, le=256)] | None = None
    """Threads: one for each core by default. They do not change what a step learns."""
    evaluations: Annotated[int, Interval(ge=1, le=1000)] = 12
    """Points on the learning curve."""
    evaluation_games: GameCount = 2400
    """Games for each of those points."""
    final_games: GameCount = 20_000
    """Games for the closing win rate."""
    checkpoint_seconds: Annotated[float, Interval(ge=0, le=86_400)] = 30.0
    """The most work that a crash can lose."""
    opponent: str | Agent = "hard"
    """The agent to measure against.

    If it is set, it is also the default of `ppo.opponents` and, if it is a scripted bot, of
    `td.opponent`. The flag `--opponent` sets all three.
    """
    init_from: str | None = None
    """Start from a run, a model, a shipped policy such as `ppo-duel`, or a `.zip`.

    It must have the same algorithm and network. A TD model may be for any number of players.
    """
    trust_code: bool = False
    """Let named models import their own code. It is never stored."""
    rules: Rules = field(default_factory=Rules)
    """A preset, a file, or a section of options.

    A file acts like a preset: a later preset or file replaces its options, except for its seats and
    pieces.
    """
    ppo: PpoSettings = field(default_factory=PpoSettings)
    """PPO's settings. New `opponents` drop the weights of those that they replace."""
    td: TdSettings = field(default_factory=TdSettings)
    """TD's settings."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise LudoError("give minutes or steps, not both")
        from_scratch = self.init_from is None
        object.__setattr__(self, "ppo", self.ppo.settled(self.rules, from_scratch))
        object.__setattr__(self, "td", self.td.settled(self.steps, from_scratch))

    @classmethod
    def load(cls, path: PathLike) -> "Config":
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Config":
        """Check the settings, and fill in all that they leave open but for the seed."""
        settings: Settings = {"ppo": {}, "td": {}, **merged(data)}
        settings["rules"] = rules_in(settings)
        if "task" in settings:
            _apply_task(settings)
        _apply_opponent(settings)
        start = settings.get("init_from")
        if isinstance(start, str) and start.strip() and versioned_name(start) in POLICIES:
            settings["init_from"] = versioned_name(start)
        if not settings.keys() & BUDGETS:
            settings["minutes"] = 2.0 if settings["rules"].players == 2 else 5.0
        return build(cls, settings)

    @property
    def opponent_name(self) -> str:
        return self.opponent if isinstance(self.opponent, str) else adapt(self.opponent).name

    @property
    def looks_ahead(self) -> bool:
        """Whether the learner asks the engine what moves do."""
        return self.algo == "td" or bool(self.ppo.lookahead)

    def to_dict(self) -> Settings:
        """Every setting that this algorithm reads, so that no later default changes a run."""
        section = dict(vars(getattr(self, self.algo)))
        if self.algo == "ppo":
            section["network"] = self.ppo.chosen_network
        settings = {"version": FORMAT_VERSION} | vars(self)
        for name in (*ALGORITHMS, "trust_code"):
            del settings[name]
        settings["rules"] = stored_form(self.rules)
        settings[self.algo] = section
        return dict(as_in_a_file(settings))


# Layers of settings.


def merged(*layers: Mapping[str, Any]) -> Settings:
    """One table from layers of settings, such as a file and then the flags. Later layers win."""
    settings: Settings = {}
    for layer in map(_as_layer, layers):
        settings = _open_to_a_preset(settings)

        # A file of rules stays in place of a preset, so that a later preset or file replaces it.
        # Its options beat earlier ones, and only its seats and pieces outlast it.
        in_file = _options_in_rules_file(layer)
        for name in in_file:
            settings.get("rules", {}).pop(name, None)
        lasting = {name: in_file.get(name) for name in _SEATS_AND_PIECES}

        # Weights belong to the opponents that they were given for.
        if "opponents" in layer.get("ppo", {}) and "opponents" in settings.get("ppo", {}):
            settings["ppo"].pop("opponent_weights", None)

        settings = merge_layers(settings, {"rules": lasting}, layer, exclusive=BUDGETS)
    return settings


def as_in_a_file(value: Any) -> Any:
    """With Hydra's and numpy's containers as lists and dicts, paths as text, and no None."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: as_in_a_file(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_in_a_file(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_layer(data: Mapping[str, Any]) -> Settings:
    """Nested tables of plain values, with their keys in lower case."""
    check_version(data, FORMAT_VERSION)
    layer = merge_layers(_with_mix_as_lists(as_in_a_file(data)))
    layer.pop("version", None)
    for name in ALGORITHMS:
        if not isinstance(layer.get(name, {}), dict):
            raise LudoError(f"{name}: expected a section of settings, not {brief(layer[name])}")
    return layer


def _options_in_rules_file(layer: Settings) -> Settings:
    """What the layer's file of rules sets, if it names one."""
    start = layer.get("rules", {}).get("preset")
    if not isinstance(start, str) or canonical(start) in PRESETS:
        return {}
    with located("rules"):
        checked_rules(start)
        return read_toml(start, merge_layers)


def _with_mix_as_lists(table: Settings) -> Settings:
    """An environment's mix, `opponents = {"easy": 1, "hard": 3}`, is a value and not a table."""
    result = {}
    for key, value in table.items():
        if not isinstance(value, dict):
            result[key] = value
        elif canonical(str(key)) in ("opponents", "ppo.opponents"):
            result[key] = as_in_a_file(list(value))
            result[canonical(key).replace("opponents", "opponent_weights")] = list(value.values())
        else:
            result[key] = _with_mix_as_lists(value)
    return result


def _open_to_a_preset(settings: Settings) -> Settings:
    """Rules that spell out every option, as a run's config does, would hide a later preset.

    So they count as a preset themselves, and only their seats and pieces outlast the next one.
    """
    if not settings.get("rules", {}).keys() >= stored_form(Rules()).keys():
        return settings
    rules = rules_in(settings)
    kept = {name: getattr(rules, name) for name in _SEATS_AND_PIECES}
    return settings | {"rules": {"preset": rules} | kept}


# From settings to a config.


def rules_in(settings: Settings) -> Rules:
    """The rules that merged settings give: their options, on their preset or their task's rules."""
    options = dict(settings.get("rules", {}))
    start = options.pop("preset", None)
    if start is None and "task" in settings:
        with located("task"):
            start = task_named(settings["task"]).rules
    with located("rules"):
        return Rules.from_dict(checked_rules(start).to_dict() | options)


def _apply_task(settings: Settings) -> None:
    with located("task"):
        task = task_named(settings["task"])
    settings["task"] = task.versioned_name
    fixed = (
        (settings, "rules", task.rules),
        (settings, "opponent", task.opponent),
        (settings, "final_games", task.games),
        (settings["ppo"], "observation", task.observation),
    )
    for section, key, value in fixed:
        given = section.setdefault(key, value)
        if given != value and canonical(str(given)) != str(value):
            raise LudoError(f"the task {task.name} fixes {key}: leave out one or the other")
    if "minutes" not in settings:
        settings.setdefault("steps", task.budgets[0])


def _apply_opponent(settings: Settings) -> None:
    """A learner trains against `opponent` too, unless its own section names whom it meets."""
    ppo = settings["ppo"]
    if "opponent" in settings:
        with located("opponent"):
            opponent = _agent(settings["opponent"])
        ppo.setdefault("opponents", [opponent])
        if isinstance(opponent, str) and opponent in BOTS:
            settings["td"].setdefault("opponent", opponent)
        settings["opponent"] = Config.opponent if opponent == SELF else opponent
    if "opponents" in ppo:
        given = ppo["opponents"]
        with located("ppo.opponents"):
            ppo["opponents"] = list(map(_agent, given if isinstance(given, list) else [given]))
    if "partner" in ppo:
        with located("ppo.partner"):
            ppo["partner"] = _agent(ppo["partner"])


def _agent(given: Any) -> str | Agent:
    if not isinstance(given, str):
        return adapt(given)
    return SELF if canonical(given) == SELF else versioned_name(given)
