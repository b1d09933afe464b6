# FORWARDER
from ludo_env.compiled.dice import CopiedWithNewDice  # noqa
