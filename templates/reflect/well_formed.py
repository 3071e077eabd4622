"""Judges rules.json where its user has no evaluator, and besides that one where they have."""

import json
from pathlib import Path


def evaluate() -> dict[str, object]:
    texts = [rule["text"] for rule in json.loads(Path("/candidate/rules.json").read_text("utf-8-sig"))["rules"]]
    if not all(text.strip() for text in texts) or len(set(texts)) < len(texts):
        return {"pass": False, "feedback": "A rule is empty, or stands twice."}
    return {"pass": True}
