// The dense workloads on one thread, beside Eigen's expressions built for this processor. Eigen writes into results
// that already exist, and has no expression for `select`. An argument scales the sizes.

#include <tracefuse/runtime/eigen.h>
#include <tracefuse/tracefuse.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>

namespace tf = tracefuse;

namespace {

using X = const tf::TypeTracer&;
using Table = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
using Eigen::ArrayXd;
using Eigen::ArrayXf;

double median_seconds(const std::function<void()>& call) {
  std::vector<double> times;
  double total = 0;
  while (times.size() < 5 || (total < 0.6 && times.size() < 200)) {
    const auto start = std::chrono::steady_clock::now();
    call();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    total += times.back();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

class Contest {
 public:
  explicit Contest(double size) : size_(size) {}

  [[nodiscard]] Eigen::Index scaled(double length) const {
    return std::max<Eigen::Index>(3, std::lround(length * size_));
  }

  /// `by_eigen` fills `expected`.
  template <class Result, class Function, class... Arguments>
  void run(const char* name, const Result& expected, const std::function<void()>& by_eigen, Function function,
           const Arguments&... arguments) {
    const tf::Program program(tf::trace(function, tf::Input::like(arguments)...));
    const tf::Array result = program(arguments...);
    const double theirs = median_seconds(by_eigen);
    const double ours = median_seconds([&] { static_cast<void>(program(arguments...)); });
    const auto values = result.values<typename Result::Scalar>();
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto wanted = static_cast<double>(expected.data()[i]);
      // Eigen sums in float32.
      wrong += !(std::abs(static_cast<double>(values[i]) - wanted) <= 5e-3 * (std::abs(wanted) + 1e-2));
    }
    if (std::ssize(values) != expected.size() || wrong > values.size() / 100'000)
      throw std::runtime_error(std::string(name) + " differs from Eigen's");
    std::printf("%-22s%12.3f%12.3f%18.2f\n", name, theirs * 1e3, ours * 1e3, theirs / ours);
    logarithms_ += std::log(theirs / ours);
    ++count_;
  }

  [[nodiscard]] double geometric_mean() const { return std::exp(logarithms_ / count_); }

 private:
  double size_;
  double logarithms_ = 0;
  int count_ = 0;
};

ArrayXd uniform(Eigen::Index length, double low, double high) {
  return (ArrayXd::Random(length) + 1) * ((high - low) / 2) + low;
}

void elementwise(Contest& contest) {
  const Eigen::Index length = contest.scaled(16e6);
  const ArrayXf a = ArrayXf::Random(length);
  const ArrayXf b = ArrayXf::Random(length);
  const ArrayXf c = ArrayXf::Random(length);
  ArrayXf out(length);
  const auto polynomial = [](const auto& x, const auto& y, const auto& z) { return (2 * x) + (3 * y * z) - (x * x); };
  contest.run("polynomial", out, [&] { out = polynomial(a, b, c); }, polynomial, a, b, c);
  ArrayXf total(1);
  contest.run(
      "squared_error", total, [&] { total[0] = (a - b).square().sum(); }, [](X x, X y) { return sum(square(x - y)); },
      a, b);
}

template <class Values, class Select>
Values cdf(const Values& d, Select select) {
  const Values k = 1 / (1 + (0.2316419 * abs(d)));
  const Values tail =
      0.3989422804014327 * exp(-0.5 * d * d) * k *
      (0.31938153 + (k * (-0.356563782 + (k * (1.781477937 + (k * (-1.821255978 + (k * 1.330274429))))))));
  return select(d, tail);
}

template <class Values, class Select>
Values black_scholes(const Values& spot, const Values& strike, const Values& years, Select select) {
  const Values spread = 0.3 * sqrt(years);
  const Values d1 = (log(spot / strike) + (0.065 * years)) / spread;
  return (spot * cdf(d1, select)) - (strike * exp(-0.02 * years) * cdf<Values>(d1 - spread, select));
}

void options(Contest& contest) {
  // Its named steps would each be a whole array, so Eigen gets pieces that stay in cache.
  constexpr Eigen::Index piece = 256;
  using Piece = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, piece>;
  const Eigen::Index length = contest.scaled(4e6);
  const ArrayXd spot = uniform(length, 5, 30);
  const ArrayXd strike = uniform(length, 1, 100);
  const ArrayXd years = uniform(length, 0.25, 10);
  ArrayXd out(length);
  const auto by_eigen = [&] {
    for (Eigen::Index first = 0; first < length; first += piece) {
      const auto part = Eigen::seqN(first, std::min(piece, length - first));
      out(part) = black_scholes<Piece>(spot(part), strike(part), years(part), [](const Piece& d, const Piece& tail) {
        return Piece((d > 0).select(1 - tail, tail));
      });
    }
  };
  const auto traced = [](X s, X k, X t) {
    return black_scholes(s, k, t, [](X d, X tail) { return where(d > 0, 1 - tail, tail); });
  };
  contest.run("black_scholes", out, by_eigen, traced, spot, strike, years);
}

void distances(Contest& contest) {
  const Eigen::Index length = contest.scaled(4e6);
  const ArrayXd lat1 = uniform(length, -1.5, 1.5);
  const ArrayXd lon1 = uniform(length, -3, 3);
  const ArrayXd lat2 = uniform(length, -1.5, 1.5);
  const ArrayXd lon2 = uniform(length, -3, 3);
  ArrayXd out(length);
  const auto haversine = [](const auto& a, const auto& b, const auto& c, const auto& d) {
    return sqrt(square(sin((c - a) / 2)) + (cos(a) * cos(c) * square(sin((d - b) / 2))));
  };
  const auto traced = [&](X a, X b, X c, X d) { return 2 * 6371.0 * arcsin(haversine(a, b, c, d)); };
  const auto by_eigen = [&] { out = 2 * 6371.0 * asin(haversine(lat1, lon1, lat2, lon2)); };
  contest.run("haversine", out, by_eigen, traced, lat1, lon1, lat2, lon2);
}

void softmax(Contest& contest) {
  const Table x = Table::Random(contest.scaled(16384), 1000);
  Table out(x.rows(), x.cols());
  const auto by_eigen = [&] {
    for (Eigen::Index i = 0; i < x.rows(); ++i) {
      out.row(i) = (x.row(i) - x.row(i).maxCoeff()).exp();
      out.row(i) /= out.row(i).sum();
    }
  };
  const auto traced = [](X rows) {
    const auto e = exp(rows - max(rows, -1, {.keepdims = true}));
    return e / sum(e, -1, {.keepdims = true});
  };
  contest.run("softmax", out, by_eigen, traced, x);
}

void layer_norm(Contest& contest) {
  const Table x = Table::Random(contest.scaled(20000), 768);
  const Row gain = Row::Random(x.cols());
  const Row bias = Row::Random(x.cols());
  Table out(x.rows(), x.cols());
  const auto by_eigen = [&] {
    for (Eigen::Index i = 0; i < x.rows(); ++i) {
      const auto centred = x.row(i) - x.row(i).mean();
      out.row(i) = centred / std::sqrt(centred.square().mean() + 1e-5F) * gain + bias;
    }
  };
  const auto traced = [](X rows, X scale, X shift) {
    const auto centred = rows - mean(rows, -1, {.keepdims = true});
    return centred / sqrt(mean(centred * centred, -1, {.keepdims = true}) + 1e-5) * scale + shift;
  };
  contest.run("layer_norm", out, by_eigen, traced, x, gain, bias);
}

void standardize_columns(Contest& contest) {
  const Table x = Table::Random(contest.scaled(160'000), 100);
  Table out(x.rows(), x.cols());
  const auto by_eigen = [&] {
    Row mean = Row::Zero(x.cols());
    Row squares = Row::Zero(x.cols());
    for (const auto& row : x.rowwise()) mean += row;
    mean /= static_cast<float>(x.rows());
    for (const auto& row : x.rowwise()) squares += (row - mean).square();
    const Row deviation = (squares / static_cast<float>(x.rows())).sqrt();
    for (Eigen::Index i = 0; i < x.rows(); ++i) out.row(i) = (x.row(i) - mean) / deviation;
  };
  contest.run("standardize_columns", out, by_eigen, [](X rows) { return (rows - mean(rows, 0)) / stddev(rows, 0); }, x);
}

void laplacian(Contest& contest) {
  const Table u = Table::Random(contest.scaled(4000), 4001);
  Table out(u.rows() - 2, u.cols() - 2);
  const auto at = [&](int row, int column) { return u.block(row, column, out.rows(), out.cols()); };
  const auto traced = [](X v) {
    const tf::Slice before{{}, -2};
    const tf::Slice inner{1, -1};
    const tf::Slice after{2};
    return v[{after, inner}] + v[{before, inner}] + v[{inner, after}] + v[{inner, before}] - 4 * v[{inner, inner}];
  };
  contest.run("laplacian", out, [&] { out = at(2, 1) + at(0, 1) + at(1, 2) + at(1, 0) - 4 * at(1, 1); }, traced, u);
}

void add_transposed(Contest& contest) {
  const Table a = Table::Random(contest.scaled(3000), 4000);
  const Table b = Table::Random(a.cols(), a.rows());
  Table out(a.rows(), a.cols());
  contest.run(
      "add_transposed", out, [&] { out = a + 2 * b.transpose(); }, [](X x, X y) { return x + 2 * transpose(y); }, a, b);
}

void nearest_centre(Contest& contest) {
  const Table points = Table::Random(contest.scaled(200'000), 8);
  const Table centres = Table::Random(32, 8);
  Eigen::Array<std::int64_t, Eigen::Dynamic, 1> out(points.rows());
  const auto by_eigen = [&] {
    const Eigen::Array<float, Eigen::Dynamic, 8> by_column = centres;
    ArrayXf distance(centres.rows());
    for (Eigen::Index i = 0; i < points.rows(); ++i) {
      distance = (by_column.rowwise() - points.row(i).head<8>()).square().rowwise().sum();
      distance.minCoeff(&out[i]);
    }
  };
  const auto traced = [](X p, X c) { return argmin(sum(square(expand_dims(p, 1) - expand_dims(c, 0)), -1), 1); };
  contest.run("nearest_centre", out, by_eigen, traced, points, centres);
}

void two_layers(Contest& contest) {
  const Table x = Table::Random(contest.scaled(8192), 256);
  const Table w1 = Table::Random(256, 512) / 16;
  const Table w2 = Table::Random(512, 64) / 22;
  Table hidden(x.rows(), w1.cols());
  Table out(x.rows(), w2.cols());
  const auto by_eigen = [&] {
    hidden.matrix().noalias() = x.matrix() * w1.matrix();
    hidden = hidden.max(0);
    out.matrix().noalias() = hidden.matrix() * w2.matrix();
    out = out.tanh();
  };
  const auto traced = [](X in, X first, X second) { return tanh(matmul(maximum(matmul(in, first), 0), second)); };
  contest.run("two_layers", out, by_eigen, traced, x, w1, w2);
}

}  // namespace

int main(int count, char** arguments) {
  setenv("TRACEFUSE_NUM_THREADS", "1", 1);
  try {
    Contest contest(count > 1 ? std::stod(arguments[1]) : 1);
    std::printf("%-22s%12s%12s%18s\n", "ms, one thread", "Eigen", "tracefuse", "Eigen over ours");
    for (const auto workloads : {elementwise, options, distances, softmax, layer_norm, standardize_columns, laplacian,
                                 add_transposed, nearest_centre, two_layers})
      workloads(contest);
    std::printf("Eigen's time over tracefuse's: geometric mean %.2f\n", contest.geometric_mean());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
