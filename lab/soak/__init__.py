"""Long runs that show that the doors fail shut and stay up: under faults, and under load."""
