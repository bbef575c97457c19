#include <weft/weft.h>

#include <iostream>

int main() {
  try {
    const weft::Tensor x = weft::arange(3.0, weft::requires_grad());
    (x * x).sum().backward();
    std::cout << x.grad() << '\n';
  } catch (...) {
    return 1;
  }
}
