"""The agents that may sit at the server's games."""

import threading
import time

from ludo_agents.analysis.judges import move_chances_of
from ludo_agents.hosting.hosted import HostedAgent
from ludo_app.web.views import Json
from ludo_env import LudoError, Position, Rules
from ludo_env.agent import AnyAgent, adapt
from ludo_env.errors import described

STUCK_SECONDS = 30
_HINT_WAIT_SECONDS = 2


class Computer:
    """An agent that many games may share. It is asked one question at a time."""

    def __init__(self, agent: AnyAgent, label: str) -> None:
        self.label = label
        self._agent = adapt(agent)
        self._lock = threading.Lock()
        self._asked_at: float | None = None

    def choose(self, position: Position, die: int) -> int:
        with self._lock:
            self._asked_at = time.monotonic()
            try:
                return self._agent.choose(position, die)
            finally:
                self._asked_at = None

    def why_unfit(self, rules: Rules) -> str | None:
        """Why it cannot play under these rules, where that is known without asking it to move."""
        try:
            self._agent.check_rules(rules)
        except LudoError as error:
            return str(error).replace(self._agent.name, "it", 1).partition(", not in '")[0]
        return None

    def opinion(self, position: Position, die: int) -> Json | None:
        """For a hint, how likely a trained policy is to pick each piece."""
        if self.why_unfit(position.rules) or not self._lock.acquire(timeout=_HINT_WAIT_SECONDS):
            return None
        self._asked_at = time.monotonic()
        try:
            if (chances := move_chances_of(self._agent, position, die)) is None:
                return None
            if not all(0 <= chance <= 1 for chance in chances.values()):
                raise LudoError(f"{chances} are no probabilities")
            return {"label": self.label, "chances": chances}
        except Exception as error:  # A user's code may raise anything, and the hint must not.
            return {"label": self.label, "error": described(error)}
        finally:
            self._asked_at = None
            self._lock.release()

    def free_if_stuck(self) -> None:
        """End a question that has hung, so that it does not hold up a new game too."""
        waited = time.monotonic() - (self._asked_at or time.monotonic())
        if waited > STUCK_SECONDS and isinstance(self._agent, HostedAgent):
            self._agent.close()
