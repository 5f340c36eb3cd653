#include "jsdm/reported.hpp"

#include "compute/dense.hpp"

namespace gannet::jsdm {

ReportedNiches reported_niches(const Chain& chain) {
  const Model& model = chain.community.model;
  const State& state = chain.state;
  const NicheDistribution& niches = chain.community.describes_niches()
                                        ? state.described
                                        : static_cast<const NicheDistribution&>(state);
  const Index p = model.covariates(), first = model.first_axis();
  const Matrix root = invert_lower_triangular(cholesky(niches.v_inverse).value_or(Matrix(p, p)));
  ReportedNiches out{copy_columns(state.coefficients, 0, p), niches.gamma,
                     multiply(transpose(root), root), model.tree.rho.values()[niches.rho]};
  if (model.axes.count == 0) return out;
  Matrix map(model.reported_covariates(), p);
  for (Index a = 0; a < first; ++a) map(model.axes.places[a], a) = 1;
  for (Index h = 0; h < model.axes.count; ++h) {
    for (Index k = 0; k < state.weights.rows(); ++k)
      map(model.axes.places[first + k], first + h) = state.weights(k, h);
  }
  return {multiply(out.beta, transpose(map)), multiply(map, out.gamma),
          multiply(multiply(map, out.v), transpose(map)), out.rho};
}

}  // namespace gannet::jsdm
