# Writes examples/loans.csv and validation_answers.json. Run it in this folder.
suppressMessages({library(jsonlite); library(pROC); library(rms)})
options(scipen = 20)
set.seed(2024)

n <- 3000
year <- rep(c(2023, 2024), each = n / 2)
branch <- sample(40, n, TRUE)
home <- sample(c("mortgage", "own", "rent"), n, TRUE, c(0.45, 0.2, 0.35))
score <- round(rnorm(n, 680, 55))
income <- round(rlnorm(n, 10.8, 0.45), -2)
# In the second year borrowers owe more, and more of them default than that explains.
debt_ratio <- round(rbeta(n, ifelse(year == 2023, 3, 4), 7), 2)
risk <- -2.1 - 0.016 * (score - 680) + 3.2 * (debt_ratio - 0.3) - 0.6 * (log(income) - 10.8) +
  0.45 * (home == "rent") + rnorm(40, 0, 0.3)[branch] + 0.55 * (year == 2024)
loans <- data.frame(
  year, quarter = sample(paste0("Q", 1:4), n, TRUE), branch = sprintf("B%02d", branch),
  score, income, debt_ratio, home, default = rbinom(n, 1, plogis(risk))
)
write.csv(loans, "../../examples/loans.csv", row.names = FALSE, quote = FALSE)

old <- loans[loans$year == 2023, ]
new <- loans[loans$year == 2024, ]
formula <- default ~ score + debt_ratio + log(income) + home
new$logit <- predict(glm(formula, binomial, old, control = list(epsilon = 1e-12)), new)
line <- glm(default ~ logit, binomial, new)
shift <- glm(default ~ offset(logit), binomial, new)
delong <- function(rows) as.numeric(ci.auc(rows$default, rows$logit, quiet = TRUE))

few <- old[1:300, ]
corrected <- validate(lrm(formula, few, x = TRUE, y = TRUE), B = 4000)[, "index.corrected"]

write_json(list(
  auc = delong(new),
  auc_by_quarter = lapply(split(new, new$quarter), delong),
  calibration_slope = c(coef(line)[[2]], confint.default(line)[2, ]),
  calibration_intercept = c(coef(shift)[[1]], confint.default(shift)[1, ]),
  ks = unname(suppressWarnings(with(new, ks.test(logit[default == 1], logit[default == 0])))$statistic),
  recalibrated = unname(fitted(line)[1:5]),
  corrected = list(
    auc = corrected[["Dxy"]] / 2 + 0.5, brier = corrected[["B"]], calibration_slope = corrected[["Slope"]]
  )
), "validation_answers.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
