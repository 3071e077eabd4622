"""The entry of `runner = "openevolve"`. These files are mounted for it alone, so no other guest pays for them."""

from _openevolve.runner import evaluate

__all__ = ["evaluate"]
