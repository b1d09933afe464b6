"""Runs the RLlib example on a Ray cluster whose head has no cores to spare for runners.

It must be the first process of new network and process namespaces: Ray can then reach nothing
else, and every process ends when this one does.
"""

import os
import socket
import subprocess
import sys

from ray.cluster_utils import Cluster

assert os.getpid() == 1 and [name for _, name in socket.if_nameindex()] == ["lo"]
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ["OMP_NUM_THREADS"] = "1"
cluster = Cluster()
on_loopback = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
cluster.add_node(**on_loopback, num_cpus=0)
print("The second node is", cluster.add_node(**on_loopback, num_cpus=2).node_id, flush=True)

os._exit(subprocess.call([sys.executable, sys.argv[1], "--address", cluster.address]))
