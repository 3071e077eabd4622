max_iterations: 40
checkpoint_interval: 10
diff_based_evolution: false
llm:
  primary_model: small
  primary_model_weight: 0.8
  secondary_model: large
  api_base: https://models.example/v1
  api_key: not-a-real-key
  temperature: 0.4
  max_tokens: 2000
prompt:
  system_message: |
    You improve "numerical" code.
    Keep it short.
database:
  population_size: 60
  num_islands: 3
  migration_interval: 10
  feature_dimensions: [complexity, runs]
evaluator:
  timeout: 30
  cascade_thresholds: [0.5, 0.7]
  parallel_evaluations: 2
