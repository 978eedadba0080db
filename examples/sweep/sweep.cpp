// How does a 1 GiB all_reduce scale with the number of nodes?
#include <collsim/collsim.hpp>
#include <iostream>

int main(int argc, char** argv) {
  try {
    for (const int nodes : {1, 2, 4, 8}) {
      const collsim::Scenario scenario = collsim::load_scenario(argc > 1 ? argv[1] : "dgx-h100",
                                                                {{"/nodes", std::to_string(nodes), "nodes"}});
      const collsim::Simulator simulator(scenario);
      const collsim::Row row = simulator.run({collsim::Collective::AllReduce, collsim::kGiB});
      std::cout << nodes << " nodes: " << row.busbw.gbytes() << " GB/s, " << name_of(row.choice.algorithm)
                << '\n';
    }
  } catch (const collsim::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
