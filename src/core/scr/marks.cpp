#include "scr/marks.hpp"

#include <algorithm>
#include <cmath>

#include "compute/require.hpp"
#include "scr/model.hpp"

namespace gannet::scr {
namespace {

// -1 stands for none.
bool is_optional(Index i, Index count) { return in_range(i + 1, count + 1); }

void validate_fields(const Model& model, const Stratum& stratum, const MarkedStratum& marks) {
  for (const CentreField& own : marks.centre_fields) {
    require(in_range(own.field, stratum.field_count) && all_finite(own.log_weights) &&
                own.log_weights.size() == stratum.cell_x.size(),
            "the places of marks");
  }
  if (marks.selection_fields.empty()) return;
  for (const SelectionField& own : marks.selection_fields) {
    require(in_range(own.field, stratum.field_count) && in_range(own.set, model.survey.set_count),
            "resource selection");
  }
  const Resources& map = marks.resources;
  const Matrix& z = map.covariates;
  require(!map.x.empty() && map.x.size() == map.y.size() && all_finite(map.x) &&
              all_finite(map.y) && z.rows() == size_of(map.x) &&
              z.columns() == model.marks->selection_count &&
              all_finite(z.data(), z.rows() * z.columns()) && map.pixel_area > 0,
          "resources");
}

void validate_animals(const Model& model, const MarkedStratum& marks, Index histories, Index seen) {
  const Index animals = size_of(marks.animals);
  const Index own = marks.is_premarked ? seen : 0;
  require(own <= animals && is_optional(marks.never_identified, animals), "marked animals");
  for (const GivenAnimal& animal : marks.animals) {
    require(is_optional(animal.normaliser, histories) &&
                std::isfinite(animal.power + animal.fixes + animal.squares),
            "a collar");
  }
  Index last = -1;
  for (const GivenClass& row : marks.classes) {
    require(in_range(row.owner, animals) && in_range(row.owner - last, 2) &&
                is_optional(row.mixture_class, model.classes) &&
                (row.history == -1 ? in_range(row.set, model.survey.set_count)
                                   : in_range(row.history, histories)) &&
                (row.owner >= own || (row.history >= 0 && row.mixture_class >= 0)),
            "a collar's classes");
    last = row.owner;
  }
  require(last + 1 == animals, "a collar's classes");
}

void validate_sightings(const Sightings& sightings, Index histories, Index classes) {
  require(sightings.overdispersion > 0 && std::isfinite(sightings.constant), "sightings");
  for (const SightingPool& pool : sightings.pools) {
    require(pool.sightings >= 0 && pool.effort >= 0 && std::isfinite(pool.sightings + pool.effort),
            "sightings");
  }
  for (const MeanRow& row : sightings.rows) {
    require(in_range(row.owner, size_of(sightings.pools)) && in_range(row.history, histories) &&
                is_optional(row.normaliser, histories) && is_optional(row.mixture_class, classes) &&
                std::isfinite(row.weight),
            "expected sightings");
  }
}

}  // namespace

void validate_marks(const Model& model, const MarksDesign& design) {
  const Survey& survey = model.survey;
  require(!model.open && model.capped_sites.empty() && !survey.tabled_distances &&
              design.strata.size() == survey.strata.size() &&
              in_range(design.selection_count, 100'000),
          "collars and sightings");
  for (const IdentifiedSet& own : design.identified_sets) {
    require(in_range(own.set, survey.set_count) && in_range(own.stratum, size_of(survey.strata)),
            "identified sightings");
  }
  for (const Index set : design.fix_sets) require(in_range(set, survey.set_count), "fixes");
  for (Index s = 0; s < size_of(design.strata); ++s) {
    const MarkedStratum& marks = design.strata[s];
    const Index histories = size_of(survey.strata[s].exposures);
    require(!marks.scales_unidentified || !design.identified_sets.empty(), "identified sightings");
    validate_fields(model, survey.strata[s], marks);
    validate_animals(model, marks, histories, size_of(model.populations[s].animals));
    validate_sightings(marks.unmarked, histories, model.classes);
    validate_sightings(marks.unidentified, histories, model.classes);
  }
}

}  // namespace gannet::scr
