# Simulates rows.csv, and writes what R's glm makes of it to answers.csv.
# Run it in this folder: Rscript write_answers.R (last run with R 4.2.2).
library(splines)
set.seed(1)
n <- 300
rows <- data.frame(
  x = round(rnorm(n, 50, 12), 2),
  skewed = signif(rlnorm(n, 0, 2), 4),
  tied = sample(1:9, n, TRUE, c(2, 2, 2, 2, 14, 2, 2, 2, 2)),
  gappy = round(rnorm(n), 2),
  year = sample(1:4, n, TRUE),
  g = sample(c("a", "b", "it's"), n, TRUE),
  flag = runif(n) < 0.4,
  day = as.Date("2024-01-01") + sample(0:90, n, TRUE),
  w = round(runif(n, 0.5, 3), 2)
)
score <- with(rows, sin(x / 8) + log(skewed) / 3 + (g == "b") + gappy / 2) + rlogis(n)
rows$y <- as.integer(score > 0)
rows$score <- round(score, 2)
for (name in c("gappy", "g", "flag", "score")) rows[sample(n, 15), name] <- NA
write.csv(rows, "rows.csv", row.names = FALSE)

# The first complete rows, with x and skewed beyond their range on both sides.
new <- transform(
  head(na.omit(rows), 4),
  x = c(5, 33.3, 61, 95), skewed = c(-0.01, 0.5, 20, 500), year = 1:4, g = c("a", "b", "it's", "a")
)
write.csv(new, "new.csv", row.names = FALSE)

formulas <- c(
  "y ~ ns(x)", "y ~ ns(x, 2)", "y ~ ns(x, 3)", "y ~ ns(x, df = 7)", "y ~ ns(skewed, 4)",
  "y ~ bs(x)", "y ~ bs(x, 6)", "y ~ bs(x, df = 4, degree = 1)", "y ~ bs(x, 4, degree = 2)",
  "y ~ ns(x, knots = c(55, 40))", "y ~ ns(gappy, knots = -0.5)",
  "y ~ ns(x, 4, Boundary.knots = c(35, 65))",
  "y ~ bs(x, knots = c(45, 55), Boundary.knots = c(30, 70))",
  "y ~ bs(tied, 5)", "y ~ ns(tied, 3)", "y ~ splines::ns(abs(x - 45), 3) * flag",
  "y ~ ns(x, 3) + gappy + g", "score > 0 ~ ns(x, 3) + poly(year, 2) + scale(skewed)",
  "y ~ ns(x, 4) + poly(year, 2) + scale(skewed) @ w",
  "y ~ I(x > 50) + I(year <= 2) + I(tied != 5) + I(gappy >= -0.5)",
  "y ~ x + (x < 40)", "y ~ I(x > 50):gappy", "y ~ I((x > 50) * (x - 50)) + I(x * (g == 'b'))",
  "y ~ I(g == \"it's\") + I(year %in% c(1, 4)) + I(flag == TRUE)",
  "y ~ I(gappy > 0 | g != 'a')", "y ~ I(!flag & x > 45 | year == 1)",
  "y ~ I(day >= '2024-02-15') + I(x > 10 * tied)",
  "I(score > 0.5 | flag) ~ x", "I(g == 'b') ~ score", "factor(y) ~ x",
  "y ~ factor(year) + x + year:x", "y ~ relevel(factor(g), ref = 'b')",
  "y ~ relevel(factor(year), ref = '3') + log(year):x"
)
answers <- lapply(formulas, function(text) {
  parts <- strsplit(text, " @ ")[[1]] # after the @ stands a column of weights
  rows$.weight <- if (length(parts) > 1) rows[[parts[2]]] else 1
  fit <- suppressWarnings(glm(
    as.formula(parts[1]), binomial, rows,
    weights = .weight, control = list(epsilon = 1e-14, maxit = 50)
  ))
  values <- list(rows = nobs(fit), estimates = coef(fit), scores = suppressWarnings(predict(fit, new)))
  data.frame(formula = text, lapply(values, function(v) paste(signif(v, 11), collapse = " ")))
})
write.csv(do.call(rbind, answers), "answers.csv", row.names = FALSE)
