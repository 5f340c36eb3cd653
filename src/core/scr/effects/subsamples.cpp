#include "scr/effects/subsamples.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gannet::scr::effects {

Index colours_for(double coarseness, Index draws) {
  Index colours = 1;
  while (colours < 32 && static_cast<double>(2 * colours) <= coarseness &&
         draws % (2 * colours * kDrawLanes) == 0) {
    colours *= 2;
  }
  return colours;
}

// Each shear makes the lattice of one colour as nearly square or hexagonal as any does.
Index colour_of(Index column, Index row, Index colours) {
  const Index shear = colours == 32 ? 7 : colours == 16 ? 4 : colours == 8 ? 3 : colours / 2;
  return ((column + shear * row) % colours + colours) % colours;
}

Vector values_at(const Vector& values, const std::vector<Index>& places) {
  Vector out(places.size());
  for (Index i = 0; i < size_of(out); ++i) out[i] = values[places[i]];
  return out;
}

Matrix rows_of(const Matrix& x, Range rows) {
  Matrix out(rows.size(), x.columns());
  for (Index j = 0; j < x.columns(); ++j) {
    std::copy_n(x.data() + rows.begin + j * x.rows(), rows.size(), &out(0, j));
  }
  return out;
}

Subsamples::Subsamples(const Sample& whole, const std::vector<Index>& colours, Index count)
    : sums_(whole.sums),
      cells_(whole.hazards.rows()),
      draws_(whole.multipliers.rows()),
      sites_(whole.multipliers.columns()),
      rows_(whole.hazards.columns()) {
  for (Index colour = 0; colour < count; ++colour) {
    Part part{{}, {colour * draws_ / count, (colour + 1) * draws_ / count}, {}, {}, {}};
    part.cells.reserve(cells_);
    for (Index cell = 0; cell < cells_; ++cell) {
      if (colours[cell] == colour) part.cells.push_back(cell);
    }
    if (part.cells.empty()) continue;
    part.multipliers = rows_of(whole.multipliers, part.draws);
    part.log_weights = rows_of(whole.log_weights, part.draws);
    const double gain = std::log(static_cast<double>(count));
    for (Index i = 0; i < part.draws.size(); ++i) part.log_weights(i, 0) += gain;
    part.hazards = Matrix(size_of(part.cells), rows_);
    double* out = part.hazards.data();
    for (Index row = 0; row < rows_; ++row) {
      const double* column = whole.hazards.data() + row * cells_;
      for (const Index cell : part.cells) *out++ = column[cell];
    }
    parts_.push_back(std::move(part));
  }
}

Vector Subsamples::log_means(DrawSums& sums) const {
  Vector out(cells_);
  for (const Part& part : parts_) {
    const Vector own = sums.log_means(sample(part));
    for (Index i = 0; i < size_of(own); ++i) out[part.cells[i]] = own[i];
  }
  return out;
}

SampleAdjoints Subsamples::reverse(DrawSums& sums, const Vector& log_means,
                                   const Vector& adjoints) const {
  SampleAdjoints out{Matrix(draws_, sites_), Matrix(draws_, 1), Matrix(cells_, rows_)};
  for (const Part& part : parts_) {
    const SampleAdjoints own = sums.reverse(sample(part), values_at(log_means, part.cells),
                                            values_at(adjoints, part.cells));
    const Index draws = part.draws.size();
    std::copy_n(own.log_weights.data(), draws, &out.log_weights(part.draws.begin, 0));
    for (Index site = 0; site < sites_; ++site) {
      std::copy_n(own.multipliers.data() + site * draws, draws,
                  &out.multipliers(part.draws.begin, site));
    }
    for (Index row = 0; row < rows_; ++row) {
      for (Index i = 0; i < size_of(part.cells); ++i) {
        out.hazards(part.cells[i], row) = own.hazards(i, row);
      }
    }
  }
  return out;
}

}  // namespace gannet::scr::effects
