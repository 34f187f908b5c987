"""What the published digits depend on: R's generator and sort, its forest and its logit."""
