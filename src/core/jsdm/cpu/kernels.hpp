#pragma once
// The CPU kernels, as compiled for one instruction set. Only plain records cross.

#include "compute/instruction_set.hpp"
#include "jsdm/records.hpp"

namespace gannet::jsdm {

constexpr Index kProductColumns = 16;

// out[r, c] = sum over t of a[r * a_row + t * a_step] b[t, c]. Rows of `b` and `out` are
// contiguous, and `columns` is a multiple of kProductColumns.
struct Product {
  const float* a;
  Index a_row, a_step;
  const float* b;
  float* out;
  Index rows, depth, columns;
  bool adds;  // to what `out` holds
};

// Some species in one block, with a column of `means` for each.
struct Panel {
  Index block;
  Range species;
  const float* means;
};

// The same for a query. `values` has their steps, which its answers replace in the first `rows`.
struct SteppedPanel {
  Index block, rows;
  Range species;
  float* values;
  float* means;  // of all the cells
};

// One species, for a query about its visits.
struct VisitedSpecies {
  Index species, rows;
  const float* coefficients;
  const float* means;  // of all the cells
  float* scores;       // working space: a block's rows for each coefficient
  double* sums;        // to add to
};

struct CpuKernels {
  void (*multiply)(const Product& product);
  void (*update_latent)(const CellArrays<HostView>& cells, const Panel& panel,
                        const SpeciesTask* tasks, const NoiseAddress& address);

  // Adds each species' two sums to `out`.
  void (*add_dispersions)(const CellArrays<HostView>& cells, const Panel& panel,
                          const DispersionTask* tasks, double* out);

  void (*answer)(Query query, const CellArrays<HostView>& cells, const SteppedPanel& panel,
                 const StepTask* tasks);

  void (*answer_visits)(Query query, const CellArrays<HostView>& cells, const VisitedSpecies& own);

  // These work on `columns` columns of one block.
  void (*add_totals)(const float* values, Index columns, double* out);
  void (*add_squares)(const float* values, Index columns, float* out);
  void (*draw_normals)(const NoiseAddress& address, Index block, Index columns, float* out);
};

GANNET_DECLARE_CPU_KERNELS(CpuKernels())

}  // namespace gannet::jsdm
