"""Evaluation, trials, benchmarks, and simulated people and devices."""
