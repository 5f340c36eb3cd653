#include "scr/open/forward_algorithm.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "scr/open/program_writer.hpp"

namespace gannet::scr {
namespace {

constexpr Index kNone = ProgramWriter::kNone;

// An animal's records in one class, by primary.
struct ClassHistory {
  Component* component;
  std::map<Index, Index> records;
  bool ends_unseen;  // it was released after the last, so chi applies
};

template <typename Row>
std::vector<std::vector<Row>> by_owner(const std::vector<Row>& rows, Index owners) {
  std::vector<std::vector<Row>> groups(owners);
  for (const Row& row : rows) groups[row.owner].push_back(row);
  return groups;
}

template <typename Row>
void append_for(Index owner, const std::vector<Row>& rows, std::vector<Row>& out) {
  for (const Row& row : rows) out.emplace_back(row).owner = owner;
}

class ForwardAlgorithm {
 public:
  explicit ForwardAlgorithm(const Model& model)
      : model_(model),
        design_(*model.open),
        stratum_(model.survey.strata[0]),
        primaries_(design_.primaries()),
        variants_(size_of(stratum_.totals) / primaries_),
        places_(primaries_, variants_),
        moves_(design_.movement.kind != MovementKind::kStatic),
        parts_(by_owner(stratum_.sum_parts, stratum_.sum_count)),
        writer_(stratum_.field_count, places_.count()),
        weight_(writer_.apply(Operation::kWeight)) {}

  OpenLayout build(const MovePattern<Owned>& pattern) {
    list_histories();
    write_hazards();
    write_chi();
    // Without recruitment each animal has two components.
    const double error = model_.tolerance / 2 / static_cast<double>(2 * out_.animals.size() + 1);
    if (moves_) out_.layout = lay_out(model_.survey, error);
    write_forward();
    if (!moves_) join_records(error);
    Program program = writer_.finish();
    program.pattern = pattern;
    attach(out_.layout, std::move(program));
    bound_sensitivity();
    return std::move(out_);
  }

 private:
  Index at(Index variant, Index j) const { return variant * primaries_ + j; }
  bool recruits() const { return design_.recruits(); }

  void list_histories() {
    const std::vector<Animal>& animals = model_.populations[0].animals;
    std::vector<std::map<Index, std::map<Index, Index>>> records(animals.size());  // by class
    for (Index h = 0; h < size_of(design_.records); ++h) {
      const Record& record = design_.records[h];
      records[record.animal][record.animal_class][record.primary] = h;
    }
    std::vector<bool> released(animals.size(), true);
    for (const Index animal : design_.removed) released[animal] = false;
    out_.animals.resize(animals.size());
    out_.conditions.resize(recruits() ? variants_ / model_.classes : size_of(animals));
    for (Index i = 0; i < size_of(animals); ++i) {
      const auto add = [&](Mixture& mixture, Index c, std::map<Index, Index> own, bool is_free) {
        mixture.reserve(model_.classes);  // so that histories may point into it
        Component& component = mixture.emplace_back();
        component.variant = animals[i].cohort * model_.classes + c;
        component.primaries = {own.begin()->first, own.rbegin()->first + 1};
        histories_.push_back({&component, std::move(own), is_free});
      };
      for (const auto& [c, own] : records[i]) {
        if (animals[i].known_class < 0 || animals[i].known_class == c) {
          add(out_.animals[i], c, own, released[i]);
        }
        if (!recruits()) add(out_.conditions[i], c, {*own.begin()}, false);
      }
    }
  }

  void write_hazards() {
    for (Index i = 0; i < variants_ * primaries_; ++i) {
      Index hazard = writer_.constant(ConstantPlaces::extra_hazard(i % primaries_));
      for (const PartRow& part : parts_[stratum_.totals[i]]) {
        hazard = writer_.scale(part.field, part.weight, hazard);
      }
      hazards_.push_back(hazard);
    }
  }

  Index missed(Index variant, Index j) {
    return writer_.apply(Operation::kMissed, hazards_[at(variant, j)]);
  }

  Index moved(Index variant, Index interval, Direction direction, Index field) {
    if (!moves_) return field;
    return writer_.move(design_.movement.moves[variant * (primaries_ - 1) + interval], direction,
                        field);
  }

  void write_chi() {
    chi_.assign(variants_ * primaries_, kNone);
    for (Index j = primaries_ - 2; j >= 0; --j) {
      std::vector<Index> ahead;
      ahead.reserve(variants_);
      for (Index v = 0; v < variants_; ++v) {
        ahead.push_back(
            moved(v, j, kBackward, writer_.product(missed(v, j + 1), chi_[at(v, j + 1)])));
      }
      if (moves_) writer_.end_stage();
      for (Index v = 0; v < variants_; ++v) {
        chi_[at(v, j)] = writer_.product(ahead[v], writer_.constant(places_.survival(v, j)),
                                         writer_.constant(places_.death(v, j)));
      }
    }
  }

  // B and the animals' chains advance together, so that an interval's moves are one batch.
  void write_forward() {
    out_.unseen_fields.assign(variants_ * primaries_, weight_);
    std::vector<Index> carried(variants_, kNone);
    std::vector<Index> seen(variants_, kNone);
    for (Index j = 0; j < primaries_; ++j) {
      for (Index v = 0; v < variants_ && recruits(); ++v) {
        Index unseen = writer_.product(weight_, writer_.constant(places_.entry(v, j)));
        if (j > 0) {
          unseen =
              writer_.product(carried[v], writer_.constant(places_.survival(v, j - 1)), unseen);
        }
        out_.unseen_fields[at(v, j)] = unseen;
        const Index probability = writer_.apply(Operation::kSeen, hazards_[at(v, j)]);
        seen[v] = writer_.product(unseen, probability, seen[v]);
        if (j + 1 == primaries_) continue;
        carried[v] = moved(v, j, kForward, writer_.product(unseen, missed(v, j)));
      }
      for (Index t = 0; t < size_of(histories_) && moves_; ++t) extend_chain(histories_[t], j);
      if (moves_) writer_.end_stage();
    }
    for (Index v = 0; v < variants_ && recruits(); ++v) {
      out_.conditions[v / model_.classes].push_back({v, {}, writer_.total(seen[v]), {}});
    }
  }

  void extend_chain(const ClassHistory& history, Index j) {
    Component& component = *history.component;
    if (j < component.primaries.begin || j >= component.primaries.end) return;
    Index& field = component.last_field;
    if (j == component.primaries.begin) field = out_.unseen_fields[at(component.variant, j)];
    const auto record = history.records.find(j);
    if (record == history.records.end()) {
      // The Component itself counts the extra hazards of its primaries.
      const Index extra = writer_.constant(ConstantPlaces::extra_hazard(j));
      const Index hazard = writer_.scale(extra, -1, hazards_[at(component.variant, j)]);
      field = writer_.product(field, writer_.apply(Operation::kMissed, hazard));
    } else {
      component.histories.push_back(out_.layout.merged[0][record->second]);
      field = writer_.product(field, writer_.history(component.histories.back()));
    }
    if (j + 1 < component.primaries.end) {
      field = moved(component.variant, j, kForward, field);
      return;
    }
    if (history.ends_unseen) field = writer_.product(field, chi_[at(component.variant, j)]);
    component.total = writer_.total(field);
  }

  std::vector<PartRow> exposure_of(const ClassHistory& history) {
    const Component& component = *history.component;
    std::vector<PartRow> parts;
    for (Index j = component.primaries.begin; j < component.primaries.end; ++j) {
      const auto record = history.records.find(j);
      const bool was_seen = record != history.records.end();
      const Index sum =
          was_seen ? stratum_.exposures[record->second] : stratum_.totals[at(component.variant, j)];
      append_for(0, parts_[sum], parts);
    }
    if (recruits()) {
      // B includes the cell's weight, and so does every history, so one is taken out.
      const Index unseen = out_.unseen_fields[at(component.variant, component.primaries.begin)];
      const Index minus_log = writer_.apply(Operation::kNegativeLog, unseen);
      parts.push_back({0, writer_.scale(minus_log, 1, writer_.apply(Operation::kLogWeight)), 1});
    }
    const Index chi = chi_[at(component.variant, component.primaries.end - 1)];
    if (history.ends_unseen && chi != kNone) {
      parts.push_back({0, writer_.apply(Operation::kNegativeLog, chi), 1});
    }
    return parts;
  }

  void join_records(double error) {
    const auto detections = by_owner(stratum_.detections, size_of(design_.records));
    const auto captures = by_owner(stratum_.captures, size_of(design_.records));
    Survey survey = model_.survey;
    Stratum& joined = survey.strata[0];
    joined.exposures.clear();
    joined.detections.clear();
    joined.captures.clear();
    for (Index t = 0; t < size_of(histories_); ++t) {
      joined.exposures.push_back(joined.sum_count++);
      append_for(joined.exposures.back(), exposure_of(histories_[t]), joined.sum_parts);
      for (const auto& [primary, record] : histories_[t].records) {
        append_for(t, detections[record], joined.detections);
        append_for(t, captures[record], joined.captures);
      }
    }
    joined.field_count = writer_.field_count();
    out_.layout = lay_out(survey, error);
    for (Index t = 0; t < size_of(histories_); ++t) {
      histories_[t].component->histories = {out_.layout.merged[0][t]};
    }
  }

  // Bounds the effect of skipping far pairs. An error in a field enters a component's logarithm at
  // most twice: in its exposure and in a capture.
  void bound_sensitivity() {
    Vector weights(variants_);
    for (Index i = 0; i < variants_ * primaries_; ++i) {
      for (const PartRow& part : parts_[stratum_.totals[i]]) weights[i / primaries_] += part.weight;
    }
    Layout& layout = out_.layout;
    const double most = largest_magnitude(weights);
    const double components = static_cast<double>(out_.animals.size()) * (recruits() ? 1 : 2);
    layout.other_sensitivity = components * 2 * most;
    layout.history_sensitivities.assign(layout.history_sensitivities.size(), 0);
    layout.total_sensitivities.assign(layout.arrays.totals.size(), 0);
    for (Index cohort = 0; cohort < size_of(out_.conditions) && recruits(); ++cohort) {
      for (const Component& c : out_.conditions[cohort]) layout.total_sensitivities[c.total] = most;
    }
  }

  const Model& model_;
  const OpenDesign& design_;
  const Stratum& stratum_;
  Index primaries_, variants_;
  ConstantPlaces places_;
  bool moves_;
  std::vector<std::vector<PartRow>> parts_;  // by sum
  ProgramWriter writer_;
  Index weight_;
  std::vector<Index> hazards_, chi_;  // as unseen_fields
  std::vector<ClassHistory> histories_;
  OpenLayout out_;
};

}  // namespace

OpenLayout lay_out_open(const Model& model, const MovePattern<Owned>& pattern) {
  return ForwardAlgorithm(model).build(pattern);
}

}  // namespace gannet::scr
