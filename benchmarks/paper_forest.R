# Times randomForest for paper_forest.py: fit and prediction on one fold. Prints the CPU seconds.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(randomForest))
stopifnot(packageVersion("randomForest") == "4.6.14")
read <- function(name) unname(as.matrix(read.csv(file.path(arguments[1], name), header = FALSE)))
training <- read("training.csv")
queries <- read("queries.csv")
set.seed(1)
cat(sum(system.time({
  forest <- randomForest(
    training[, -1], training[, 1], ntree = as.integer(arguments[2]), mtry = as.integer(arguments[3])
  )
  predict(forest, queries)
})[c("user.self", "sys.self")]))
