#pragma once
// The CPU kernels of the animals' fields, as compiled for one shape and one instruction set.

#include "compute/instruction_set.hpp"
#include "scr/effects/records.hpp"
#include "scr/records.hpp"

namespace gannet::scr::effects {

using HostDraws = DrawTables<HostView>;

// Element (i, j) is at first + i * down + j * across.
template <typename T>
struct Strided {
  HostView<T> values;
  Index first, down, across;
};

// out += a b, where the columns of `a` and `out` are consecutive numbers.
struct Product {
  Index rows, depth, columns;
  Strided<const double> a, b;
  Strided<double> out;
};

// One site and set in some whole tiles. Its numbers in a table start at `first`.
struct HazardRun {
  Site site;
  const DetectionSet* set;
  Range cells;
  Index first;
};

struct Kernels {
  void (*add_product)(const Product& product);
  void (*add_transposed_product)(const Product& product);  // the rows of `a` are consecutive
  void (*exponentiate)(HostView<double> values);

  // Both overwrite the cell's totals: see formulas.hpp.
  double (*log_mean)(const HostDraws& tables, Index cell);
  void (*reverse)(const HostDraws& tables, Index cell, double log_mean, double adjoint,
                  HostView<double> by_log_weights);

  void (*tabulate)(const HostArgs& args, const HazardRun& run, HostView<double> hazards,
                   HostView<double> logs);
  void (*differentiate)(const HostArgs& args, const HazardRun& run, HostView<const double> by_logs,
                        SetGradient& out);
};

GANNET_DECLARE_CPU_KERNELS(Kernels(ShapeKind shape))

}  // namespace gannet::scr::effects
