"""Backtalk's benchmarks. docs/benchmarks.md has the method and the current figures."""
