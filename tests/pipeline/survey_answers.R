# Writes survey.csv, a simulated stratified cluster sample, and R's answers for it.
# Run it in this folder: Rscript survey_answers.R
library(survey)
set.seed(11)
n <- 360
rows <- data.frame(stratum = rep(letters[1:4], each = 90), unit = rep(rep(1:5, each = 18), 4))
site <- rep(1:20, each = 18)
rows$w <- sample(200:3000, n, TRUE)
rows$x <- round(rnorm(20)[site] + rnorm(n), 2)
rows$g <- sample(c("p", "q", "r"), n, TRUE)
rows$y <- rbinom(n, 1, plogis(0.6 * rows$x + (rows$g == "q") + rnorm(20)[site]))
rows$x[c(1:18, sample(n, 20))] <- NA  # one unit loses all its rows
write.csv(rows, "survey.csv", row.names = FALSE, quote = FALSE)

answer <- function(...) {
  fit <- svyglm(y ~ x + g, svydesign(data = rows, nest = TRUE, ...), family = quasibinomial,
                control = list(epsilon = 1e-14))
  list(estimate = unname(coef(fit)), std_error = unname(SE(fit)), df = degf(fit$survey.design))
}
answers <- list(
  "weights cluster strata" = answer(ids = ~unit, strata = ~stratum, weights = ~w),
  "cluster strata" = answer(ids = ~unit, strata = ~stratum, probs = ~1),
  "weights strata" = answer(ids = ~1, strata = ~stratum, weights = ~w),
  "weights cluster" = answer(ids = ~unit, weights = ~w)
)
jsonlite::write_json(answers, "survey_answers.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
