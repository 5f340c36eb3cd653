#pragma once
// Lays out an open population. Two tables serve all the animals of a variant, with S for survival,
// b for entry, w for a cell's weight, q for the chance of being missed, and Q for movement:
//
//     B[0] = b[0] w   B[j + 1] = S[j] Q'(q[j] B[j]) + b[j + 1] w   alive at j, and not seen before
//     X[last] = 1     X[j] = 1 - S[j] + S[j] Q(q[j + 1] X[j + 1])  never seen after j
//
// With fixed centres an animal is then one history, with -log B and -log X in its exposure. With
// movement it is a chain of products and moves from its first primary to its last.

#include "scr/layout.hpp"
#include "scr/model.hpp"

namespace gannet::scr {

// Where each of the program's constants is. A primary's mark is a hazard that is added to all its
// cells, and is zero in a fit. Derivatives by it count the animals that were alive then.
class ConstantPlaces {
 public:
  ConstantPlaces(Index primaries, Index variants) : primaries_(primaries), variants_(variants) {}

  static Index mark(Index j) { return j; }
  Index entry(Index variant, Index j) const { return (1 + 3 * variant) * primaries_ + j; }
  Index survival(Index variant, Index j) const { return entry(variant, j) + primaries_; }
  Index death(Index variant, Index j) const { return survival(variant, j) + primaries_; }
  Index count() const { return entry(variants_, 0); }

 private:
  Index primaries_, variants_;
};

// One class's term in a probability. Its logarithm is that of the total, if any, plus the log sums
// of the histories, less the marks of the primaries, plus the log survivals between those.
struct Path {
  Index variant = 0;
  Range primaries;
  Index total = -1;
  std::vector<Index> histories;
  Index last_field = -1;  // with movement, where the animal was when last seen
};

using Mixture = std::vector<Path>;

struct OpenLayout {
  Layout layout;
  std::vector<Mixture> animals;  // the probability of each one's records
  // That of being seen, by cohort. Without recruitment, that of its first record, by animal.
  std::vector<Mixture> conditions;
  std::vector<Index> unseen_fields;  // B, by variant and, within it, by primary
};

// `pattern` is empty for fixed centres.
OpenLayout lay_out_open(const Model& model, const OpenDesign& design,
                        const MovePattern<Owned>& pattern);

}  // namespace gannet::scr
