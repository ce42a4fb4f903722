# Writes a simulated table of pupils, and lme4's answers for its random intercepts.
# Run it in this folder: Rscript mixed_answers.R
library(lme4)
set.seed(47)

n <- 900
pupils <- data.frame(school = sample(20, n, TRUE), class = sample(3, n, TRUE), item = sample(15, n, TRUE))
pupils$x <- round(rnorm(n), 2)
pupils$g <- sample(c("a", "b", "c"), n, TRUE)
pupils$shift <- round(runif(n), 2)
pupils$trials <- sample(1:6, n, TRUE)
effects <- rnorm(20, 0, 0.8)[pupils$school] + rnorm(60, 0, 0.6)[3 * pupils$school - 3 + pupils$class] +
  rnorm(15, 0, 0.5)[pupils$item]
chance <- plogis(0.7 * pupils$x - 0.5 * (pupils$g == "b") + effects)
pupils$y <- rbinom(n, 1, chance)
pupils$hits <- rbinom(n, pupils$trials, chance)
write.csv(pupils, "pupils.csv", row.names = FALSE, quote = FALSE)

control <- glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9, maxfun = 1e5))
fit_of <- function(formula, link = "logit") glmer(as.formula(formula), pupils, binomial(link), control = control)
mixed <- function(formula, link = "logit") {
  fit <- fit_of(formula, link)
  spread <- as.data.frame(VarCorr(fit))
  schools <- ranef(fit, condVar = TRUE)$school
  list(
    formula = formula, link = link, estimate = I(unname(fixef(fit))),
    std_error = I(unname(sqrt(diag(as.matrix(vcov(fit, use.hessian = TRUE)))))),
    std_dev = setNames(as.list(spread$sdcor), sub("class:school", "school:class", spread$grp)),
    log_lik = as.numeric(logLik(fit)), aic = AIC(fit), p = unname(fitted(fit)[1:5]),
    schools = schools[[1]], school_errors = sqrt(c(attr(schools, "postVar")))
  )
}

test <- anova(fit_of("y ~ x + (1 | school)"), fit_of("y ~ x + g + (1 | school) + (1 | item)"))
answers <- list(
  models = list(
    one = mixed("y ~ x + g + (1 | school)"),
    only = mixed("y ~ 1 + (1 | school)"),
    nested = mixed("y ~ x + (1 | school / class)"),
    crossed = mixed("y ~ x + offset(shift) + (1 | item) + (1 | school)"),
    both = mixed("y ~ x + (1 | school / class) + (1 | item)"),
    counts = mixed("cbind(hits, trials - hits) ~ x + g + (1 | school)"),
    trend = mixed("y ~ 0 + school + x + (1 | school)"),
    probit = mixed("y ~ x + (1 | school) + (1 | item)", "probit"),
    cloglog = mixed("y ~ x + (1 | school)", "cloglog")
  ),
  anova = list(statistic = test$Chisq[2], df = test$Df[2], p_value = test$`Pr(>Chisq)`[2])
)
writeLines(jsonlite::toJSON(answers, digits = 9, auto_unbox = TRUE, pretty = TRUE), "mixed_answers.json")
