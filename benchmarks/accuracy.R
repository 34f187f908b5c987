# One fit for accuracy.py. Arguments: "grf" or "BART", and a folder. Writes each row's effect and standard error.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(file.path(arguments[2], "data.csv"))
X <- as.matrix(data[-(1:2)])
invisible(loadNamespace(if (arguments[1] == "grf") "grf" else "dbarts"))
set.seed(1)

seconds <- system.time(
  if (arguments[1] == "grf") {
    forest <- grf::causal_forest(X, data$y, data$w, num.threads = 1, seed = 1)
    predicted <- predict(forest, X, estimate.variance = TRUE, num.threads = 1)
    result <- data.frame(effect = predicted$predictions, se = sqrt(predicted$variance.estimates))
  } else {
    propensity <- colMeans(pnorm(dbarts::bart(X, data$w, ntree = 50, nskip = 250, ndpost = 250, verbose = FALSE)$yhat.train))
    fit <- dbarts::bart(cbind(X, propensity, w = data$w), data$y, cbind(X, propensity, w = 1 - data$w),
                        ntree = 200, nchain = 4, nthread = 1, nskip = 500, ndpost = 250, verbose = FALSE)
    mean_of <- if (all(data$y %in% 0:1)) pnorm else identity  # a binary outcome gets a probit
    draws <- sweep(mean_of(fit$yhat.train) - mean_of(fit$yhat.test), 2, 2 * data$w - 1, "*")
    result <- data.frame(effect = colMeans(draws), se = apply(draws, 2, sd))
  }
)
result$seconds <- seconds[["user.self"]] + seconds[["sys.self"]]
write.csv(result, file.path(arguments[2], "result.csv"), row.names = FALSE)
