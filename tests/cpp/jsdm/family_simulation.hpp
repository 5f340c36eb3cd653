#pragma once
// The part of simulation.hpp for families with thresholds, truncation or visits.

#include "jsdm/simulation.hpp"

namespace gannet::test {

// From their priors, for the families that the world's responses have.
void draw_shapes_and_detection(World& world, std::mt19937_64& engine);

// `z` is the latent value, or the linear predictor of a family that has none.
double draw_shaped(const World& world, Index species, double z, std::mt19937_64& engine);

// Turns the presences `y` into whether any visit saw them, and gives the visits' own records.
Vector draw_visits(const World& world, Index species, Vector& y, std::mt19937_64& engine);

}  // namespace gannet::test
