# Fit grf to every data set in a folder, for forests_agreement.py. Arguments: folder, trees, seeds.
library(grf)
arguments <- commandArgs(trailingOnly = TRUE)
trees <- as.integer(arguments[2])
seeds <- 100000 * seq_len(as.integer(arguments[3]))  # nearby seeds would share most of their trees

for (path in list.files(arguments[1], "csv$", full.names = TRUE)) {
  data <- read.csv(path)
  train <- data[data$training == 1, ]
  covariates <- grep("^x", names(data))
  X <- as.matrix(train[covariates])
  queries <- as.matrix(data[data$training == 0, covariates])
  columns <- list()
  for (seed in seeds) {
    common <- list(X = X, Y = train$y, sample.weights = train$weight, clusters = train$cluster,
                   num.trees = trees, num.threads = 1, seed = seed)
    instrumented <- !is.null(train$z)
    started <- proc.time()[["user.self"]]
    forest <- if (instrumented) {
      do.call(instrumental_forest, c(common, list(W = train$w, Z = train$z)))
    } else {
      do.call(causal_forest, c(common, list(W = train$w)))
    }
    predicted <- predict(forest, queries, estimate.variance = TRUE, num.threads = 1)
    fit <- list(prediction = predicted$predictions, se = sqrt(predicted$variance.estimates))
    if (instrumented) {
      fit$seconds <- proc.time()[["user.self"]] - started
    } else {
      fit$all <- average_treatment_effect(forest)
    }
    if (length(seeds) > 1 && !instrumented) {
      binary <- all(train$w %in% 0:1)
      for (target in c("overlap", if (binary) c("treated", "control"))) {
        fit[[target]] <- average_treatment_effect(forest, target.sample = target)
      }
      regression <- predict(do.call(regression_forest, common), queries, estimate.variance = TRUE, num.threads = 1)
      fit <- c(fit, list(
        regression = regression$predictions, regression_se = sqrt(regression$variance.estimates),
        importance = variable_importance(forest), y_hat = forest$Y.hat, w_hat = forest$W.hat,
        oob = predict(forest)$predictions, scores = get_scores(forest),
        calibration = test_calibration(forest)[, ],
        projection = best_linear_projection(forest, X[, 4:5])[, ]
      ))
      if (binary) {
        fit$overlap_projection <- best_linear_projection(forest, X[, 4:5], target.sample = "overlap")[, ]
        for (target in c("AUTOC", "QINI")) {
          rate <- rank_average_treatment_effect(forest, floor(10 * X[, 4]), target = target)
          fit[[tolower(target)]] <- c(rate$estimate, rate$std.err, rate$TOC$estimate)
        }
      }
    }
    for (name in names(fit)) {
      columns[[paste0(name, "_", match(seed, seeds))]] <- paste(signif(fit[[name]], 12), collapse = ",")
    }
  }
  entries <- sprintf('"%s":[%s]', names(columns), unlist(columns))
  writeLines(paste0("{", paste(entries, collapse = ",\n"), "}"), sub("csv$", "json", path))
}
