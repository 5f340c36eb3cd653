#' The largest models that gannet takes
#'
#' Past any of these limits, a call is refused before the memory is allocated, with an error that
#' says what to change.
#'
#' @section Memory:
#' Fits and predictions estimate their memory first, and are refused if a step would pass the option
#' `gannet.memory_limit`. It is in bytes, and 8 GB by default. The limit applies to each step and
#' not to R as a whole, so set it below what the machine has. Where no limit is given below, such as
#' for animals, detectors, species and rows, memory is the limit.
#'
#' @section Sizes:
#' | Family | What | At most |
#' |---|---|---|
#' | All | Chains | 1,000 |
#' | | Threads | 1,024 |
#' | | A text file | 1 GB |
#' | Capture-recapture | Occasions in a session | 10,000 |
#' | | Cells of a mesh, or of a raster | 20 million |
#' | | Cells to which a fit widens a session's mesh | 60,000, or for a posterior 20,000 |
#' | | The same, if it is more | 4 times those at first |
#' | | SD of a random effect of animals, or of their field | 5 |
#' | | Rows times columns of a mesh, for resource selection | 4 million |
#' | | Draws of a chain | 100 million |
#' | | Iterations of a chain | 1,000 million |
#' | Joint species distribution | Rows times species | 2,000 million |
#' | | Columns of the design, plus all levels' factors | 256 |
#' | | Columns of the traits' design | 256 |
#' | | Trials of a binomial cell | 10,000 |
#' | | Ordinal classes | 16 |
#' | | Visits to a row | 1,000 |
#' | | Rows times species times visits | 2,000 million |
#' | | Columns of the design of detection | 64 |
#' | | Neighbours of a unit | 100 |
#' | | Knots, and new units that are drawn jointly | 2,000 |
#' | | Draws of a chain | 1 million |
#' | | Sweeps of a chain | 1,000 million |
#' | State-space | Depth of a statement | 49 |
#' | | Arguments of `min()` or `max()` | 20 |
#' | | Functions, names and numbers in a section | 100,000 |
#' | | Names in an observation, once its working values are written out | 20,000 |
#' | | Elements of a vector | 10,000 |
#' | | Statements and turns of loops in a section, or statements over all substeps | 20,000 |
#' | | Substeps | 1,000 |
#' | | Times of a parameter by time | 5,000 |
#' | | States, and in a joint filter states times blocks | 1,000 |
#' | | Parameters of a fit | 200, or 500 for the Hamiltonian sampler |
#' | | Blocks | 4,096 |
#' | | Times | 1 million |
#' | | Times over all blocks | 10 million |
#' | | Observations that couple separate blocks | 200 |
#' | | Particles | 1,000 million |
#' | | States of a guided filter, with a draw and an observation each | About 125 |
#' | | Iterations of a chain | 100 million |
#'
#' Each call or bracket is one level of depth, and so is each `+` of a long sum.
#'
#' @section Damaged objects:
#' Models and fits are plain lists, but are not meant to be edited. Compiled code checks all that it
#' is given, so a damaged one gives an error and does not crash R. An edit that leaves a valid model
#' is not noticed.
#'
#' @examples
#' saved <- options(gannet.memory_limit = 1e6)
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' model <- jsdm_model(survey[startsWith(names(survey), "sp")] > 0, ~climate, survey)
#' try(fit(model, draws = 1e5))
#' options(saved)
#' @name gannet_limits
NULL
