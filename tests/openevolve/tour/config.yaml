database:
  feature_dimensions: [second]
evaluator:
  timeout: 20
  evaluator_args:
    scale: 2
