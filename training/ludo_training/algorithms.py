# FORWARDER
from ludo_training.loop import learner_for  # noqa
