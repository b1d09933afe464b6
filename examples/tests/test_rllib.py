import re
import sys
import tempfile
from pathlib import Path

from isolation import run_isolated
from learning import EXAMPLES, win_rates


def test_ppo_learns_with_its_runners_on_the_second_node():
    cluster = Path(__file__).with_name("two_nodes.py")
    with tempfile.TemporaryDirectory() as home:
        output = run_isolated(cluster, Path(home), EXAMPLES / "rllib_ppo.py")
    sys.stdout.write(output)
    (second,) = re.findall(r"The second node is (\w+)", output)
    assert f"Runners are on nodes {second} {second}\n" in output
    before, after = win_rates(output)
    assert after > max(before + 10, 70)
