"""Drives OpenEvolve with an instant model and evaluator: `FOLDER ITERATIONS`. Prints how many programs it scored."""

import sys
from pathlib import Path

from openevolve.api import run_evolution  # type: ignore[import-not-found]
from openevolve.config import Config, LLMModelConfig  # type: ignore[import-not-found]

EVALUATOR = """
from pathlib import Path

def evaluate(path):
    score = float(Path(path).read_text().split("=")[1])
    with open(Path(__file__).with_name("scores.txt"), "a") as scores:
        print(score, file=scores)
    return {"combined_score": score}
"""


class InstantModel:
    """Answers in the worker's own process. One answer in ten is a gain, and no two are alike."""

    def __init__(self, config: LLMModelConfig) -> None:
        self.model = config.name
        self.answers = 0

    async def generate_with_context(self, *arguments: object, **options: object) -> str:
        gains, rest = divmod(self.answers, 10)
        self.answers += 1
        return f"```python\nSCORE = {gains + 1 - rest / 16}\n```"

    generate = generate_with_context


def main(folder: Path, iterations: int) -> None:
    program, evaluator = folder / "program.py", folder / "evaluator.py"
    program.write_text("SCORE = 0\n")
    evaluator.write_text(EVALUATOR)
    config = Config(log_level="WARNING", diff_based_evolution=False)
    config.llm.models = [LLMModelConfig(name="instant", init_client=InstantModel)]
    config.llm.evaluator_models = list(config.llm.models)
    result = run_evolution(program, evaluator, config, iterations, output_dir=str(folder / "output"))
    scores = {float(score) for score in (folder / "scores.txt").read_text().split()}
    if result.best_score != max(scores):
        sys.exit(f"its best is {result.best_score}, and not {max(scores)}")
    print(len(scores))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
