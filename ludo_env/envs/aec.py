"""The PettingZoo environment, in which the caller plays every seat."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from pettingzoo import AECEnv

from ludo_env.batch import MASK_LIST
from ludo_env.compiled.lanes import of_player
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.state import State
from ludo_env.envs.base import OneGameEnv
from ludo_env.envs.display import FRAMES_PER_SECOND
from ludo_env.envs.episodes import COUNTS
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.envs.results import Outcome
from ludo_env.envs.stepper import ResetNeededError
from ludo_env.envs.transition import RewardFunction
from ludo_env.errors import LudoError, unknown
from ludo_env.files.validation import whole_number
from ludo_env.game import places_after_forfeit
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.viewpoint import VIEWPOINT, observing_colour
from ludo_env.rules import RulesLike, checked_rules, pack

_BLANK_INFO = {"illegal_action": False, "place": 0} | dict.fromkeys(COUNTS, 0)


class LudoAECEnv(OneGameEnv, AECEnv[str, dict[str, np.ndarray], int | None]):
    """Agents are `player_0` and up, and the action is the piece to move.

    Dice and passes happen inside, so the agent that is asked always has a legal move.
    docs/environments.md explains the options.

    Example:
        >>> import ludo_env
        >>> env = ludo_env.env(rules={"players": 2}, record=True)
        >>> env.reset(seed=0)
        >>> for agent in env.agent_iter():
        ...     seen, reward, terminated, truncated, info = env.last()
        ...     env.step(None if terminated or truncated else seen["action_mask"].argmax())
        >>> env.game.position.winner is None
        False
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 - PettingZoo declares it so.
        "name": "ludo_v0",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": FRAMES_PER_SECOND,
        "is_parallelizable": False,
    }
    _plays_every_seat = True

    def __init__(
        self,
        rules: RulesLike = None,
        observation: str | ObservationFunction = "tactical",
        reward: str | RewardFunction = "win",
        auto_move: bool = True,
        render_mode: str | None = None,
        *,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        rules = checked_rules(rules)
        if max_cycles is not None:  # It is how `pettingzoo.make` gives a limit.
            if options.get("max_episode_steps") is not None:
                raise LudoError("give max_cycles or max_episode_steps, not both")
            cycles = whole_number("max_cycles", max_cycles, 1, 2**60)
            options["max_episode_steps"] = rules.players * cycles
        options |= {"observation": observation, "reward": reward, "auto_move": auto_move}
        super().__init__(1, options | {"rules": rules, "render_mode": render_mode})
        self._pays_every_step = self._settings.reward not in ("win", "place")
        self._flags, self._state_encoder = pack(rules), Encoder("onehot", rules)
        self.state_space = self._state_encoder.space()
        self.possible_agents = [f"player_{player}" for player in range(rules.players)]
        self.action_spaces = {agent: Discrete(PIECES) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: Dict(
                observation=self._one_observation_space(), action_mask=Box(0, 1, (PIECES,), np.int8)
            )
            for agent in self.possible_agents
        }
        self.agents: list[str] = []
        self._mover: str | None = None  # The agent whose observation is ready to be encoded.
        self._legal = 0

    @property
    def max_cycles(self) -> int | None:
        """PettingZoo's form of `max_episode_steps`: so many for each player."""
        limit = self._settings.max_episode_steps
        return limit and limit // self.rules.players

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game, from `options["position"]` and `options["die"]` if they are given."""
        outcome = self._deal_one(seed, options)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: _BLANK_INFO.copy() for agent in self.agents}
        self.agent_selection = self._mover = self.possible_agents[outcome.seat]
        self.infos[self._mover] |= outcome.counts
        self._legal, self._skip_agent_selection = outcome.legal, None

    def step(self, action: int | None) -> None:
        if self._over or not self._stepper.ready:
            return self._retire(action)
        outcome, actor, infos = self._step_one(action), self.agent_selection, self.infos
        self.agent_selection = self._mover = mover = self.possible_agents[outcome.seat]
        self._legal, self._cumulative_rewards[actor] = outcome.legal, 0.0
        if outcome.illegal_action or infos[actor] != _BLANK_INFO:
            infos[actor] = _BLANK_INFO | {"illegal_action": outcome.illegal_action}
        if outcome.counts:
            infos[mover] = infos[mover] | outcome.counts
        if outcome.terminated or self._pays_every_step:
            self.rewards = dict(zip(self.agents, self._stepper.rewards[0].tolist(), strict=True))
            self._accumulate_rewards()
        if self._over:
            self._end(outcome)

    def _end(self, outcome: Outcome) -> None:
        """Every agent now learns its place, and the counts that it has not been told."""
        self.terminations = dict.fromkeys(self.agents, outcome.terminated)
        self.truncations = dict.fromkeys(self.agents, not outcome.terminated)
        places = (0,) * len(self.agents)
        if outcome.terminated:
            position = self.position
            places = places_after_forfeit(position) if outcome.forfeited else position.places
        untold = {name: self._stepper.games[name].item() for name in COUNTS}
        for player, (agent, info) in enumerate(self.infos.items()):
            counts = {name: info[name] + of_player(untold[name], player) for name in COUNTS}
            self.infos[agent] = info | counts | {"place": places[player]}

    def _retire(self, action: int | None) -> None:
        self._stepper.require_ready()
        if not self.agents:
            raise ResetNeededError("the game is over and every agent has left: call reset()")
        self._was_dead_step(action)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        self._stepper.require_ready()
        return self._agents_to_ask(max_iter)

    def _agents_to_ask(self, max_iter: int) -> Iterator[str]:
        """PettingZoo's own iterator, as a generator, which is several times quicker."""
        for _ in range(max_iter):
            if not self.agents:
                return
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._stepper.require_ready()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        stepper = self._stepper
        if agent == self._mover and stepper.ready:
            viewpoints, legal = stepper.viewpoints, self._legal
        else:
            stepper.require_ready()
            if agent not in self.possible_agents:
                raise unknown("agent", agent, self.possible_agents)
            state = State(*stepper.games["state"].item())
            colour = observing_colour(self._flags, state, self.possible_agents.index(agent))
            viewpoints, legal = self._viewpoint_of(colour), 0
        return {
            "observation": self._encoder.one(viewpoints),
            "action_mask": MASK_LIST[legal].copy(),
        }

    def state(self) -> np.ndarray:
        """The `onehot` observation as red sees it, whoever is to move."""
        self._stepper.require_ready()
        return self._state_encoder.one(self._viewpoint_of(COLOURS.index("red")))

    def _viewpoint_of(self, colour: int) -> np.ndarray:
        viewpoints = np.frombuffer(
            bytearray(self._stepper.viewpoints.tobytes()), VIEWPOINT
        )  # A quick copy.
        viewpoints["colour"] = colour
        return viewpoints
