"""Benchmarks: the product timed beside its peers, and on small and large inputs."""
