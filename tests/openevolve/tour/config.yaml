database:
  feature_dimensions: [second]
evaluator:
  timeout: 20
