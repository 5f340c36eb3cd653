#pragma once
// A block's fields as sums of outer products; see grid.hpp. Include as loops.hpp is.
//
// A hazard that comes from a probability p is the series p + p^2 / 2 + ..., and each term is again
// a half-normal. A term is dropped where p^n is below p at the set's reach. So a pair loses no more
// than the bound on the hazard at that reach.

#include "scr/formulas/field.hpp"

namespace gannet::scr::GANNET_TARGET {

using Step = EightLanes;
static_assert(Step::kLanes == kAxisStep);

struct GridTerm {
  double power, factor, squared_reach;
};

// The series has ended when the reach is negative.
GANNET_FORMULA GridTerm grid_term(const DetectionSet& set, double power) {
  if (set.conversions == 0) return {1, set.intercept, power == 1 ? set.squared_reach : -1};
  const double squared_sigma = 1 / (set.inverse_sigma * set.inverse_sigma);
  return {power, std::exp(power * set.log_intercept) / power,
          (set.squared_reach + 2 * squared_sigma * (power - 1) * set.log_intercept) / power};
}

// The first of the ascending items that is not below `low`.
template <typename Item>
GANNET_FORMULA Index first_from(HostView<const Item> items, Range run, double low) {
  while (run.size() > 0) {
    const Index middle = run.begin + run.size() / 2;
    run = items[middle].coordinate < low ? Range{middle + 1, run.end} : Range{run.begin, middle};
  }
  return run.begin;
}

// Walks over one block's near rows of sources. With derivatives, each strip is followed by its
// derivative by log(sigma).
template <bool kGradient>
struct GridWalk {
  static constexpr Index kParts = kGradient ? 2 : 1;

  GridTask task;
  GridBlock block;
  Box box;

  GANNET_FORMULA void fill_strip(const DetectionSet& set, double power, Range run, double centre,
                                 HostView<double> strip) const {
    // Two values this small still have a product that is not subnormal, which would be slow.
    const double farthest = 600 / (set.inverse_sigma * set.inverse_sigma);
    for (Index i = 0; i < run.size(); i += Step::kLanes) {
      const Step offset = load<Step>(task.arrays.coordinates, run.begin + i) - centre;
      const Falloff<Step> falloff = HalfNormal::at(set, at_most(offset * offset * power, farthest));
      store(strip, i, falloff.value);
      if (kGradient) store(strip, run.size() + i, falloff.value * falloff.by_sigma);
    }
  }

  template <typename V>
  GANNET_FORMULA V weighted_column(Index e, Index size, Index i) const {
    const GridEntry& entry = task.arrays.entries[e];
    return load<V>(task.scratch.column_strips, entry.column * size + i) * entry.weight;
  }

  template <typename V>
  GANNET_FORMULA void sum_columns(Range entries, Index size, Index i) const {
    // Two sums, because each addition must wait for the one before it.
    V sum = splat<V>(0);
    V other = splat<V>(0);
    Index e = entries.begin;
    for (; e + 1 < entries.end; e += 2) {
      sum = sum + weighted_column<V>(e, size, i);
      other = other + weighted_column<V>(e + 1, size, i);
    }
    if (e < entries.end) sum = sum + weighted_column<V>(e, size, i);
    store(task.scratch.row_sum, i, sum + other);
  }

  // Sets the row's strip and its sum of column strips. False if none of it is within reach.
  GANNET_LARGE_FORMULA bool sum_row(const DetectionSet& set, const GridTerm& term,
                                    const GridRow& row) const {
    const double below = box.y_low - row.coordinate;
    const double above = row.coordinate - box.y_high;
    const double gap = below > 0 ? below : (above > 0 ? above : 0);
    const double span = std::sqrt(std::fabs(term.squared_reach - gap * gap));
    const Index size = kParts * block.xs.size();
    const Index first = first_from(task.arrays.entries, row.entries, box.x_low - span);
    Index e = first;
    for (; e < row.entries.end && task.arrays.entries[e].coordinate <= box.x_high + span; ++e) {
      const GridEntry entry = task.arrays.entries[e];
      if (task.scratch.column_ready[entry.column] != 0) continue;
      fill_strip(set, term.power, block.xs, entry.coordinate,
                 {&task.scratch.column_strips[entry.column * size], size});
      task.scratch.column_ready[entry.column] = 1;
    }
    if (e == first) return false;
    Index i = 0;
    for (; i + Wide::kLanes <= size; i += Wide::kLanes) sum_columns<Wide>({first, e}, size, i);
    for (; i < size; i += Step::kLanes) sum_columns<Step>({first, e}, size, i);
    fill_strip(set, term.power, block.ys, row.coordinate, task.scratch.row_strip);
    return true;
  }

  // Calls work.on(*this, term) for each term and row, with the strips set.
  template <typename Work>
  GANNET_FORMULA void over(const GridLayer& layer, const DetectionSet& set, Work& work) const {
    for (GridTerm term = grid_term(set, 1); term.squared_reach >= 0;
         term = grid_term(set, term.power + 1)) {
      for (Index c = 0; c < layer.columns; ++c) task.scratch.column_ready[c] = 0;
      const double reach = std::sqrt(term.squared_reach);
      const Index first = first_from(task.arrays.rows, layer.rows, box.y_low - reach);
      Index r = first;
      for (; r < layer.rows.end && task.arrays.rows[r].coordinate <= box.y_high + reach; ++r) {
        if (sum_row(set, term, task.arrays.rows[r])) work.on(*this, term);
      }
      if (r == first) break;
    }
  }

  GANNET_FORMULA void clear() const {
    for (Index i = 0; i < block.xs.size() * block.height; i += Step::kLanes) {
      store(task.scratch.grid, i, splat<Step>(0));
    }
  }
};

template <bool kGradient>
GANNET_FORMULA GridWalk<kGradient> walk_of(const HostArgs& args, const GridTask& task,
                                           Index block) {
  const auto& bounds = args.layout.blocks;
  return {task,
          task.arrays.blocks[block],
          {bounds.x_low[block], bounds.x_high[block], bounds.y_low[block], bounds.y_high[block]}};
}

struct AddOuterProduct {
  static GANNET_FORMULA void on(const GridWalk<false>& walk, const GridTerm& term) {
    const GridScratch<HostView> scratch = walk.task.scratch;
    const Index width = walk.block.xs.size();
    for (Index x = 0; x < width; x += Step::kLanes) {
      const Step sum = load<Step>(scratch.row_sum, x) * term.factor;
      for (Index y = 0; y < walk.block.height; ++y) {
        add_to(scratch.grid, y * width + x, sum * scratch.row_strip[y]);
      }
    }
  }
};

// Here the grid holds the field's adjoints.
struct AddOuterGradient {
  SetGradient gradient;

  GANNET_FORMULA void on(const GridWalk<true>& walk, const GridTerm& term) {
    const GridScratch<HostView> scratch = walk.task.scratch;
    const Index width = walk.block.xs.size();
    Step total = splat<Step>(0);
    Step total_derivative = splat<Step>(0);
    for (Index x = 0; x < width; x += Step::kLanes) {
      Step column = splat<Step>(0);
      Step column_derivative = splat<Step>(0);
      for (Index y = 0; y < walk.block.height; ++y) {
        const Step adjoint = load<Step>(scratch.grid, y * width + x);
        column = column + adjoint * scratch.row_strip[y];
        column_derivative =
            column_derivative + adjoint * scratch.row_strip[walk.block.ys.size() + y];
      }
      const Step sum = load<Step>(scratch.row_sum, x);
      total = total + column * sum;
      total_derivative = total_derivative + column_derivative * sum +
                         column * load<Step>(scratch.row_sum, width + x);
    }
    gradient.intercept += sum_lanes(total) * term.factor * term.power;
    gradient.sigma += sum_lanes(total_derivative) * term.factor;
  }
};

inline void add_grid_fields(const HostArgs& args, const GridTask& task, Index block) {
  const Region region = args.layout.regions[args.layout.block_region[block]];
  const Range layers = task.arrays.region_layers[args.layout.block_region[block]];
  const GridWalk<false> walk = walk_of<false>(args, task, block);
  AddOuterProduct work;
  for (Index i = layers.begin; i < layers.end;) {
    const Index field = task.arrays.layers[i].field;
    walk.clear();
    for (; i < layers.end && task.arrays.layers[i].field == field; ++i) {
      walk.over(task.arrays.layers[i], args.frame.sets[task.arrays.layers[i].set], work);
    }
    for (Index cell = block * kBlockCells; cell < (block + 1) * kBlockCells; ++cell) {
      args.frame.fields[field_place(region, cell) + field * kTileCells] =
          task.scratch.grid[task.arrays.places[cell]];
    }
  }
}

inline void add_grid_gradient(const HostArgs& args, const GridTask& task, Index block,
                              HostView<SetGradient> sets) {
  const Region region = args.layout.regions[args.layout.block_region[block]];
  const Range layers = task.arrays.region_layers[args.layout.block_region[block]];
  const GridWalk<true> walk = walk_of<true>(args, task, block);
  for (Index i = layers.begin; i < layers.end;) {
    const Index field = task.arrays.layers[i].field;
    walk.clear();
    for (Index cell = block * kBlockCells; cell < (block + 1) * kBlockCells; ++cell) {
      task.scratch.grid[task.arrays.places[cell]] +=
          args.frame.field_adjoints[field_place(region, cell) + field * kTileCells];
    }
    for (; i < layers.end && task.arrays.layers[i].field == field; ++i) {
      const GridLayer& layer = task.arrays.layers[i];
      AddOuterGradient work;
      walk.over(layer, args.frame.sets[layer.set], work);
      if (args.frame.sets[layer.set].conversions > 0) work.gradient.cap = work.gradient.intercept;
      sets[layer.set] += work.gradient;
    }
  }
}

}  // namespace gannet::scr::GANNET_TARGET
