// Traces, prints, compiles and runs a dense and a ragged computation.

#include <tracefuse/runtime/eigen.h>
#include <tracefuse/tracefuse.h>

#include <iostream>
#include <vector>

namespace tf = tracefuse;

namespace {

void dense() {
  const auto softmax = [](const tf::TypeTracer& x) {
    const auto e = exp(x - max(x, -1, {.keepdims = true}));
    return e / sum(e, -1, {.keepdims = true});
  };
  const tf::Graph graph = tf::trace(softmax, "n * m * float32");
  std::cout << "softmax gives " << graph.output_types()[0].str() << "\n\n" << graph.str() << '\n';

  const tf::Program program = tf::compile(graph);
  std::cout << program.dump("loops") << '\n';

  const Eigen::MatrixXf scores{{1, 2, 3}, {5, 5, 5}};
  const tf::Array result = program(scores);
  std::cout << tf::as_matrix<float>(result) << "\n\n";
}

void ragged() {
  const auto pair_sums = [](const tf::TypeTracer& muons) {
    const auto pair = unzip(combinations(muons, 2));
    return (pair[0]["pt"] + pair[1]["pt"])[pair[0]["charge"] != pair[1]["charge"]];
  };
  const tf::Graph graph = tf::trace(pair_sums, tf::Input("muons", "n * var * {pt: float32, charge: int32}"));
  std::cout << "pair_sums gives " << graph.output_types()[0].str() << "\n\n" << graph.str() << '\n';

  const tf::Program program = tf::compile(graph);
  std::cout << program.explain() << '\n';

  const std::vector<std::int64_t> offsets{0, 3, 3, 5};
  const std::vector<float> pt{10, 20, 30, 40, 50};
  const std::vector<std::int32_t> charge{1, -1, 1, -1, 1};
  const tf::Array result = program(tf::Array::lists(offsets, tf::Array::record({{"pt", pt}, {"charge", charge}})));

  const auto bounds = result.offsets().values<std::int64_t>();
  const auto sums = result.content().values<float>();
  for (std::size_t event = 0; event + 1 < bounds.size(); ++event) {
    std::cout << "event " << event << ':';
    for (auto pair = bounds[event]; pair < bounds[event + 1]; ++pair) std::cout << ' ' << sums[pair];
    std::cout << '\n';
  }
}

}  // namespace

int main() {
  try {
    dense();
    ragged();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
