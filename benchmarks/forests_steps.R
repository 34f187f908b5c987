# The seconds of each step of a grf forest, for forests_steps.py.
# Arguments: a CSV file of y, w and X, the kind of forest, its trees, and the rows to find weights for.
library(grf)
arguments <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(arguments[1], header = FALSE))
X <- data[, -(1:2)]
causal <- arguments[2] == "causal"
trees <- as.integer(arguments[3])
seconds <- function(step) system.time(step)[["elapsed"]]
cat(
  seconds(forest <- if (causal) {
    causal_forest(X, data[, 1], data[, 2], num.trees = trees, num.threads = 1)
  } else {
    regression_forest(X, data[, 1], num.trees = trees, num.threads = 1)
  }),
  seconds(predict(forest, X, num.threads = 1)),
  seconds(predict(forest, X, estimate.variance = TRUE, num.threads = 1)),
  seconds(get_forest_weights(forest, X[seq_len(as.integer(arguments[4])), ], num.threads = 1)),
  if (causal) seconds(rank_average_treatment_effect(forest, X[, 1]))
)
