"""Starts a Ray head and prints how to reach it. A line in adds a node, and the next kills it."""

import json
import os
import sys

from ray.cluster_utils import Cluster

QUICK_TO_NOTICE_A_DEATH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}

cluster = Cluster()
on_loopback = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "include_dashboard": False}
os.environ["FATE"] = "survives"
cluster.add_node(**on_loopback, _system_config=QUICK_TO_NOTICE_A_DEATH)
ray_settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
os.write(1, f"{json.dumps([cluster.address, ray_settings])}\n".encode())

sys.stdin.readline()
os.environ["FATE"] = "dies"
doomed = cluster.add_node(**on_loopback)
os.write(1, b"added\n")

sys.stdin.readline()
cluster.remove_node(doomed, allow_graceful=False)
sys.stdin.readline()
