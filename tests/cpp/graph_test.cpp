#include <gtest/gtest.h>

#include <filesystem>

#include "surefoot/graph/file.h"
#include "surefoot/graph/recording.h"
#include "surefoot/surefoot.h"

namespace surefoot::graph {
namespace {

const auto kFixtures = std::filesystem::path(SUREFOOT_TEST_FOLDER) / "graphs";

TEST(Graph, ARecordingReplaysWithOtherValues) {
  const Tensor total = zeros({2});
  Recording recording;
  {
    const RecorderScope scope(&recording);
    const Tensor x = recording.argument(total);
    assign(total, total + x);
    recording.add_result(sum(total));
    EXPECT_THROW(sum(x).item(), ValueError);
  }
  const Graph graph(recording.finish());
  EXPECT_EQ(graph.run({tensor({1.0, 2.0})})[0].item().real(), 3);
  EXPECT_EQ(graph.run({tensor({3.0, 4.0})})[0].item().real(), 10);
  EXPECT_TRUE(equal(total, tensor({4.0, 6.0})));
}

TEST(Graph, ASavedOneRunsWithoutPython) {
  const Graph graph = load(kFixtures / "version1.graph");
  const Tensor image = remainder(view(arange(0.0, 48.0), {1, 3, 4, 4}), 5) / 16;
  const TensorList results = graph.run({image, tensor({3, 0, 0, 1})});
  EXPECT_TRUE(allclose(results[0], tensor({0.23470, 0.39757, 0.36773}), 0, 1e-4));
  EXPECT_THROW(graph.run({image, tensor({3, 0, 0, 4})}), IndexError);
  EXPECT_THROW(graph.run({image}), TypeError);
  EXPECT_THROW(load(kFixtures / "fixture.py"), ValueError);
  EXPECT_THROW(load(kFixtures / "missing"), ValueError);
  EXPECT_THROW(load(kFixtures), ValueError);
}

}  // namespace
}  // namespace surefoot::graph
