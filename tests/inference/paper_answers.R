# Writes examples/surgery.csv, a simulated study, and R's answers for its tables and models.
# Run it in this folder: Rscript paper_answers.R
for (package in c("splines", "survey", "nnet", "MASS", "e1071")) library(package, character.only = TRUE)
set.seed(5)
n <- 960
site <- rep(1:24, each = 40)
d <- data.frame(hospital = sprintf("H%02d", site), region = c("north", "east", "south", "west")[(site - 1) %% 4 + 1])
d$age <- round(pmin(pmax(rnorm(n, 61, 13), 19), 94))
d$bmi <- round(exp(rnorm(n, log(26.5), 0.19)), 1)
d$smoking <- sample(c("never", "former", "current"), n, TRUE, c(0.5, 0.3, 0.2))
d$diabetes <- rbinom(n, 1, plogis(-1.6 + 0.05 * (d$age - 61) + 0.12 * (d$bmi - 27)))
d$admission <- ifelse(runif(n) < plogis(-1 + 0.03 * (d$age - 61)), "emergency", "elective")
d$weight <- round(runif(n, 5, 30), 1)
score <- -2.2 + 0.02 * (d$age - 61) + 11 * log(d$bmi / 24)^2 + 0.8 * (d$smoking == "current") +
  0.2 * (d$smoking == "former") + 0.5 * d$diabetes + 0.8 * (d$admission == "emergency") + rnorm(24, 0, 0.3)[site]
d$infection <- ifelse(rlogis(n) < score, "yes", "no")
d$discharge <- as.character(cut(score + rlogis(n), c(-Inf, -1.2, 0.3, Inf), c("home", "rehab", "ward")))
d$bmi[sample(n, 25)] <- NA
write.csv(d, "../../examples/surgery.csv", row.names = FALSE, quote = FALSE, na = "")

d <- na.omit(read.csv("../../examples/surgery.csv", stringsAsFactors = TRUE))
tight <- list(epsilon = 1e-14, maxit = 100)
design <- svydesign(~hospital, strata = ~region, weights = ~weight, data = d)

# Firth's penalised likelihood, maximised with some coefficients held.
firth <- function(X, y, held = rep(NA, ncol(X))) {
  whole <- function(free) replace(held, is.na(held), free)
  value <- function(free) {
    p <- plogis(drop(X %*% whole(free)))
    sum(dbinom(y, 1, p, log = TRUE)) + determinant(crossprod(X * sqrt(p * (1 - p))))$modulus / 2
  }
  slope <- function(free) {
    p <- plogis(drop(X %*% whole(free)))
    colSums(X * (y - p + hat(X * sqrt(p * (1 - p)), intercept = FALSE) * (0.5 - p)))[is.na(held)]
  }
  size <- 1 / sqrt(colMeans(X^2))[is.na(held)]
  found <- optim(0 * size, value, slope, method = "BFGS", control = list(fnscale = -1, reltol = 1e-16, maxit = 5000, parscale = size))
  list(coef = whole(found$par), value = found$value)
}

# Each kind of fit gives coefficients (a column for each class), their covariance, and probabilities.
binary <- function(fit, df = Inf) {
  list(fit = fit, b = cbind(coef(fit)), V = vcov(fit), df = df, risks = function(s) cbind(1 - fit$family$linkinv(s), fit$family$linkinv(s)))
}
kinds <- list(
  logistic = function(f) binary(glm(f, binomial, d, control = tight)),
  probit = function(f) binary(glm(f, binomial("probit"), d, control = tight)),
  survey = function(f) binary(svyglm(f, design, family = quasibinomial, control = tight), degf(design)),
  softmax = function(f) {
    fit <- multinom(update(f, discharge ~ .), d, reltol = 1e-16, maxit = 5000, trace = FALSE, Hess = TRUE)
    list(fit = fit, b = t(coef(fit)), V = solve(fit$Hessian), df = Inf, risks = function(s) exp(cbind(0, s)) / rowSums(exp(cbind(0, s))))
  }
)
design_at <- function(m, values, rows = d[1, ]) {
  for (name in names(values)) rows[[name]][] <- values[[name]]
  terms <- delete.response(terms(m$fit))
  model.matrix(terms, model.frame(terms, rows, xlev = m$fit$xlevels))
}
# A function of the coefficients, with the delta method's interval.
delta <- function(m, f, back = identity) {
  slopes <- numDeriv::jacobian(function(b) f(matrix(b, ncol = ncol(m$b))), c(m$b))
  estimate <- c(f(m$b))
  reach <- qt(0.975, m$df) * sqrt(diag(slopes %*% m$V %*% t(slopes)))
  list(estimate = I(back(estimate)), low = I(back(estimate - reach)), high = I(back(estimate + reach)))
}
contrast <- function(m, first, second, back = identity) {
  delta(m, function(b) (design_at(m, first) - design_at(m, second)) %*% b, back)
}
effect <- function(m, rows, first, second, link, back) {
  weight <- if (is.finite(m$df)) rows$weight else rep(1, nrow(rows))
  mean_risks <- function(X, b) colSums(m$risks(X %*% b) * weight) / sum(weight)
  X <- lapply(list(first, second), design_at, m = m, rows = rows)
  delta(m, function(b) link(mean_risks(X[[1]], b)) - link(mean_risks(X[[2]], b)), back)
}

LARGE <- infection ~ age + ns(bmi, knots = c(24, 29)) + smoking * admission + diabetes
STRAIGHT <- update(LARGE, . ~ . - ns(bmi, knots = c(24, 29)) + bmi)
SMALL <- infection ~ age + bmi + smoking + admission
against <- function(kind, f) {
  small <- kind(f)
  large <- kind(LARGE)
  # The large model's coefficients that give the small model's designs, and what is left over.
  A <- qr.solve(design_at(large, list(), d), design_at(small, list(), d))
  R <- diag(ncol(large$b)) %x% t(Null(A))
  wald <- drop(t(R %*% c(large$b)) %*% solve(R %*% large$V %*% t(R), R %*% c(large$b)))
  list(df = nrow(R), wald = wald, lr = if (!is.finite(large$df)) deviance(small$fit) - deviance(large$fit))
}
tables <- lapply(kinds, function(kind) {
  m <- kind(LARGE)
  emergencies <- d[d$admission == "emergency", ]
  ratio <- function(crude, first, second) list(adjusted = contrast(m, first, second, exp), crude = contrast(kind(crude), first, second, exp))
  list(
    estimate = unname(c(m$b)), std_error = unname(sqrt(diag(m$V))),
    contrast = contrast(m, list(bmi = 35, smoking = "never", admission = "emergency"), list(bmi = 22, smoking = "former", admission = "elective")),
    ratios = list(
      "age" = ratio(infection ~ age, list(age = 10), list(age = 0)),
      "bmi=35" = ratio(infection ~ ns(bmi, knots = c(24, 29)), list(bmi = 35), list(bmi = 25)),
      "smoking=never | admission=emergency" = ratio(infection ~ smoking * admission,
        list(smoking = "never", admission = "emergency"), list(smoking = "current", admission = "emergency")),
      "diabetes" = ratio(infection ~ diabetes, list(diabetes = 1), list(diabetes = 0))
    ),
    effects = Map(function(link, back) effect(m, emergencies, list(smoking = "never"), list(smoking = "current"), link, back),
                  list(difference = identity, risk_ratio = log, odds_ratio = qlogis), list(identity, exp, exp)),
    one_year = effect(m, d, list(age = d$age + 1), list(), log, exp),
    non_linear = against(kind, STRAIGHT), anova = against(kind, SMALL)
  )
})

# Firth's method on few rows. Never against former smokers is a contrast of two coefficients.
few <- transform(d[1:120, ], smoking = relevel(smoking, "former"))
X <- model.matrix(~ age + smoking + diabetes, few)
y <- few$infection == "yes"
top <- firth(X, y)
lost <- function(held) 2 * (top$value - firth(X, y, held)$value)
limit <- function(ends) uniroot(function(b) lost(c(NA, NA, NA, b, NA)) - qchisq(0.95, 1), top$coef[4] + ends, tol = 1e-9)$root
penalised <- list(estimate = top$coef[4], low = limit(c(-4, 0)), high = limit(c(0, 4)),
                  z = sign(top$coef[4]) * sqrt(lost(c(NA, NA, NA, 0, NA))), lr = lost(c(NA, NA, 0, 0, NA)))

# Three copies, whose first 200 values of bmi stand for imputed ones.
copies <- lapply(1:3, function(k) glm(SMALL, binomial, transform(d, bmi = replace(bmi, 1:200, bmi[1:200 + 200 * k])), control = tight))
combined <- mitools::MIcombine(copies)
# Barnard and Rubin's degrees of freedom, from Rubin's.
complete <- df.residual(copies[[1]])
observed <- (complete + 1) / (complete + 3) * complete * (1 - sqrt(2 / combined$df))
pooled <- list(estimate = unname(coef(combined)), std_error = unname(sqrt(diag(vcov(combined)))), df = unname(1 / (1 / combined$df + 1 / observed)))

# The models that only predict, on standardised numbers.
Z <- scale(as.matrix(d[c("age", "bmi", "weight")]))
y <- d$infection == "yes"
first <- 1:5
# With w = plus - minus, both at least 0, an L1 penalty is smooth.
elastic_net <- function(C, l1_ratio) {
  w <- function(p) p[2:4] - p[5:7]
  loss <- function(p) -C * sum(dbinom(y, 1, plogis(p[1] + Z %*% w(p)), log = TRUE)) + l1_ratio * sum(p[-1]) + (1 - l1_ratio) / 2 * sum(w(p)^2)
  p <- optim(rep(0, 7), loss, function(p) numDeriv::grad(loss, p), method = "L-BFGS-B", lower = c(-Inf, rep(0, 6)), control = list(factr = 1))$par
  plogis(p[1] + Z[first, ] %*% w(p))[, 1]
}
machine <- svm(Z, factor(d$age + d$bmi * d$diabetes > 70), kernel = "linear", cost = 0.1, scale = FALSE, tolerance = 1e-8)
by_class <- lapply(split(as.data.frame(Z), d$discharge), function(rows) {
  spread <- sapply(rows, sd) * sqrt(1 - 1 / nrow(rows))
  nrow(rows) * apply(dnorm(t(Z[first, ]), colMeans(rows), spread), 2, prod)
})
predictions <- lapply(list(
  ridge = elastic_net(0.02, 0), lasso = elastic_net(0.05, 1), elastic_net = elastic_net(0.05, 0.5),
  lda = predict(lda(Z, d$discharge, method = "mle"), Z[first, ], method = "plug-in")$posterior,
  qda = predict(qda(Z, d$discharge, method = "mle"), Z[first, ])$posterior,
  naive_bayes = prop.table(do.call(cbind, by_class), 1),
  least_squares = fitted(lm(class.ind(d$discharge) ~ Z))[first, ],
  fisher = lda(Z, d$infection)$scaling[, 1],
  svm = abs(drop(t(machine$coefs) %*% machine$SV))
), unname)

answers <- list(tables = tables, firth = penalised, pooled = pooled, predictions = predictions)
jsonlite::write_json(answers, "paper_answers.json", digits = 10, auto_unbox = TRUE, pretty = TRUE, null = "null")
