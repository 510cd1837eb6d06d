"""ECG algorithms."""
