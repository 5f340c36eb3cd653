#include "scr/survey.hpp"

#include "compute/require.hpp"

namespace gannet::scr {
namespace {

bool is_amount(double x) { return std::isfinite(x) && x >= 0; }

void validate_tables(const Stratum& stratum, Index set_count) {
  const Index sites = size_of(stratum.site_x);
  constexpr Index kMostFields = 10'000'000;
  require(in_range(stratum.field_count, kMostFields), "number of fields");
  require(stratum.sum_count >= 0, "number of sums");
  for (const HazardRow& row : stratum.field_hazards) {
    require(in_range(row.owner, stratum.field_count) && in_range(row.site, sites) &&
                in_range(row.set, set_count) && is_amount(row.weight),
            "effort");
  }
  for (const PartRow& row : stratum.sum_parts) {
    require(in_range(row.owner, stratum.sum_count) && in_range(row.field, stratum.field_count) &&
                is_amount(row.weight),
            "shared exposure");
  }
  for (const HazardRow& row : stratum.sum_hazards) {
    require(in_range(row.owner, stratum.sum_count) && in_range(row.site, sites) &&
                in_range(row.set, set_count) && std::isfinite(row.weight),
            "an animal's exposure");
    require(
        std::find(stratum.totals.begin(), stratum.totals.end(), row.owner) == stratum.totals.end(),
        "a total with hazards of its own");
  }
  for (const Index sum : stratum.totals) require(in_range(sum, stratum.sum_count), "totals");
  const Index histories = size_of(stratum.exposures);
  for (const Index sum : stratum.exposures) require(in_range(sum, stratum.sum_count), "exposures");
  for (const DetectionRow& row : stratum.detections) {
    require(in_range(row.owner, histories) && in_range(row.site, sites) &&
                in_range(row.set, set_count) && is_amount(row.count) && is_amount(row.saturation),
            "detections");
  }
  for (const CaptureRow& row : stratum.captures) {
    require(in_range(row.owner, histories) && in_range(row.sum, stratum.sum_count) &&
                is_amount(row.count),
            "captures");
  }
}

}  // namespace

void validate(const Survey& survey) {
  require(!survey.strata.empty() && survey.set_count > 0, "no session");
  for (const Stratum& stratum : survey.strata) {
    const Index cells = size_of(stratum.cell_x);
    require(cells > 0 && size_of(stratum.cell_y) == cells, "mesh size");
    require(all_finite(stratum.cell_x) && all_finite(stratum.cell_y), "mesh coordinates");
    require(stratum.surface.rows() == cells && stratum.surface.columns() == survey.surface_count &&
                all_finite(stratum.surface.data(), cells * survey.surface_count),
            "mesh covariates");
    require(!stratum.site_x.empty() && stratum.site_x.size() == stratum.site_y.size() &&
                all_finite(stratum.site_x) && all_finite(stratum.site_y),
            "detector coordinates");
    validate_tables(stratum, survey.set_count);
  }
}

}  // namespace gannet::scr
