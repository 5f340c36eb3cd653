#pragma once
// The sweep's work on some rows of one species, whatever its family. `mean` is their linear
// predictor, and like the latent values it leaves out the offset.

#include "jsdm/families/all.hpp"

namespace gannet::GANNET_TARGET {

using response::CellPlace;

template <typename V, typename Arrays>
GANNET_FORMULA V offsets_at(const Arrays& cells, Index at) {
  return cells.offsets.size() > 0 ? load_singles<V>(cells.offsets, at) : filled<V>(0);
}

GANNET_FORMULA bool is_refreshed(const jsdm::SpeciesTask& task, Index row) {
  return ((static_cast<std::uint32_t>(row / jsdm::kBlockRows) + task.phase) & task.period_mask) ==
         0;
}

struct DispersionGain {
  template <typename F, typename V>
  static GANNET_FORMULA V run(const jsdm::DispersionTask& task, const V& y, const V& z,
                              const V& mean, const V& residual) {
    return F::dispersion_gain(task, y, z, mean, residual);
  }
};

// Every case of a family. The CPU keeps it out of line, so that it does not slow the commonest one.
struct NextLatent {
  template <typename F, typename V, typename Arrays>
  static GANNET_LARGE_FORMULA V run(const Arrays& cells, const jsdm::SpeciesTask& task,
                                    const jsdm::NoiseAddress& address, const CellPlace& place,
                                    const V& mean) {
    const bool refresh = is_refreshed(task, place.row);
    const V sign = load_singles<V>(cells.signs, place.at);
    const V offset = offsets_at<V>(cells, place.at);
    const V old = load_singles<V>(cells.latent, place.at) * task.value_scale;
    const response::SweptCell<V, Arrays> cell{cells, task,   address, place, refresh,
                                              sign,  offset, mean,    old};
    const V z = F::next_latent(cell);
    if (!task.has_gaps) return z;
    // A missing cell is imputed from its normal, or reflected in that normal's mean.
    const V residual =
        refresh ? normal_from(cell.uniforms().first) * task.sd : (mean - old) * task.missing_scale;
    return where_below(magnitude(sign), 0.5F, mean + residual, z);
  }
};

template <typename V, typename Arrays>
GANNET_FORMULA V next_latent(const Arrays& cells, const jsdm::SpeciesTask& task,
                             const jsdm::NoiseAddress& address, const CellPlace& place,
                             const V& mean) {
  if (task.family != jsdm::Family{} || task.has_gaps || cells.offsets.size() > 0 ||
      is_refreshed(task, place.row)) {
    return response::for_family<NextLatent>(task.family, cells, task, address, place, mean);
  }
  const V sign = load_singles<V>(cells.signs, place.at);
  const V distance = magnitude(load_singles<V>(cells.latent, place.at)) * task.value_scale;
  return response::Commonest::overrelax(sign, mean, distance);
}

// Both are 0 at a missing cell.
template <typename V>
struct DispersionTerms {
  V squared_residual, gain;
};

template <typename V, typename Arrays>
GANNET_FORMULA DispersionTerms<V> dispersion_terms(const Arrays& cells,
                                                   const jsdm::DispersionTask& task, Index at,
                                                   const V& mean) {
  const V zero = filled<V>(0);
  const V latent = task.variance > 0 ? load_singles<V>(cells.latent, at) : mean;
  const V y = load_singles<V>(cells.values, at);
  const V z = latent + offsets_at<V>(cells, at);
  const V residual = latent - mean;
  const V gain = response::for_family<DispersionGain>(task.family, task, y, z, mean, residual);
  const V sign = load_singles<V>(cells.signs, at);
  return {where_below(sign, 0.5F, zero, residual * residual), where_below(sign, 0.5F, zero, gain)};
}

}  // namespace gannet::GANNET_TARGET
