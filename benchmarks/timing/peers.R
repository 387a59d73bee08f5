# The R peers. Reads a job from r_peers.py, and prints {value, seconds} as JSON.

job <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE))

best_of <- function(work, repeats = 1) {
  times <- c()
  while (length(times) < repeats && sum(times) < job$patience) {
    began <- Sys.time()
    value <- work()
    times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  }
  list(value = value, seconds = min(times))
}

successes_and_failures <- function(x) cbind(x[, 1], x[, 2] - x[, 1])

peers <- list(
  # The log-likelihood after exactly `steps` EM steps from `start`.
  mclust = function(x, start, steps, repeats) {
    sigma <- aperm(start$covariance)
    roots <- array(apply(sigma, 3, chol), dim(sigma))
    variance <- list(modelName = "VVV", d = ncol(x), G = dim(sigma)[3], cholsigma = roots)
    parameters <- list(pro = start$weight, mean = t(start$mean), variance = variance)
    control <- emControl(tol = 0, itmax = steps)
    timed <- best_of(function() emVVV(x, parameters, control = control, warn = FALSE), repeats)
    stopifnot(abs(attr(timed$value, "info")[["iterations"]]) == steps)
    list(value = timed$value$loglik, seconds = timed$seconds)
  },

  # Its choice at its defaults, among these structures or all.
  Mclust = function(x, structures = NULL) {
    timed <- best_of(function() Mclust(x, modelNames = structures, verbose = FALSE), 3)
    fit <- timed$value
    smallest <- min(fit$parameters$pro) * fit$n
    timed$value <- list(model = fit$modelName, k = fit$G, bic = -fit$bic, smallest = smallest)
    timed
  },

  # The log-likelihood of a default fit.
  flexmix = function(x, k) {
    y <- successes_and_failures(x)
    rows <- data.frame(heads = y[, 1], tails = y[, 2])
    model <- FLXMRglm(family = "binomial")
    best_of(function() flexmix(cbind(heads, tails) ~ 1, rows, k = k, model = model)@logLik)
  },
  mixtools = function(x, k) {
    y <- successes_and_failures(x)
    best_of(function() multmixEM(y, k = k)$loglik)
  },
  poLCA = function(x, k) {
    items <- as.data.frame(x + 1)
    formula <- as.formula(sprintf("cbind(%s) ~ 1", toString(names(items))))
    best_of(function() poLCA(formula, items, k, na.rm = FALSE, nrep = 10, calc.se = FALSE)$llik, 3)
  },

  # Draws of the means, (chains, draws, K, columns), with every chain on its own core.
  bayesm = function(x, k, chains, tune, draws) {
    chain <- function(seed) {
      set.seed(seed)
      run <- rnmixGibbs(list(y = x), list(ncomp = k), list(R = tune + draws, nprint = 0))
      lapply(tail(run$nmix$compdraw, draws), function(draw) lapply(draw, function(one) c(one$mu)))
    }
    best_of(function() parallel::mclapply(seq_len(chains), chain, mc.cores = chains))
  }
)

suppressPackageStartupMessages(library(job$package, character.only = TRUE))
x <- matrix(readBin(job$rows, "double", prod(job$shape)), job$shape[1], byrow = TRUE)
set.seed(0)
sink(nullfile())  # the peers chatter
answer <- do.call(peers[[job$peer]], c(list(x), job$settings))
sink()
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
