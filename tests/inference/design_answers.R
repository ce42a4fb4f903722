# Writes two simulated tables, and R's answers for their ordinal and conditional models.
# Run it in this folder: Rscript design_answers.R
library(MASS)
library(survival)
set.seed(31)
first <- 1:5

n <- 300
graded <- data.frame(x = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE))
graded$shift <- round(runif(n), 2)
graded$count <- sample(1:4, n, TRUE)
graded$site <- rep(1:25, each = 12)
latent <- 0.9 * graded$x - 0.7 * (graded$g == "b") + graded$shift + rlogis(n)
graded$y <- cut(latent, c(-Inf, -1, 0.2, 1.5, Inf), c("none", "mild", "moderate", "severe"))
write.csv(graded, "graded.csv", row.names = FALSE, quote = FALSE)

ordinal <- function(formula, weights = NULL) {
  graded$w <- if (is.null(weights)) 1 else graded[[weights]]
  refit <- function(f) do.call(polr, list(f, graded, graded$w, Hess = TRUE, control = list(reltol = 1e-15, maxit = 1000)))
  fit <- refit(as.formula(formula))
  without <- function(term) refit(update(as.formula(formula), paste(". ~ . -", term)))$deviance - fit$deviance
  list(
    formula = formula, weights = weights,
    estimate = I(unname(c(coef(fit), fit$zeta))), std_error = I(unname(sqrt(diag(vcov(fit))))),
    log_lik = as.numeric(logLik(fit)), aic = AIC(fit), df_residual = fit$df.residual,
    lr = I(unname(sapply(drop.scope(fit), without))), p = unname(fitted(fit)[first, ])
  )
}

sizes <- c(sample(2:7, 70, TRUE), 40, 90)
matched <- data.frame(set = rep(seq_along(sizes), sizes))
n <- nrow(matched)
matched$age <- sample(40:70, length(sizes), TRUE)[matched$set]
matched$x <- round(rnorm(n) + matched$age / 10, 2)
matched$g <- sample(c("a", "b", "c"), n, TRUE)
matched$shift <- round(runif(n), 2)
matched$weight <- round(runif(length(sizes), 0.5, 3), 2)[matched$set]
matched$site <- matched$set %% 12
latent <- 0.8 * (matched$x - matched$age / 10) - 0.6 * (matched$g == "b") + rlogis(n)
matched$any <- as.integer(latent > 0.3)
matched$one <- as.integer(latent == ave(latent, matched$set, FUN = max))
matched <- matched[sample(n), ]
write.csv(matched, "matched.csv", row.names = FALSE, quote = FALSE)

control <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
conditional <- function(formula) {
  refit <- function(f) clogit(f, matched, control = control)
  fit <- refit(as.formula(formula))
  without <- function(term) 2 * (fit$loglik[2] - refit(update(as.formula(formula), paste(". ~ . -", term)))$loglik[2])
  list(
    formula = formula, estimate = I(unname(coef(fit))), std_error = I(unname(sqrt(diag(vcov(fit))))),
    log_lik = fit$loglik[2], null_deviance = -2 * fit$loglik[1], aic = AIC(fit),
    lr = I(unname(sapply(setdiff(drop.scope(as.formula(formula)), "strata(set)"), without)))
  )
}

# With one case in a set, Breslow's likelihood is exact, and has residuals to build a sandwich from.
robust <- function(by, weighted) {
  matched$w <- if (weighted) matched$weight else 1
  matched$by <- matched[[by]]
  fit <- coxph(Surv(rep(1, n), one) ~ x + g + strata(set), matched, weights = w, cluster = by, ties = "breslow", control = control)
  list(estimate = unname(coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))))
}

answers <- list(
  ordinal = list(ordinal("y ~ x + g"), ordinal("y ~ x * g + shift", "count"), ordinal("y ~ x + g + offset(shift)")),
  conditional = lapply(
    c("one ~ x + g + strata(set)", "any ~ x + g + strata(set)", "any ~ x + g + x:age + offset(shift) + strata(set)"),
    conditional
  ),
  weighted = robust("set", TRUE), clustered = robust("site", FALSE)
)
writeLines(jsonlite::toJSON(answers, digits = 11, auto_unbox = TRUE, pretty = TRUE, null = "null"), "design_answers.json")
