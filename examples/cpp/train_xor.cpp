// Trains a two-layer network to compute exclusive or, with the C++ library alone.

#include <cstdlib>
#include <exception>
#include <iostream>

#include "surefoot/surefoot.h"

namespace sf = surefoot;

namespace {

struct Layer {
  Layer(int64_t inputs, int64_t outputs)
      : weight(sf::randn({outputs, inputs}, nullptr, {.requires_grad = true})),
        bias(sf::zeros({outputs}, {.requires_grad = true})) {}

  sf::Tensor operator()(const sf::Tensor& input) const { return sf::linear(input, weight, bias); }

  void descend(double rate) const {
    const sf::NoGrad no_grad;
    for (const sf::Tensor& parameter : {weight, bias}) {
      sf::assign(parameter, parameter - (rate * parameter.grad()));
      parameter.set_grad({});
    }
  }

  sf::Tensor weight;
  sf::Tensor bias;
};

/// Returns the final loss.
double train() {
  sf::default_generator().manual_seed(0);
  const sf::Tensor inputs = sf::view(sf::tensor({0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0}), {4, 2});
  const sf::Tensor labels = sf::tensor({0, 1, 1, 0});
  const Layer hidden(2, 8);
  const Layer output(8, 2);

  sf::Tensor loss;
  for (int step = 0; step < 1000; ++step) {
    loss = sf::cross_entropy(output(sf::tanh(hidden(inputs))), labels);
    sf::backward({loss});
    hidden.descend(0.5);
    output.descend(0.5);
  }
  return loss.item().real();
}

}  // namespace

int main() {
  try {
    const double loss = train();
    std::cout << "final loss: " << loss << '\n';
    return loss < 0.01 ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
