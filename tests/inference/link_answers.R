# Writes links.csv, a simulated table, and R's answers for its probit and cloglog models.
# Run it in this folder: Rscript link_answers.R
library(sandwich)
set.seed(23)
n <- 240
rows <- data.frame(x = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE))
rows$exposure <- round(runif(n, 0.5, 2), 2)
rows$site <- rep(1:20, each = 12)
rate <- rows$exposure * exp(-0.7 + 0.8 * rows$x + 0.6 * (rows$g == "b"))
rows$y <- rbinom(n, 1, 1 - exp(-rate))
rows$hits <- rbinom(n, 6, 1 - exp(-rate))
rows$misses <- 6 - rows$hits
write.csv(rows, "links.csv", row.names = FALSE, quote = FALSE)

formulas <- c("y ~ x + g", "y ~ x + g + offset(log(exposure))", "cbind(hits, misses) ~ x + g", "y ~ x - 1")
first <- 1:5
control <- list(epsilon = 1e-15, maxit = 200)

# The limit at which the deviance, with the slope of x held, has risen by the chi-squared point.
profile_limit <- function(fit, side) {
  X <- model.matrix(fit)
  rise <- function(slope) {
    held <- slope * X[, "x"] + if (is.null(fit$offset)) 0 else fit$offset
    rest <- glm.fit(X[, colnames(X) != "x", drop = FALSE], fit$y, fit$prior.weights,
                    offset = held, family = fit$family, control = control)
    rest$deviance - fit$deviance - qchisq(0.95, 1)
  }
  uniroot(rise, coef(fit)["x"] + c(0, side * 3 * sqrt(vcov(fit)["x", "x"])), tol = 1e-12)$root
}

answer <- function(formula, link) {
  fit <- glm(as.formula(formula), binomial(link), rows, control = control)
  errors <- function(covariance) unname(sqrt(diag(covariance)))
  score <- predict(fit, se.fit = TRUE)
  limit <- function(side) unname(fit$family$linkinv(score$fit + side * qnorm(0.975) * score$se.fit))[first]
  list(
    formula = formula, link = link,
    estimate = I(unname(coef(fit))), std_error = I(errors(vcov(fit))),
    hc0 = I(errors(vcovHC(fit, "HC0"))), hc3 = I(errors(vcovHC(fit, "HC3"))),
    clustered = I(errors(vcovCL(fit, rows$site, type = "HC0"))),
    log_lik = as.numeric(logLik(fit)), aic = AIC(fit),
    deviance = fit$deviance, null_deviance = fit$null.deviance,
    lr = I(drop1(fit, test = "LRT")$LRT[-1]), profile = c(profile_limit(fit, -1), profile_limit(fit, 1)),
    p = limit(0), p_low = limit(-1), p_high = limit(1),
    leverage = unname(hatvalues(fit))[first], cooks_distance = unname(cooks.distance(fit))[first],
    deviance_residual = unname(residuals(fit))[first]
  )
}
answers <- c(lapply(formulas, answer, "probit"), lapply(formulas, answer, "cloglog"))
writeLines(jsonlite::toJSON(answers, digits = 11, auto_unbox = TRUE, pretty = TRUE), "link_answers.json")
