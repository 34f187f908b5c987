$schema: https://json-schema.org/draft/2020-12/schema
description: Settings of the DAG. config.yaml explains each.
type: object
additionalProperties: false
required: [samples, specs, variants, seeds, trees]
properties:
  samples:
    <<: &distinct_list {type: array, minItems: 1, uniqueItems: true}
    items: {enum: [nsw, psid, cps]}
  specs:
    <<: *distinct_list
    items: {type: integer, enum: [1, 2, 3]}
  variants:
    <<: *distinct_list
    items: {enum: [full, reduced_default, reduced_fixed, canonical_full, canonical_reduced]}
  seeds:
    <<: *distinct_list
    items: {type: integer, minimum: 0, maximum: 2147483647}
  trees: {type: integer, minimum: 1, maximum: 100000}
  monte_carlo:
    type: object
    additionalProperties: false
    properties:
      <<: &simulation
        replications: {type: integer, minimum: 1, maximum: 100000}
        batch: {type: integer, minimum: 1}
        training: {type: integer, minimum: 200, maximum: 1000000}
        evaluation: {type: integer, minimum: 10, maximum: 1000000}
        trees: {type: integer, minimum: 10, maximum: 100000}
        seed: {type: integer, minimum: 0}
      dimensions:
        <<: *distinct_list
        items: {type: integer, minimum: 6, maximum: 100000}
  theory:
    type: object
    additionalProperties: false
    properties:
      <<: *simulation
      multiplicities:
        <<: *distinct_list
        items: {type: integer, minimum: 1, maximum: 100000}
  robustness:
    type: object
    additionalProperties: false
    properties:
      seeds: {type: integer, minimum: 2, maximum: 1000}
      fold_splits: {type: integer, minimum: 1, maximum: 1000}
