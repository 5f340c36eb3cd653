#include "scr/terms/marked.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "scr/marks/scores.hpp"
#include "scr/marks/sets.hpp"
#include "scr/terms/closed_stratum.hpp"

namespace gannet::scr {
namespace {

// An allowance for the derivatives by the further histories' log sums, all added together. The mean
// of unidentified sightings is a difference of sums, which magnifies their errors.
double further_weight(const MarksDesign& design) {
  constexpr double kOfUnmarked = 4;
  constexpr double kOfUnidentified = 400;
  double weight = 0;
  for (const MarkedStratum& marks : design.strata) {
    for (const GivenAnimal& animal : marks.animals) weight += 2 * std::abs(animal.power);
    for (const SightingPool& pool : marks.unmarked.pools) {
      weight += kOfUnmarked * (pool.sightings + 1);
    }
    for (const SightingPool& pool : marks.unidentified.pools) {
      weight += kOfUnidentified * (pool.sightings + 1);
    }
  }
  return weight;
}

class MarkedTerm final : public MeshTerm {
 public:
  MarkedTerm(const Model& model, Layout layout, const Backend& backend, Monitor& monitor)
      : MeshTerm(model, std::move(layout), backend, monitor) {
    expect_histories(further_weight(*model.marks));
    add(std::make_unique<MarkSets>(*this));
    add(make_mark_fields(*this, backend));
  }

 private:
  void combine(const Vector& predictors, const Integrals& integrals,
               MeshValue& out) const override {
    const CountModel counts = model().count_model;
    out.value = model().constant;
    std::vector<ClosedStratum> counted;
    counted.reserve(model().populations.size());
    for (Index s = 0; s < size_of(model().populations); ++s) {
      if (!model().marks->strata[s].is_premarked) {
        const StratumPlaces places{s, layout().merged[s], layout().arrays.regions[s].totals.begin};
        counted.emplace_back(model(), runs(), places, predictors, integrals, out).add_animals();
        counted.back().add_abundance(counts == CountModel::kPoisson ||
                                     counts == CountModel::kPoissonAsSecr);
      }
      add_marks(*this, s, predictors, integrals, out);
    }
    if (counts != CountModel::kConditional) add_counts(counts, counted, out);
  }
};

}  // namespace

std::unique_ptr<MeshTerm> make_marked_term(const Model& model, const Backend& backend,
                                           Monitor& monitor) {
  const double weight = static_cast<double>(animal_count(model) + 1) + further_weight(*model.marks);
  return std::make_unique<MarkedTerm>(model, lay_out(model.survey, model.tolerance / 2 / weight),
                                      backend, monitor);
}

}  // namespace gannet::scr
