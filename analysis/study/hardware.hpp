// Whether one design has all the hardware of another.
#pragma once

#include <string>
#include <vector>

#include "analysis/study/study.hpp"

namespace collsim::detail {

/// What a design has more or less of: NICs, the rates of their ports and of PCIe links, spine, and SHARP.
class DesignHardware {
 public:
  explicit DesignHardware(const Scenario& scenario);

  /// `other` must be of the same kind, as `link_included_designs` finds.
  [[nodiscard]] bool includes(const DesignHardware& other) const;
  /// Grows with every part, and means nothing else.
  [[nodiscard]] double amount() const;
  /// The names of the ports that stand where `other` has its own, if that leaves any out.
  [[nodiscard]] std::vector<std::string> ports_shared_with(const DesignHardware& other) const;

 private:
  struct Card {
    Bandwidth rate;
    Bandwidth slot;
    std::vector<std::string> ports;
  };

  void add_level(const std::vector<Item>& items);

  /// For each socket, NUMA domain and switch, the NICs right below it, fastest first.
  std::vector<std::vector<Card>> cards_;
  std::vector<double> amounts_;
};

/// Fills in each row's `includes`.
void link_included_designs(std::vector<StudyRow>& rows, int threads);

/// Of all its ports.
Bandwidth card_rate(const Item& nic);

}  // namespace collsim::detail
