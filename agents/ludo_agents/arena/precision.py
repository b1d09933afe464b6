"""How many games an interval of a given width needs.

A pilot match on deals of its own measures the noise, and is then thrown away. Playing on until
the interval looked narrow enough would favour lucky streaks; a length fixed beforehand cannot.
"""

import math

from ludo_agents.arena.intervals import Z95
from ludo_agents.arena.results import MatchResult
from ludo_env.errors import LudoError, brief
from ludo_env.rules import Rules

FINEST, COARSEST = 0.00001, 0.25

_PILOT_SHARE = 0.05  # Of the games that unrelated coin tosses would need.
_FEWEST_PILOT_DEALS, _MOST_PILOT_DEALS = 60, 20_000
_SAFETY = 2  # Standard errors of the measured variance.


def pilot_games(precision: float, rules: Rules) -> int:
    if not isinstance(precision, int | float) or not FINEST <= precision <= COARSEST:
        raise LudoError(
            f"precision is a share from {FINEST:.5f} to {COARSEST}, where 0.01 or 1% means one "
            f"point each way, not {brief(precision)}"
        )
    deals = _PILOT_SHARE * (Z95 / (2 * precision)) ** 2 / rules.players
    return _whole_rounds(min(max(deals, _FEWEST_PILOT_DEALS), _MOST_PILOT_DEALS), rules)


def games_needed(precision: float, pilot: MatchResult, rules: Rules) -> int:
    """For the luck-adjusted interval if the pilot has one, else for the raw interval."""
    estimate = pilot.luck_adjusted or pilot
    low, high = estimate.ci95
    half_width = max(estimate.win_rate - low, high - estimate.win_rate)
    deals = pilot.won.deals * (half_width / precision) ** 2
    # The pilot may have been quieter than usual, and the match may be noisier.
    tails = _heavy_tails(pilot)
    margin = 1 + _SAFETY * math.sqrt(tails / pilot.won.deals + tails / max(deals, 1))
    return _whole_rounds(deals * margin * pilot.games / pilot.won.deals / rules.players, rules)


def _heavy_tails(pilot: MatchResult) -> float:
    """A deal's kurtosis less one: 2 for normal data, and far more when wins or losses are rare."""
    rate = (pilot.wins + 0.5) / (pilot.games + 1)
    of_a_game = (1 - 2 * rate) ** 2 / (rate * (1 - rate))
    return max(2.0, of_a_game * pilot.won.deals / pilot.games)


def _whole_rounds(deals: float, rules: Rules) -> int:
    """The games in at least this many deals, with each colour moving first equally often."""
    colours = len(rules.colours)
    return max(math.ceil(deals / colours), 1) * colours * rules.players
