#include <iostream>

void check_promises();

int main() {
  try {
    check_promises();
  } catch (const std::exception& error) {
    std::cerr << "a promise of release 0.1 is broken: " << error.what() << '\n';
    return 1;
  }
  std::cout << "the API of release 0.1 holds\n";
}
