"""The PettingZoo, Gymnasium and vector environments, all on one batched core."""
