"""PPO by self-play, with one network in every seat, through TorchRL's PettingZoo wrapper."""

import argparse

import torch
from move_scorer import MoveScorer
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value.functional import reward2go

import ludo_agents
import ludo_env

RULES = ludo_env.Rules(players=2)
GAMES_PER_UPDATE, EPOCHS, GAMMA = 2, 8, 0.6
SEEN = ("observation", "observation")


def own_decisions(game: TensorDictBase) -> TensorDictBase:
    """Each decision of a game, with the later rewards of the seat that made it and of no other."""
    seats = game["seats"].transpose(0, 1)
    after = game["next", "seats"].transpose(0, 1)
    rewards = after["reward"].clamp(-0.1, 0.1)  # Or the luck of who won would drown the rest.
    seats["value_target"] = reward2go(rewards, after["done"], GAMMA)
    return seats[seats["mask"]]


def main(games: int) -> None:
    torch.manual_seed(0)
    ludo = ludo_env.env(rules=RULES, reward="shaped", illegal="raise")
    env = PettingZooWrapper(ludo, group_map={"seats": ludo.possible_agents}, use_mask=True, seed=0)
    network = MoveScorer()
    size = ludo.observation_space("player_0")["observation"].shape[0]
    actor = ProbabilisticActor(
        TensorDictModule(network, [SEEN], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(torch.nn.Linear(size, 1), [SEEN], ["state_value"])
    ppo = ClipPPOLoss(actor, critic, normalize_advantage=True)
    optimiser = torch.optim.Adam(ppo.parameters(), lr=1e-2)

    def act(step: TensorDictBase) -> TensorDictBase:
        return step.set("seats", actor(step["seats"]))

    agent = ludo_agents.from_policy(network)
    print("Before:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))
    for _ in range(games // GAMES_PER_UPDATE):
        with torch.no_grad():
            played = [env.rollout(10_000, act) for _ in range(GAMES_PER_UPDATE)]
            batch = torch.cat([own_decisions(game) for game in played])
            batch["advantage"] = batch["value_target"] - critic(batch)["state_value"]
        for _ in range(EPOCHS):
            losses = ppo(batch)
            optimiser.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimiser.step()
    print("After:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=40)
    main(**vars(parser.parse_args()))
