"""One package per service. No service imports another."""
