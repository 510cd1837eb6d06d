"""Samples of people who do not exist, for the demo, tests and benchmarks."""
