"""How this agent reflects. A model may edit this file, and it only ever runs in the sandbox.

`evaluate.py` beside it says what every version must do.
"""


def choose_turns(turns: list[dict[str, object]], count: int) -> list[object]:
    """The numbers of the `count` turns to review. Each turn has a `number`, `user` and `answer`."""
    return [turn["number"] for turn in turns[-count:]]


def review_prompt(conversation: str, rules: str) -> str:
    """What the model is asked. The form of its answer is added afterwards."""
    return (
        "Review this conversation between a user and an assistant.\n\n"
        f"{conversation}\n\n"
        f"The assistant already follows these rules:\n\n{rules}\n\n"
        "Find what the assistant did well, and where the user had to correct it, repeat themselves or ask again. "
        "Then write rules that would have prevented those problems. A good rule is one specific instruction "
        "that will still be right in other conversations."
    )


def render_rules(rules: list[str]) -> str:
    """What is added to the system prompt."""
    if not rules:
        return ""
    listed = "\n".join(f"- {rule}" for rule in rules)
    return f"Rules learnt from earlier conversations with this user. Their present wishes come first.\n{listed}"
