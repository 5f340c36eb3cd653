#include "scr/simulation.hpp"

#include <algorithm>
#include <cmath>

#include "compute/random.hpp"

namespace gannet::test {
namespace {

constexpr double kSiteSpacing = 1000;

struct Record {
  Index occasion, site;
};

// Only capped detectors need sets of their own.
Index set_groups(const Design& design) {
  return design.detector == Detector::kCapped
             ? design.sessions * design.sites_across * design.sites_across
             : 1;
}

Index responses(const Design& design) { return design.varied ? 2 : 1; }

class SessionBuilder {
 public:
  SessionBuilder(const Design& design, Index session)
      : design_(design),
        session_(session),
        sites_(design.sites_across * design.sites_across),
        fields_per_class_(design.detector == Detector::kTrap ? design.occasions : 1),
        width_(static_cast<double>(design.sites_across - 1) * kSiteSpacing + 2 * design.buffer),
        random_(1, Purpose::kStart, session, 0) {}

  void add_to(scr::Model& model) {
    lay_out();
    add_fields();
    const double animals = session_ == 2 ? 0 : design_.density * width_ * width_ / 1e4;
    for (Index i = 0; i < static_cast<Index>(animals); ++i) add_animal(detect());
    model.survey.strata.push_back(stratum_);
    model.populations.push_back(population_);
  }

 private:
  // Sessions differ in their numbers of cells, and lie where map coordinates are large.
  void lay_out() {
    const Index across = design_.cells_across - 7 * session_;
    const double step = width_ / static_cast<double>(across);
    const auto place = [](Index i, double spacing, double first) {
      return kOrigin + first + static_cast<double>(i) * spacing;
    };
    population_.log_cell_area = std::log(step * step / 1e4);
    stratum_.surface = Matrix(across * across, design_.varied ? 1 : 0);
    for (Index cell = 0; cell < across * across; ++cell) {
      stratum_.cell_x.push_back(place(cell % across, step, step / 2));
      stratum_.cell_y.push_back(place(cell / across, step, step / 2));
      if (design_.varied) stratum_.surface(cell, 0) = random_.normal();
    }
    for (Index site = 0; site < sites_; ++site) {
      stratum_.site_x.push_back(place(site % design_.sites_across, kSiteSpacing, design_.buffer));
      stratum_.site_y.push_back(place(site / design_.sites_across, kSiteSpacing, design_.buffer));
    }
  }

  double effort(Record at) const {
    return design_.varied ? 0.4 * static_cast<double>((at.site + 3 * at.occasion) % 5) : 1;
  }

  Index set_of(Index site, Index c, bool learned) const {
    const Index group = (session_ * sites_ + site) % set_groups(design_);
    return (group * design_.classes + c) * responses(design_) + (learned ? 1 : 0);
  }

  Index field_of(Index occasion, Index c) const {
    return c * fields_per_class_ + occasion % fields_per_class_;
  }

  Index add_whole_survey(Index c, double weight) {
    for (Index f = 0; f < fields_per_class_; ++f) {
      stratum_.sum_parts.push_back({stratum_.sum_count, field_of(f, c), weight});
    }
    return stratum_.sum_count++;
  }

  // With two classes there are also two cohorts, and the second is harder to see.
  void add_fields() {
    stratum_.field_count = design_.classes * fields_per_class_;
    for (Index c = 0; c < design_.classes; ++c) {
      for (Index i = 0; i < design_.occasions * sites_; ++i) {
        const Record at{i / sites_, i % sites_};
        stratum_.field_hazards.push_back(
            {field_of(at.occasion, c), at.site, set_of(at.site, c, false), effort(at)});
      }
    }
    for (Index i = 0; i < design_.classes * design_.classes; ++i) {
      stratum_.totals.push_back(
          add_whole_survey(i % design_.classes, i < design_.classes ? 1 : 0.7));
    }
  }

  std::vector<Record> detect() {
    const double x = kOrigin + width_ * random_.uniform();
    const double y = kOrigin + width_ * random_.uniform();
    std::vector<Record> records;
    for (Index i = 0; i < design_.occasions * sites_; ++i) {
      const Record at{i / sites_, i % sites_};
      const double dx = (stratum_.site_x[at.site] - x) / design_.sigma;
      const double dy = (stratum_.site_y[at.site] - y) / design_.sigma;
      const bool held = design_.detector == Detector::kTrap && !records.empty() &&
                        records.back().occasion == at.occasion;
      if (held || dx * dx + dy * dy > 50) continue;
      const double hazard = effort(at) * design_.lambda0 * std::exp(-(dx * dx + dy * dy) / 2);
      if (random_.uniform() < -std::expm1(-hazard)) records.push_back(at);
    }
    return records;
  }

  bool has_learned(const std::vector<Record>& records, Record at) const {
    return design_.varied && std::any_of(records.begin(), records.end(), [&](Record earlier) {
             return earlier.site == at.site && earlier.occasion < at.occasion;
           });
  }

  // Swaps the naive hazard for the learned one, wherever the animal has been seen before.
  void add_learning(const std::vector<Record>& records, Index c, Index sum, Range occasions) {
    for (Index i = occasions.begin * sites_; i < occasions.end * sites_ && design_.varied; ++i) {
      const Record at{i / sites_, i % sites_};
      if (!has_learned(records, at)) continue;
      stratum_.sum_hazards.push_back({sum, at.site, set_of(at.site, c, true), effort(at)});
      stratum_.sum_hazards.push_back({sum, at.site, set_of(at.site, c, false), -effort(at)});
    }
  }

  void add_history(const std::vector<Record>& records, Index c) {
    const Index history = size_of(stratum_.exposures);
    stratum_.exposures.push_back(add_whole_survey(c, 1));
    add_learning(records, c, stratum_.exposures.back(), {0, design_.occasions});
    const bool binary =
        design_.detector == Detector::kProximity || design_.detector == Detector::kCapped;
    for (const Record at : records) {
      stratum_.detections.push_back({history, at.site, set_of(at.site, c, has_learned(records, at)),
                                     1, binary ? effort(at) : 0});
      if (design_.detector != Detector::kTrap) continue;
      const Index sum = stratum_.sum_count++;
      stratum_.sum_parts.push_back({sum, field_of(at.occasion, c), 1});
      add_learning(records, c, sum, {at.occasion, at.occasion + 1});
      stratum_.captures.push_back({history, sum, 1});
    }
  }

  void add_animal(const std::vector<Record>& records) {
    if (records.empty()) return;
    const Index number = size_of(population_.animals);
    const Index known_class = design_.classes > 1 && number % 3 == 0 ? number / 3 % 2 : -1;
    population_.animals.push_back({number / 2 % design_.classes, known_class});
    for (Index c = 0; c < design_.classes; ++c) {
      if (known_class < 0 || known_class == c) add_history(records, c);
    }
  }

  static constexpr double kOrigin = 5e6;
  const Design& design_;
  Index session_, sites_, fields_per_class_;
  double width_;
  RandomStream random_;
  scr::Stratum stratum_;
  scr::Population population_;
};

void add_design(const Design& design, scr::Model& model) {
  const scr::PredictorRuns runs = predictor_runs(model);
  const auto use = [&](Range run, Index i, Coefficient coefficient, Index value) {
    model.design.push_back({run.begin + i, coefficient, static_cast<double>(value)});
  };
  model.coefficient_count = kCoefficients;
  model.offsets.resize(runs.resistance.end);
  for (Index i = 0; i < runs.density.size(); ++i) use(runs.density, i, kDensity, 1);
  for (Index i = 0; i < runs.surface.size(); ++i) use(runs.surface, i, kCovariate, 1);
  for (Index i = 0; i < runs.mixture.size(); ++i)
    use(runs.mixture, i, kMixture, i % design.classes);
  for (Index set = 0; set < model.survey.set_count; ++set) {
    use(runs.intercept, set, kIntercept, 1);
    use(runs.intercept, set, kLearned, set % responses(design));
    use(runs.sigma, set, kSigma, 1);
    use(runs.sigma, set, kClassSigma, set / responses(design) % design.classes);
    use(runs.shape, set, kShape, 1);
  }
}

}  // namespace

scr::Model simulate(const Design& design) {
  scr::Model model;
  model.function = design.function;
  model.classes = design.classes;
  model.survey.surface_count = design.varied ? 1 : 0;
  model.survey.set_count = set_groups(design) * design.classes * responses(design);
  for (Index session = 0; session < design.sessions; ++session) {
    SessionBuilder(design, session).add_to(model);
  }
  const Index sites = design.sites_across * design.sites_across;
  for (Index set = 0; set < model.survey.set_count && design.detector == Detector::kCapped; ++set) {
    const Index group = set / (design.classes * responses(design));
    model.capped_sites.push_back({group / sites, group % sites});
  }
  add_design(design, model);
  return model;
}

Vector plausible_point(const Design& design) {
  Vector point(kCoefficients);
  point[kDensity] = std::log(design.density);
  point[kCovariate] = 0.3;
  point[kIntercept] = std::log(design.lambda0);
  point[kLearned] = -0.4;
  point[kSigma] = std::log(design.sigma);
  point[kClassSigma] = -0.25;
  point[kShape] = std::log(design.function.shape == scr::ShapeKind::kAnnular ? 250 : 2.5);
  point[kMixture] = 0.5;
  return point;
}

}  // namespace gannet::test
