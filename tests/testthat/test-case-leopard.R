test_that("the 27 leopard surveys give a converged posterior beside secr's estimates", {
  theirs <- secr_results("leopard_hhn")
  posterior <- expect_no_warning(fit(
    case_model(published_case("leopard_hhn")), backend = test_backend(), threads = 2, seed = 1,
    progress = FALSE
  ))
  draws <- posterior::as_draws_df(posterior)
  table <- posterior::summarise_draws(draws, "median", "sd", "rhat")
  expect_lt(max(table$rhat), 1.01)
  beta <- table[match(sprintf("beta[%s]", names(theirs$beta)), table$variable), ]
  expect_within(beta$median, theirs$beta, theirs$se / 2, "medians")
  # With 425 animals the posterior is nearly normal, and 1,000 effective draws fix an SD to 2.2%.
  expect_within(beta$sd, theirs$se, 0.1 * theirs$se, "standard deviations")
  expect_equal(draws$D, exp(draws$`beta[D]`))
})
