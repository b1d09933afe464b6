# FORWARDER
from ludo_training.ppo.learner import set_for_training  # noqa
