#include "scr/open/recursion.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "scr/open/program_writer.hpp"

namespace gannet::scr {
namespace {

constexpr Index kNone = ProgramWriter::kNone;

// The records behind a path, by primary.
struct Trail {
  Path* path;
  std::map<Index, Index> records;
  bool ends_unseen;  // it was free to be seen afterwards, and was not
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

class Recursion {
 public:
  Recursion(const Model& model, const OpenDesign& design)
      : model_(model),
        design_(design),
        stratum_(model.survey.strata[0]),
        primaries_(design.primaries()),
        variants_(size_of(stratum_.totals) / primaries_),
        places_(primaries_, variants_),
        moves_(design.movement.kind != MovementKind::kStatic),
        parts_(by_owner(stratum_.sum_parts, stratum_.sum_count)),
        writer_(stratum_.field_count, places_.count()),
        weight_(writer_.of_weight(Operation::kWeight)) {}

  OpenLayout build(const MovePattern<Owned>& pattern) {
    list_trails();
    write_hazards();
    write_endings();
    // Without recruitment each animal has two paths.
    const double error = model_.tolerance / 2 / static_cast<double>(2 * out_.animals.size() + 1);
    if (moves_) out_.layout = lay_out(model_.survey, error);
    write_forward();
    if (!moves_) join_records(error);
    Program program = writer_.finish();
    program.pattern = pattern;
    attach(out_.layout, std::move(program));
    bound_leverage();
    return std::move(out_);
  }

 private:
  Index at(Index variant, Index j) const { return variant * primaries_ + j; }
  bool recruits() const { return design_.recruitment != Recruitment::kNone; }

  void list_trails() {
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
        mixture.reserve(model_.classes);  // so that trails may point into it
        Path& path = mixture.emplace_back();
        path.variant = animals[i].cohort * model_.classes + c;
        path.primaries = {own.begin()->first, own.rbegin()->first + 1};
        trails_.push_back({&path, std::move(own), is_free});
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
      Index hazard = writer_.constant(ConstantPlaces::mark(i % primaries_));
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

  void end_interval() {
    if (moves_) writer_.end_stage();
  }

  void write_endings() {
    endings_.assign(variants_ * primaries_, kNone);
    for (Index j = primaries_ - 2; j >= 0; --j) {
      std::vector<Index> ahead;
      ahead.reserve(variants_);
      for (Index v = 0; v < variants_; ++v) {
        ahead.push_back(
            moved(v, j, kBackward, writer_.product(missed(v, j + 1), endings_[at(v, j + 1)])));
      }
      end_interval();
      for (Index v = 0; v < variants_; ++v) {
        endings_[at(v, j)] = writer_.product(ahead[v], writer_.constant(places_.survival(v, j)),
                                             writer_.constant(places_.death(v, j)));
      }
    }
  }

  // The animals' chains keep step with B, so that an interval's moves all go in one batch.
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
        const Index chance = writer_.apply(Operation::kSeen, hazards_[at(v, j)]);
        seen[v] = writer_.product(unseen, chance, seen[v]);
        if (j + 1 == primaries_) continue;
        carried[v] = moved(v, j, kForward, writer_.product(unseen, missed(v, j)));
      }
      for (Index t = 0; t < size_of(trails_) && moves_; ++t) extend_chain(trails_[t], j);
      end_interval();
    }
    for (Index v = 0; v < variants_ && recruits(); ++v) {
      out_.conditions[v / model_.classes].push_back({v, {}, writer_.total(seen[v]), {}});
    }
  }

  void extend_chain(const Trail& trail, Index j) {
    Path& path = *trail.path;
    if (j < path.primaries.begin || j >= path.primaries.end) return;
    Index& field = path.last_field;
    if (j == path.primaries.begin) field = out_.unseen_fields[at(path.variant, j)];
    const auto record = trail.records.find(j);
    if (record == trail.records.end()) {
      field = writer_.product(field, missed_unmarked(path.variant, j));
    } else {
      path.histories.push_back(out_.layout.merged[0][record->second]);
      field = writer_.product(field, writer_.history(path.histories.back()));
    }
    if (j + 1 < path.primaries.end) {
      field = moved(path.variant, j, kForward, field);
      return;
    }
    if (trail.ends_unseen) field = writer_.product(field, endings_[at(path.variant, j)]);
    path.total = writer_.total(field);
  }

  // A path takes the marks of its own primaries out whole.
  Index missed_unmarked(Index variant, Index j) {
    const Index mark = writer_.constant(ConstantPlaces::mark(j));
    return writer_.apply(Operation::kMissed, writer_.scale(mark, -1, hazards_[at(variant, j)]));
  }

  std::vector<PartRow> exposure_of(const Trail& trail) {
    const Path& path = *trail.path;
    std::vector<PartRow> parts;
    for (Index j = path.primaries.begin; j < path.primaries.end; ++j) {
      const auto record = trail.records.find(j);
      const bool was_seen = record != trail.records.end();
      const Index sum =
          was_seen ? stratum_.exposures[record->second] : stratum_.totals[at(path.variant, j)];
      append_for(0, parts_[sum], parts);
    }
    if (recruits()) {
      // B holds the cell's weight, which every history has already.
      const Index unseen = out_.unseen_fields[at(path.variant, path.primaries.begin)];
      const Index cost = writer_.apply(Operation::kCost, unseen);
      parts.push_back({0, writer_.scale(cost, 1, writer_.of_weight(Operation::kLogWeight)), 1});
    }
    const Index ending = endings_[at(path.variant, path.primaries.end - 1)];
    if (trail.ends_unseen && ending != kNone) {
      parts.push_back({0, writer_.apply(Operation::kCost, ending), 1});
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
    for (Index t = 0; t < size_of(trails_); ++t) {
      joined.exposures.push_back(joined.sum_count++);
      append_for(joined.exposures.back(), exposure_of(trails_[t]), joined.sum_parts);
      for (const auto& [primary, record] : trails_[t].records) {
        append_for(t, detections[record], joined.detections);
        append_for(t, captures[record], joined.captures);
      }
    }
    joined.field_count = writer_.field_count();
    out_.layout = lay_out(survey, error);
    for (Index t = 0; t < size_of(trails_); ++t) {
      trails_[t].path->histories = {out_.layout.merged[0][t]};
    }
  }

  // A path's logarithm moves by no more than all the hazards and its captures do.
  void bound_leverage() {
    Vector loads(variants_);
    for (Index i = 0; i < variants_ * primaries_; ++i) {
      for (const PartRow& part : parts_[stratum_.totals[i]]) loads[i / primaries_] += part.weight;
    }
    Layout& layout = out_.layout;
    const double load = largest_magnitude(loads);
    const double paths = static_cast<double>(out_.animals.size()) * (recruits() ? 1 : 2);
    layout.other_leverage = paths * 2 * load;
    layout.history_loads.assign(layout.history_loads.size(), 0);
    layout.total_loads.assign(layout.arrays.totals.size(), 0);
    for (Index cohort = 0; cohort < size_of(out_.conditions) && recruits(); ++cohort) {
      for (const Path& path : out_.conditions[cohort]) layout.total_loads[path.total] = load;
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
  std::vector<Index> hazards_, endings_;  // as unseen_fields
  std::vector<Trail> trails_;
  OpenLayout out_;
};

}  // namespace

OpenLayout lay_out_open(const Model& model, const OpenDesign& design,
                        const MovePattern<Owned>& pattern) {
  return Recursion(model, design).build(pattern);
}

}  // namespace gannet::scr
