#include "marks_convert.h"

#include "scr_convert.h"

namespace gannet::bridge {
namespace {

scr::Sightings to_sightings(const Rcpp::List& marks, const char* name, double overdispersion) {
  if (!has(marks, name)) return {};
  const auto own = get<Rcpp::List>(marks, name);
  const auto rows = get<Rcpp::List>(own, "rows");
  return {zip<scr::SightingPool>(get<Vector>(own, "sightings"), get<Vector>(own, "effort")),
          zip<scr::MeanRow>(get_indices(rows, "owner"), get_indices(rows, "history"),
                            get_indices(rows, "normaliser"), get_indices(rows, "class"),
                            get<Vector>(rows, "weight")),
          get<double>(own, "constant"), overdispersion};
}

scr::MarkedStratum to_marked_stratum(const Rcpp::List& marks, const Vector& overdispersion) {
  scr::MarkedStratum out;
  const auto centres = get<Rcpp::List>(marks, "centre_fields");
  for (SEXP own : centres) {
    out.centre_fields.push_back({get_count(own, "field") - 1, get<Vector>(own, "log_weights")});
  }
  if (has(marks, "resources")) {
    const auto map = get<Rcpp::List>(marks, "resources");
    out.selection_fields =
        zip<scr::SelectionField>(get_indices(map, "field"), get_indices(map, "set"));
    out.resources = {get<Vector>(map, "x"), get<Vector>(map, "y"), get_matrix(map, "covariates"),
                     get<double>(map, "pixel_area")};
  }
  const auto animals = get<Rcpp::List>(marks, "animals");
  const auto classes = get<Rcpp::List>(marks, "classes");
  out.is_premarked = get<bool>(marks, "is_premarked");
  out.animals =
      zip<scr::GivenAnimal>(get<Vector>(animals, "power"), get_indices(animals, "normaliser"),
                            get<Vector>(animals, "fixes"), get<Vector>(animals, "squares"));
  out.classes = zip<scr::GivenClass>(get_indices(classes, "owner"), get_indices(classes, "history"),
                                     get_indices(classes, "set"), get_indices(classes, "class"));
  out.never_identified = get_count(marks, "never_identified") - 1;
  out.counts_marks = get<bool>(marks, "counts_marks");
  out.unmarked = to_sightings(marks, "unmarked", overdispersion[0]);
  out.unidentified = to_sightings(marks, "unidentified", overdispersion[1]);
  out.is_binary = get<bool>(marks, "is_binary");
  out.scales_unidentified = get<bool>(marks, "scales_unidentified");
  return out;
}

}  // namespace

scr::MarksDesign to_marks_design(const Rcpp::List& specification) {
  const auto marks = get<Rcpp::List>(specification, "marks");
  const auto strata = get<Rcpp::List>(specification, "strata");
  const auto identified = get<Rcpp::List>(marks, "identified_sets");
  const Matrix factors = get_matrix(marks, "overdispersion");
  require(factors.rows() == strata.size() && factors.columns() == 2, "overdispersion");
  scr::MarksDesign design{
      {},
      zip<scr::IdentifiedSet>(get_indices(identified, "set"), get_indices(identified, "stratum")),
      get_indices(marks, "fix_sets"),
      get_count(marks, "selection_count")};
  for (Index s = 0; s < factors.rows(); ++s) {
    design.strata.push_back(
        to_marked_stratum(get<Rcpp::List>(strata[s], "marks"), {factors(s, 0), factors(s, 1)}));
  }
  return design;
}

}  // namespace gannet::bridge
