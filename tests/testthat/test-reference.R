for (name in names(published_models)) {
  test_that(paste(name, "has secr's mesh, likelihood, estimates and standard errors"), {
    case <- published_case(name)
    theirs <- secr_results(name)
    cells <- vapply(seq_along(case$data$sessions), function(j) nrow(session_mesh(case, j)$cells), 0)
    expect_identical(sum(cells), theirs$cells)
    model <- case_model(case)
    expect_within(evaluate(model, theirs$beta), theirs$log_likelihood, 1e-6, "log-likelihood")

    estimate <- fit(model, method = "ml", backend = test_backend(), threads = 2, progress = FALSE)
    expect_named(coef(estimate), names(theirs$beta))
    # secr differentiates numerically, which leaves this much in its estimates and standard errors.
    expect_within(coef(estimate), theirs$beta, 0.02 * theirs$se, "estimates")
    expect_within(sqrt(diag(vcov(estimate))), theirs$se, 0.01 * theirs$se, "standard errors")
    expect_gte(as.numeric(logLik(estimate)), theirs$log_likelihood - 1e-6)
    # Moving every coefficient by 0.02 standard errors costs less than 0.005.
    expect_within(AIC(estimate), 2 * (length(theirs$beta) - theirs$log_likelihood), 0.01, "AIC")
  })
}
