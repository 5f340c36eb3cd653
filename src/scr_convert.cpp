#include "scr_convert.h"

#include <algorithm>
#include <string>

#include "marks_convert.h"
#include "spatial/process.hpp"

namespace gannet::bridge {
namespace {

struct Named {
  std::string_view name;
};

// The position among `choices` of the record that the list names.
template <typename Position, typename Choices = std::vector<Named>>
Position get_choice(const Rcpp::List& list, const char* name, const Choices& choices) {
  const auto text = get<std::string>(list, name);
  const auto found = std::find_if(choices.begin(), choices.end(),
                                  [&](const auto& choice) { return choice.name == text; });
  require(found != choices.end(), name);
  return static_cast<Position>(found - choices.begin());
}

std::vector<scr::HazardRow> to_hazards(const Rcpp::List& table) {
  return zip<scr::HazardRow>(get_indices(table, "owner"), get_indices(table, "site"),
                             get_indices(table, "set"), get<Vector>(table, "weight"));
}

std::vector<scr::Edge> to_edges(const Rcpp::List& table) {
  return zip<scr::Edge>(get_indices(table, "from"), get_indices(table, "to"),
                        get<Vector>(table, "length"));
}

scr::Stratum to_stratum(const Rcpp::List& stratum) {
  const auto parts = get<Rcpp::List>(stratum, "sum_parts");
  const auto detections = get<Rcpp::List>(stratum, "detections");
  const auto captures = get<Rcpp::List>(stratum, "captures");
  return {get<Vector>(stratum, "cell_x"),
          get<Vector>(stratum, "cell_y"),
          get_matrix(stratum, "surface"),
          get<Vector>(stratum, "site_x"),
          get<Vector>(stratum, "site_y"),
          get_count(stratum, "field_count"),
          to_hazards(get<Rcpp::List>(stratum, "field_hazards")),
          get_count(stratum, "sum_count"),
          zip<scr::PartRow>(get_indices(parts, "owner"), get_indices(parts, "field"),
                            get<Vector>(parts, "weight")),
          to_hazards(get<Rcpp::List>(stratum, "sum_hazards")),
          get_indices(stratum, "exposures"),
          zip<scr::DetectionRow>(get_indices(detections, "owner"), get_indices(detections, "site"),
                                 get_indices(detections, "set"), get<Vector>(detections, "count"),
                                 get<Vector>(detections, "saturation")),
          zip<scr::CaptureRow>(get_indices(captures, "owner"), get_indices(captures, "sum"),
                               get<Vector>(captures, "count")),
          get_indices(stratum, "totals")};
}

scr::OpenDesign to_open_design(const Rcpp::List& open) {
  const auto records = get<Rcpp::List>(open, "records");
  const auto movement = get<Rcpp::List>(open, "movement");
  scr::OpenDesign design = to_demography_design(open);
  design.records = zip<scr::Record>(get_indices(records, "animal"), get_indices(records, "class"),
                                    get_indices(records, "primary"));
  design.removed = get_indices(open, "removed");
  design.movement = {get_choice<scr::MovementKind>(
                         movement, "kind", {{"static"}, {"BVN"}, {"BVE"}, {"BVT"}, {"diffusion"}}),
                     get<double>(movement, "radius"), get<Vector>(movement, "habitat"),
                     get<Vector>(movement, "durations"), get_indices(movement, "moves")};
  return design;
}

scr::AnimalEffects to_effects(const Rcpp::List& effects) {
  return {
      get<bool>(effects, "on_intercept"), get<bool>(effects, "on_sigma"),
      get<double>(effects, "node_spacing"),
      has(effects, "field") ? spatial::covariance_named(get<std::string>(effects, "field")) : -1,
      get_count(effects, "draws")};
}

}  // namespace

scr::OpenDesign to_demography_design(const Rcpp::List& open) {
  scr::OpenDesign design;
  design.recruitment =
      get_choice<scr::Recruitment>(open, "recruitment", {{"none"}, {"b"}, {"f"}, {"lambda"}});
  design.intervals = get<Vector>(open, "intervals");
  scr::validate_intervals(design.intervals);
  return design;
}

scr::PathGraph to_path_graph(const Rcpp::List& graph) {
  const auto departures = get<Rcpp::List>(graph, "departures");
  return {get_count(graph, "sites"), get_matrix(graph, "covariates"),
          to_edges(get<Rcpp::List>(graph, "edges")),
          zip<scr::Departure>(get_indices(departures, "site"), to_edges(departures))};
}

scr::DetectionFunction to_detection_function(const Rcpp::List& specification) {
  return {get_choice<scr::ShapeKind>(specification, "shape", scr::kShapeTypes),
          get<bool>(specification, "is_probability"),
          scr::kDetectorTypes[get_choice<Index>(specification, "search", scr::kDetectorTypes)]};
}

scr::Model to_scr_model(const Rcpp::List& specification) {
  scr::Model model;
  const auto strata = get<Rcpp::List>(specification, "strata");
  for (SEXP element : strata) {
    const Rcpp::List stratum(element);
    model.survey.strata.push_back(to_stratum(stratum));
    model.populations.push_back(
        {get<double>(stratum, "log_cell_area"),
         zip<scr::Animal>(get_indices(stratum, "cohorts"), get_indices(stratum, "known_classes"))});
    if (stratum.containsElementNamed("distances")) {
      model.distances.push_back(get_matrix(stratum, "distances"));
    }
    if (stratum.containsElementNamed("paths")) {
      model.paths.push_back(to_path_graph(get<Rcpp::List>(stratum, "paths")));
    }
  }
  model.survey.set_count = get_count(specification, "set_count");
  model.survey.surface_count = get_count(specification, "surface_count");
  model.survey.tabled_distances = !model.distances.empty() || !model.paths.empty();
  if (has(specification, "signals")) {
    const auto signals = get<Rcpp::List>(specification, "signals");
    model.signals = {get<double>(signals, "threshold"), get<bool>(signals, "is_spherical")};
  } else {
    model.function = to_detection_function(specification);
  }
  if (has(specification, "effects")) {
    model.effects = to_effects(get<Rcpp::List>(specification, "effects"));
  }
  model.count_model = get_choice<scr::CountModel>(
      specification, "count_model",
      {{"conditional"}, {"relative"}, {"poisson"}, {"poisson as secr"}});
  model.classes = get_count(specification, "classes");
  model.constant = get<double>(specification, "constant");
  model.coefficient_count = get_count(specification, "coefficient_count");
  model.offsets = get<Vector>(specification, "offsets");
  const auto design = get<Rcpp::List>(specification, "design");
  model.design =
      zip<scr::DesignEntry>(get_indices(design, "predictor"), get_indices(design, "coefficient"),
                            get<Vector>(design, "value"));
  const auto capped = get<Rcpp::List>(specification, "capped_sites");
  model.capped_sites =
      zip<scr::CappedSite>(get_indices(capped, "stratum"), get_indices(capped, "site"));
  if (specification.containsElementNamed("count_tallies")) {
    const auto tallies = get<Rcpp::List>(specification, "count_tallies");
    model.survey.is_dispersed = true;
    model.count_tallies =
        zip<scr::CountTally>(get<Vector>(tallies, "count"), get<Vector>(tallies, "effort"),
                             get<Vector>(tallies, "records"));
  }
  if (specification.containsElementNamed("open")) {
    model.open = to_open_design(get<Rcpp::List>(specification, "open"));
  }
  if (has(specification, "marks")) model.marks = to_marks_design(specification);
  model.tolerance = get<double>(specification, "tolerance");
  return model;
}

}  // namespace gannet::bridge
