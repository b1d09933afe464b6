"""Users' code in processes of its own: time limits, faults and copies."""
