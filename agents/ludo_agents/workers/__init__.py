"""Where work runs: on threads, in other processes, or on a Ray cluster."""
