# A polynomial for a closed model's sums over the mesh, which spares most of a posterior's
# likelihoods. core/scr/terms/interpolated.hpp describes it.

# A default run's proposals. The polynomial must not depend on the run's own length, or a longer run
# would not begin with the draws of a shorter one.
default_proposals <- 4700

# The `target`, with a polynomial round its `mode` if one would repay so many `uses`.
with_interpolant <- function(target, mode, uses, call = NULL) {
  specification <- target$specification
  # With a field, a polynomial costs nearly all that it saves.
  if (specification$tolerance == 0 || !is.null(specification$open) ||
        !is.null(specification$effects$field) || !is.null(specification$strata[[1]]$closings)) {
    return(target)
  }
  own <- seq_len(specification$coefficient_count)
  root <- target$scaling$scale[own, own, drop = FALSE] %times% mode_shape(mode)$root
  # Far from its points a polynomial magnifies their errors, so they are made much more exact.
  exact <- replace(specification, "tolerance", 1e-4 * specification$tolerance)
  target$specification$interpolant <- call_core(cpp_scr_interpolate(
    exact, target$backend, mode$derived[own], tcross_product(root), specification$tolerance, uses
  ), call = call)
  target
}
