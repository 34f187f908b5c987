# The seconds of each step of grf's causal forest, for forests_steps.py. Arguments: a CSV file and the trees.
library(grf)
arguments <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(arguments[1], header = FALSE))
X <- data[, -(1:2)]
seconds <- function(step) system.time(step)[["elapsed"]]
cat(
  seconds(forest <- causal_forest(X, data[, 1], data[, 2], num.trees = as.integer(arguments[2]), num.threads = 1)),
  seconds(predict(forest, X, num.threads = 1)),
  seconds(predict(forest, X, estimate.variance = TRUE, num.threads = 1)),
  seconds(get_forest_weights(forest, X, num.threads = 1)),
  seconds(rank_average_treatment_effect(forest, X[, 1]))
)
