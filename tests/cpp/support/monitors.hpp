#pragma once

#include "compute/monitor.hpp"

namespace gannet::test {

struct Interrupt {};

// Interrupts at its nth call of either kind.
class Impatient final : public Monitor {
 public:
  explicit Impatient(int calls) : calls_left_(calls) {}
  void poll() override {
    if (--calls_left_ == 0) throw Interrupt{};
  }
  void progress(Index /*done*/, Index /*total*/) override { poll(); }

 private:
  int calls_left_;
};

}  // namespace gannet::test
