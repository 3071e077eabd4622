"""What every version of reflect.py must do. No model can change this file, and wasmeval restores it.

An edit must pass the cases here, and those in /data, on which earlier versions failed. Each real call
comes through here too, as /data/live.json, so no answer is used unchecked.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wasmeval

# How many characters of its own the code may add.
PROMPT_ALLOWANCE = 4000
RULES_ALLOWANCE = 400
ALLOWANCE_FOR_EACH_RULE = 8


def choose_turns(chosen: object, turns: list[dict[str, Any]], count: int) -> str | None:
    numbers = [turn["number"] for turn in turns]
    if type(chosen) is not list or any(type(number) is not int for number in chosen):
        return "did not return a list of numbers"
    if len(chosen) != count or chosen != sorted(set(chosen) & set(numbers)):
        return f"did not return {count} of the turns' numbers, in order"
    return None if numbers[-1] in chosen else "left out the latest turn"


def review_prompt(prompt: object, conversation: str, rules: str) -> str | None:
    if type(prompt) is not str or conversation not in prompt:
        return "left out the conversation, or changed it"
    if rules not in prompt:
        return "left out the rules, or changed them"
    return too_long(prompt, len(conversation) + len(rules), PROMPT_ALLOWANCE)


def render_rules(text: object, rules: list[str]) -> str | None:
    if type(text) is not str or any(rule not in text for rule in rules):
        return "left out a rule, or changed it"
    return too_long(text, sum(map(len, rules)), RULES_ALLOWANCE + ALLOWANCE_FOR_EACH_RULE * len(rules))


def too_long(text: str, given: int, allowance: int) -> str | None:
    return f"added more than {allowance} characters" if len(text) > given + allowance else None


def cases() -> Iterator[tuple[str, list[Any]]]:
    texts = ["Be brief.", "用中文回答。", 'Keep {braces}, %s and "quotes" \\ as they are.', "Long " * 59 + "rule."]
    for total, count in [(1, 1), (15, 15), (30, 15)]:
        turns = [{"number": 101 + at, "user": texts[at % 4], "answer": texts[at % 3]} for at in range(total)]
        yield "choose_turns", [turns, count]
        yield "review_prompt", ["\n".join(map(json.dumps, turns * 10)), "\n".join(texts[: total % 4]) or "(none)"]
    for rules in [[], texts[:1], texts, [f"Rule number {number}." for number in range(100)]]:
        yield "render_rules", [rules]
    for file in sorted(Path("/data").glob("*.json")):
        yield json.loads(file.read_text())


def evaluate() -> dict[str, object]:
    checks: dict[str, Any] = {check.__name__: check for check in (choose_turns, review_prompt, render_rules)}
    live = Path("/data/live.json")
    for function, arguments in [json.loads(live.read_text())] if live.exists() else cases():
        candidate = wasmeval.start()
        # Changes to arguments are copied back, so it gets a copy.
        output = getattr(candidate, function)(*json.loads(json.dumps(arguments)))
        wasmeval.close(candidate)
        if fault := checks[function](output, *arguments):
            return {"pass": False, "feedback": f"{function} {fault}"}
    return {"pass": True, "output": output if live.exists() else None}
