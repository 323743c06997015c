"""Replays, offline protocols, baselines, tuning and the report."""
