"""Turns the scores of an attempt into one signed decision."""
