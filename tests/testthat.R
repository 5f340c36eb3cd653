library(testthat)
library(gannet)

test_check("gannet")
