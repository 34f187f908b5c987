# One timed fit and prediction for forests.py. Prints the seconds and the peak kilobytes.
arguments <- commandArgs(trailingOnly = TRUE)
learner <- arguments[1]
folder <- arguments[2]
columns <- as.integer(arguments[3])
trees <- as.integer(arguments[4])
threads <- as.integer(arguments[5])

read <- function(name) {
  path <- file.path(folder, name)
  if (file.exists(path)) readBin(path, "double", file.size(path) / 8)
}
read_matrix <- function(name) {
  matrix(read(name), ncol = columns, byrow = TRUE, dimnames = list(NULL, paste0("x", seq_len(columns))))
}
X <- read_matrix("X")
queries <- read_matrix("queries")
y <- read("y")
w <- read("w")
y_hat <- read("y_hat")
library(learner, character.only = TRUE)

seconds <- system.time(
  if (learner == "grf") {
    forest <- causal_forest(X, y, w, Y.hat = y_hat, W.hat = if (!is.null(y_hat)) 0.5,
                            num.trees = trees, num.threads = threads, seed = 1)
    predictions <- predict(forest, queries, num.threads = threads)$predictions
  } else {
    forest <- ranger(x = X, y = y, num.trees = trees, mtry = max(columns %/% 3, 1), min.node.size = 5,
                     oob.error = FALSE, num.threads = threads, seed = 1, verbose = FALSE)
    predictions <- predict(forest, queries, num.threads = threads, verbose = FALSE)$predictions
  }
)[["elapsed"]]

writeBin(predictions, file.path(folder, "predictions"))
peak <- gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
cat(sprintf("[%f, %s]\n", seconds, peak))
