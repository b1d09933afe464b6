"""The PettingZoo environments, in which the caller plays every seat or some of them."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from pettingzoo import AECEnv, ParallelEnv

from ludo_env.batch import MASK_LIST
from ludo_env.compiled.loop import of_player
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.state import State
from ludo_env.envs.base import FRAMES_PER_SECOND, CopiedOnFirstUse, OneGameEnv
from ludo_env.envs.custom import ObservationFunction, RewardFunction
from ludo_env.envs.episodes import COUNTS
from ludo_env.envs.options import COMMON_OPTIONS, Opponents
from ludo_env.envs.stepper import Info, Outcome, ResetNeededError, quick_copy
from ludo_env.errors import LudoError, brief, unknown
from ludo_env.files.validation import whole_number
from ludo_env.game import places_after_forfeit
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.viewpoint import observing_colour
from ludo_env.rules import RulesLike, pack

Observation = dict[str, np.ndarray]

_AGENTS = tuple(f"player_{player}" for player in range(len(COLOURS)))
_PLAYERS = {agent: player for player, agent in enumerate(_AGENTS)}
_BLANK_INFO = {"illegal_action": False, "place": 0} | dict.fromkeys(COUNTS, 0)


class _PettingZooEnv(OneGameEnv):
    """The options, agents, spaces and observations that both of PettingZoo's interfaces have."""

    metadata: dict[str, Any] = {  # noqa: RUF012 - PettingZoo declares it so.
        "name": "ludo_v0",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": FRAMES_PER_SECOND,
        "is_parallelizable": False,
    }
    _option_names = (*COMMON_OPTIONS, "opponents", "partner", "seats")
    observation_spaces: Any = CopiedOnFirstUse()
    action_spaces: Any = CopiedOnFirstUse()
    state_space: Any = CopiedOnFirstUse()

    def __init__(
        self,
        rules: RulesLike = None,
        observation: str | ObservationFunction = "tactical",
        reward: str | RewardFunction = "win",
        auto_move: bool = True,
        render_mode: str | None = None,
        *,
        opponents: Opponents | None = None,
        seats: list[int] | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        if opponents is not None and seats is None:
            seats = [0]
        options.update(
            rules=rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            render_mode=render_mode,
            opponents=opponents,
            seats=seats,
        )
        super().__init__(1, options, multi_agent=True)
        checked = self._stepper.options
        own_seats = checked.seats or range(self.rules.players)
        if opponents is None and (len(own_seats) < self.rules.players or checked.partner):
            call = self._call.format(f'opponents="hard", seats={list(checked.seats or [0])}')
            raise LudoError(f"say who plays the other seats, as in {call}")

        self.possible_agents = [_AGENTS[seat] for seat in own_seats]
        self.agents: list[str] = []
        if max_cycles is not None:  # It is how `pettingzoo.make` gives a limit.
            if checked.max_episode_steps is not None:
                raise LudoError("give max_cycles or max_episode_steps, not both")
            self.max_cycles = max_cycles
        self._state_encoder = Encoder("onehot", self.rules)
        self.state_space = self._state_encoder.space()
        self.action_spaces = {agent: Discrete(PIECES) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: Dict(
                observation=self._one_observation_space(), action_mask=Box(0, 1, (PIECES,), np.int8)
            )
            for agent in self.possible_agents
        }
        self._flags = pack(self.rules)
        self._mover: str | None = None  # The player to move. After the end it may be an opponent.
        self._legal = 0  # Its legal pieces, with one bit for each.

    @property
    def max_cycles(self) -> int | None:
        """PettingZoo's form of `max_episode_steps`."""
        limit = self._stepper.options.max_episode_steps
        return limit and limit // self._steps_per_cycle()

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        limit = None
        if cycles is not None:
            limit = whole_number("max_cycles", cycles, 1, 2**60) * self._steps_per_cycle()
        options = dataclasses.replace(self._stepper.options, max_episode_steps=limit)
        self._stepper.reconfigure(options)

    def _steps_per_cycle(self) -> int:
        return 1

    def observation_space(self, agent: str) -> Space[Any]:
        """Return a `Dict` of `observation` and `action_mask`."""
        return self._space_of(agent, self.observation_spaces)

    def action_space(self, agent: str) -> Space[Any]:
        """Return `Discrete(4)`: the piece to move."""
        return self._space_of(agent, self.action_spaces)

    def _space_of(self, agent: str, spaces: dict[str, Space[Any]]) -> Space[Any]:
        if agent not in spaces:
            raise unknown("agent", agent, spaces)
        return spaces[agent]

    def observe(self, agent: str) -> Observation:
        """Return what this agent sees. Its mask is all zeros unless it is to move."""
        stepper = self._stepper
        if agent == self._mover and stepper.ready:
            viewpoints, legal = stepper.viewpoints, self._legal
        else:
            stepper.require_ready()
            if agent not in self.possible_agents:
                raise unknown("agent", agent, self.possible_agents)
            state = State(*stepper.games["state"].item())
            viewpoints = self._viewpoint_of(observing_colour(self._flags, state, _PLAYERS[agent]))
            legal = 0
        return {
            "observation": self._encoder.one(viewpoints),
            "action_mask": MASK_LIST[legal].copy(),
        }

    def state(self) -> np.ndarray:
        """Return the `onehot` observation as red sees it, whoever is to move."""
        self._stepper.require_ready()
        return self._state_encoder.one(self._viewpoint_of(COLOURS.index("red")))

    def _viewpoint_of(self, colour: int) -> np.ndarray:
        viewpoints = quick_copy(self._stepper.viewpoints)
        viewpoints["colour"] = colour
        return viewpoints

    def _step_rewards(self) -> dict[str, float]:
        rewards = self._stepper.rewards[0].tolist()
        return {agent: rewards[_PLAYERS[agent]] for agent in self.possible_agents}

    def _add_ending(self, infos: dict[str, Info], outcome: Outcome) -> None:
        """Every agent now learns its place, and the counts that it has not been told."""
        places = (0,) * self.rules.players
        if outcome.forfeited:
            places = places_after_forfeit(self.position)
        elif outcome.terminated:
            places = self.position.places
        untold = {name: self._stepper.games[name].item() for name in COUNTS}
        for agent, info in infos.items():
            player = _PLAYERS[agent]
            counts = {name: info[name] + of_player(untold[name], player) for name in COUNTS}
            infos[agent] = info | counts | {"place": places[player]}

    def _copy_quickly(self, state: dict[str, Any]) -> dict[str, Any]:
        copies = super()._copy_quickly(state)
        for name in ("agents", "possible_agents"):
            copies[name] = state.pop(name).copy()
        return copies


class LudoAECEnv(_PettingZooEnv, AECEnv[str, Observation, int | None]):
    """Ludo as a PettingZoo AEC environment. `ludo_env.env` makes one.

    The agents are `player_0` and up, and an action is the piece to move. Dice, passes and the
    opponents' moves happen inside, so the agent that is asked always has a legal move.

    Args:
        rules: A `Rules`, a preset's name, a file's path or a dict such as `{"players": 2}`.
        opponents: Who plays the seats that are not the caller's, such as "hard". Without it, the
            caller plays every seat.
        seats: The players that the caller plays. With `opponents`, the default is `[0]`.
        max_cycles: Truncate after this many steps for each of the caller's seats.
        **options: The options that all the environments take; see docs/environments.md.

    Examples:
        >>> import ludo_env
        >>> env = ludo_env.env(rules={"players": 2}, opponents="hard")
        >>> env.reset(seed=0)
        >>> for agent in env.agent_iter():
        ...     observation, reward, terminated, truncated, info = env.last()
        ...     env.step(None if terminated or truncated else observation["action_mask"].argmax())
        >>> env.position.winner is None
        False
    """

    _call = "ludo_env.env({})"
    _pays_every_step = False

    def _steps_per_cycle(self) -> int:
        return len(self.possible_agents)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game, from `options["position"]` and `options["die"]` if they are given."""
        outcome = self._reset_one(seed, options)
        self._pays_every_step = self._stepper.options.reward not in ("win", "place")
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: _BLANK_INFO.copy() for agent in self.agents}
        self.agent_selection = self._mover = _AGENTS[outcome.seat]
        self.infos[self._mover] |= outcome.counts
        self._legal = outcome.legal
        self._skip_agent_selection = None

    def step(self, action: int | None) -> None:
        """Move a piece of the selected agent. Once the game is over, each agent passes None."""
        if self._over or not self._stepper.ready:
            return self._remove_agent(action)
        outcome = self._step_one(action)
        actor, infos = self.agent_selection, self.infos
        self._mover = mover = _AGENTS[outcome.seat]
        self._legal = outcome.legal
        self._cumulative_rewards[actor] = 0.0
        if outcome.illegal_action or infos[actor] != _BLANK_INFO:
            infos[actor] = _BLANK_INFO | {"illegal_action": outcome.illegal_action}
        if mover in infos:  # If an opponent won, the actor stays selected.
            self.agent_selection = mover
            if outcome.counts:
                infos[mover] = infos[mover] | outcome.counts
        if outcome.terminated or self._pays_every_step:
            self.rewards = self._step_rewards()
            self._accumulate_rewards()
        if self._over:
            self.terminations = dict.fromkeys(self.agents, outcome.terminated)
            self.truncations = dict.fromkeys(self.agents, not outcome.terminated)
            self._add_ending(infos, outcome)

    def _remove_agent(self, action: int | None) -> None:
        self._stepper.require_ready()
        if not self.agents:
            raise ResetNeededError("the game is over and every agent has left: call reset()")
        self._was_dead_step(action)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """Yield the agent to ask next, until the game is over and every agent has seen that."""
        self._stepper.require_ready()
        return self._agents_to_ask(max_iter)

    def _agents_to_ask(self, max_iter: int) -> Iterator[str]:
        """PettingZoo's own iterator, as a generator, which is several times quicker."""
        for _ in range(max_iter):
            if not self.agents:
                return
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, Info]:
        """Return the selected agent's observation, reward, termination, truncation and info."""
        self._stepper.require_ready()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def _copy_quickly(self, state: dict[str, Any]) -> dict[str, Any]:
        copies = super()._copy_quickly(state)
        if "infos" in state:  # These exist from the first reset on.
            copies["infos"] = {agent: info.copy() for agent, info in state.pop("infos").items()}
            for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
                copies[name] = state.pop(name).copy()
        return copies


class LudoParallelEnv(_PettingZooEnv, ParallelEnv[str, Observation, int]):
    """Ludo as a PettingZoo parallel environment. `ludo_env.parallel_env` makes one.

    It takes the options of `ludo_env.env`, and `max_cycles` counts its steps. Players take turns,
    so each step plays the action of one agent: `info["active_agent"]`, whose mask alone has a
    legal piece. The other agents' actions are ignored, and may be left out.

    Examples:
        >>> import ludo_env
        >>> env = ludo_env.parallel_env(rules={"players": 2})
        >>> observations, infos = env.reset(seed=0)
        >>> while env.agents:
        ...     agent = infos["player_0"]["active_agent"]
        ...     actions = {agent: observations[agent]["action_mask"].argmax()}
        ...     observations, rewards, terminations, truncations, infos = env.step(actions)
        >>> sorted(rewards.values())
        [-1.0, 1.0]
    """

    _call = "ludo_env.parallel_env({})"

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], dict[str, Info]]:
        """Start a game, and return each agent's observation and info."""
        outcome = self._reset_one(seed, options)
        self.agents = list(self.possible_agents)
        return self._observations_and_infos(outcome)

    def step(self, actions: Mapping[str, int]) -> tuple[dict[str, Any], ...]:
        """Move a piece of the active agent.

        Returns:
            The observations, rewards, terminations, truncations and infos, each by agent.
        """
        self._stepper.require_ready()
        if self._over:
            raise ResetNeededError("the game is over: call reset()")
        actor = str(self._mover)
        if not isinstance(actions, Mapping) or actor not in actions:
            raise LudoError(
                f"actions must be a dict with an action for {actor!r}, who is to move, "
                f"not {brief(actions)}"
            )
        outcome = self._step_one(actions[actor])
        observations, infos = self._observations_and_infos(outcome)
        infos[actor]["illegal_action"] = outcome.illegal_action
        terminations = dict.fromkeys(self.agents, outcome.terminated)
        truncations = dict.fromkeys(self.agents, self._over and not outcome.terminated)
        if self._over:
            self._add_ending(infos, outcome)
            self.agents = []
        return observations, self._step_rewards(), terminations, truncations, infos

    def _observations_and_infos(
        self, outcome: Outcome
    ) -> tuple[dict[str, Observation], dict[str, Info]]:
        self._mover = _AGENTS[outcome.seat]
        self._legal = outcome.legal
        active = {"active_agent": None if self._over else self._mover}
        infos: dict[str, Info] = dict.fromkeys(self.agents, _BLANK_INFO | active)
        if self._mover in infos:
            infos[self._mover] |= outcome.counts
        return {agent: self.observe(agent) for agent in self.agents}, infos
