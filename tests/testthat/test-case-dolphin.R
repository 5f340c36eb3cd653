test_that("the dolphins download, and have secr's likelihood and the reference estimates", {
  folder <- normalizePath(dirname(dirname(shared_data("dolphin", "SCR5.rdata"))))
  withr::local_options(gannet.data_mirror = paste0("file://", folder), gannet.threads = 1)
  withr::local_envvar(GANNET_DATA_DIR = NA, R_USER_CACHE_DIR = withr::local_tempdir())
  expect_message(dolphin <- case_study_data("dolphin"), "Lauret")
  expect_named(dolphin, c("data", "mesh", "credit"))
  session <- dolphin$data$sessions[[1]]
  expect_identical(c(nrow(session$animals), nrow(session$captures)), c(918L, 1424L))
  expect_identical(c(dim(session$effort), round(sum(session$effort))), c(327, 8, 8786))
  expect_identical(sum(dolphin$mesh$sessions[[1]]$cells$depth < 0), 213L)

  table <- read.csv(test_path("fixtures", "open-reference.csv"))
  table <- table[table$case == "dolphin_closed", ]
  rows <- table[!is.na(table$se), ]
  beta <- setNames(rows$value, rows$quantity)
  model <- scr_model(dolphin$data, dolphin$mesh, "HHN", list(D ~ bathy))
  expect_within(evaluate(model, beta), table$value[is.na(table$se)], 1e-6, "log-likelihood")
  expect_warning(estimate <- quick_fit(model), "detected together", class = "gannet_warning_fit")
  expect_identical(names(coef(estimate)), names(beta))
  expect_within(coef(estimate), beta, 0.02 * rows$se, "estimates")
  # The reference's errors come from finite differences, and its abundance is rounded.
  expect_within(sqrt(diag(vcov(estimate))), rows$se, 0.01 * rows$se, "standard errors")
  expect_within(abundance(estimate)$estimate[1], 4661, 1, "expected abundance")
})
