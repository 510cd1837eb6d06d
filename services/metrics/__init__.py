"""An optional service that gives Prometheus the latency, outcomes and health of a site."""
