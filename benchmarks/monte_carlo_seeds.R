# For monte_carlo_seeds.py, on files of doubles in a folder.
#   draw FOLDER SEED        a replication's random numbers, in the paper's order
#   fit FOLDER ROWS SEED... grf's predictions for the rows after the training ones, at each seed
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[2], name)
read <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
numbers <- as.integer(arguments[-(1:2)])

if (arguments[1] == "draw") {
  set.seed(numbers)
  training <- matrix(runif(3000 * 500), 3000)
  evaluation <- matrix(runif(30000 * 500), 30000)
  writeBin(c(rbind(training[, 1:40], evaluation[, 1:40])), path("covariates"))
  writeBin(as.double(rbinom(3000, 1, 0.5)), path("treatment"))
  writeBin(rnorm(3000), path("noise"))
} else {
  X <- matrix(read("X"), numbers[1])
  predicted <- sapply(numbers[-1], function(seed) {
    forest <- grf::causal_forest(
      X[1:3000, ], read("y"), read("treatment"), Y.hat = read("y_hat"), W.hat = 0.5,
      num.trees = 2000, seed = seed, num.threads = 1, compute.oob.predictions = FALSE
    )
    predict(forest, X[-(1:3000), ], num.threads = 1)$predictions
  })
  writeBin(c(predicted), path("predicted"))
}
