// The cells' answers about the visits. A species' sums are taken in the order of its rows, however
// the species are shared out.
#include "compute/dense.hpp"
#include "jsdm/cpu/cells.hpp"

namespace gannet::jsdm {

Matrix CpuCells::query_visits(Query query, Range species, const Floats& coefficients) {
  const Index dimension = responses_.visits().covariates + 1;
  const CellArrays<HostView> cells = arrays();
  Matrix out(outputs_of(query, dimension), species.size());
  const auto work = [&](Index i) {
    [[maybe_unused]] const FlushSubnormals flush;
    Floats scores(dimension * kBlockRows);
    kernels_.answer_visits(query, cells,
                           {species.begin + i, responses_.rows(), &coefficients[i * dimension],
                            means_.data(), scores.data(), column_of(out, i)});
  };
  // Even an idle parallel region would be most of the cost of a single species.
  if (species.size() == 1) {
    work(0);
  } else {
    parallel_for(species.size(), threads_, 1, work);
  }
  return out;
}

}  // namespace gannet::jsdm
