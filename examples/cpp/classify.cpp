// Classifies an image with a graph that Python has saved. See export_classifier.py.
//
//   classify resnet18.graph image.ppm [labels.txt]

#include <cstdlib>
#include <exception>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "surefoot/graph/file.h"
#include "surefoot/surefoot.h"

namespace sf = surefoot;

namespace {

/// A binary PPM file as (1, 3, height, width), with values in [0, 1].
sf::Tensor read_image(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int64_t width = 0;
  int64_t height = 0;
  int brightest = 0;
  file >> magic >> width >> height >> brightest;
  file.get();
  if (!file || magic != "P6" || brightest != 255)
    throw std::runtime_error(path + " must be a binary PPM image of 8 bits, without comments");
  const sf::Shape shape{1, height, width, 3};
  const auto pixels = sf::engine::from_host(sf::DType::UInt8, shape.numel(), {}, [&](void* memory) {
    if (!file.read(static_cast<char*>(memory), shape.numel()))
      throw std::runtime_error(path + " is cut short");
  });
  return sf::permute(sf::Tensor(sf::View(pixels, sf::DType::UInt8, shape)), {0, 3, 1, 2}) / 255;
}

std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + " cannot be read");
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

void classify(const std::vector<std::string>& paths) {
  const sf::graph::Graph graph = sf::graph::load(paths[0]);
  const auto labels = paths.size() > 2 ? read_lines(paths[2]) : std::vector<std::string>();
  const sf::Tensor chances = sf::flatten(graph.run({read_image(paths[1])}).at(0));
  const auto [values, classes] = sf::topk(chances, std::min<int64_t>(5, chances.numel()));
  for (int64_t rank = 0; rank < values.numel(); ++rank) {
    const int64_t found = sf::select(classes, 0, rank).item().integer();
    std::cout << std::fixed << std::setprecision(3) << sf::select(values, 0, rank).item().real()
              << "  " << (found < std::ssize(labels) ? labels[found] : std::to_string(found))
              << '\n';
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3 || count > 4) {
    std::cerr << "usage: classify GRAPH IMAGE.ppm [LABELS.txt]\n";
    return EXIT_FAILURE;
  }
  try {
    classify({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
