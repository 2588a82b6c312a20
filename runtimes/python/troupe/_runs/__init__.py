"""Runs workflows. Each attempt replays the code from the top, against the run's history."""
