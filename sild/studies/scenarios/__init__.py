"""Scripted test flights: timed events, injected faults, checks and dispersed runs."""
