"""Runs an evaluator that was written for OpenEvolve, with the candidate in its own sandbox."""
