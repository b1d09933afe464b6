"""Jobs on threads, in processes and on Ray."""
