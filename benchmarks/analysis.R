# One fit and prediction of grf's multi-arm forest for analysis.py. Prints the CPU seconds.
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) as.matrix(read.csv(file.path(arguments[1], name), header = FALSE))
data <- read("data.csv")
queries <- read("queries.csv")
X <- data[, seq_len(ncol(queries))]
library(grf)
seconds <- system.time({
  forest <- multi_arm_causal_forest(X, data[, ncol(X) + 1], factor(data[, ncol(X) + 2]),
                                    num.threads = 1, seed = 10000 * as.integer(arguments[2]))
  predictions <- predict(forest, queries, num.threads = 1)$predictions[, , 1]
})
write.table(predictions, file.path(arguments[1], "predictions.txt"), row.names = FALSE, col.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
