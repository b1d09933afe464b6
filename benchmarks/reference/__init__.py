"""The reference results of docs/benchmark.md."""
