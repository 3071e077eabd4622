evaluator:
  timeout: 20
  cascade_evaluation: false
