// GNDE's signed neighbourhood graph (equation 2) and its Laplacian L = D - W.
#pragma once

#include <Eigen/SparseCore>
#include <atomic>
#include <new>

#include "saratr/linalg/pairwise.hpp"

namespace saratr {

struct Neighbourhood {
  double eps_between, eps_within, t_between, t_within;
  Index max_edges;  // what fits in memory
};

struct TooManyEdges : std::bad_alloc {
  const char* what() const noexcept override {
    return "the neighbourhood graph does not fit in memory: use smaller eps_between and eps_within";
  }
};

// L = scale * matrix. The largest weight is taken out, since exp(-t d) can be far below float32's range.
template <class T>
struct Laplacian {
  Eigen::SparseMatrix<T, Eigen::RowMajor, std::int64_t> matrix;
  double scale = 0;

  // matrix * y, for y (n, columns)
  Matrix<T> times(const View<T>& y) const {
    Matrix<T> out = allocate<T>(y.rows(), y.cols());
    constexpr Index chunk = 16;  // columns summed in registers
    using Chunk = Eigen::Matrix<T, 1, chunk>;
    const Index whole = y.cols() / chunk * chunk, rest = y.cols() - whole;
    parallel_rows(y.rows(), y.cols() * (1 + matrix.nonZeros() / y.rows()) / 2, [&](Index i) {
      using Entry = typename decltype(matrix)::InnerIterator;
      for (Index left = 0; left < whole; left += chunk) {
        Chunk sum = Chunk::Zero();
        for (Entry entry(matrix, i); entry; ++entry)
          sum += entry.value() * Chunk::Map(&y.coeffRef(entry.col(), left));
        Chunk::Map(&out(i, left)) = sum;
      }
      if (rest == 0) return;
      out.row(i).tail(rest).setZero();
      for (Entry entry(matrix, i); entry; ++entry)
        out.row(i).tail(rest) += entry.value() * y.row(entry.col()).tail(rest);
    });
    return out;
  }
};

// Gathers the edges from the blocks of a symmetric pass over the samples' products.
template <class T>
class GraphBuilder {
 public:
  GraphBuilder(const Indices& labels, const Neighbourhood& settings)
      : labels_(labels),
        settings_(settings),
        edges_(blocks_of<T>(labels.size(), labels.size(), true).size()) {}

  void operator()(Index index, const Block& block, const Span<T>& products, const Points<T>& points) {
    const T between = T(settings_.eps_between * settings_.eps_between);
    const T within = T(settings_.eps_within * settings_.eps_within);
    // Rounding must not decide whether two samples are neighbours, so those near a radius are measured again.
    const T norms = points.norms.segment(block.top, block.height).maxCoeff() +
                    points.norms.segment(block.left, block.width).maxCoeff();
    const T doubt =
        points.rounded ? RoundedRows<T>::max_error(std::min(std::max(between, within), 2 * norms), norms) : 0;
    const T max_squared = std::max(between, within) + doubt;
    constexpr Index run = 16;  // most runs hold no neighbour, and are skipped at once
    Array<T> squared = Array<T>::Constant(round_up(block.width, run), max_squared);
    for (Index i = 0; i < block.height; ++i) {
      const Index from = block.top + i, first = block.top == block.left ? i + 1 : 0;
      squared.head(block.width) = squared_distances<T>(products, i, block, points, points);
      for (Index start = first / run * run; start < block.width; start += run) {
        if (!(squared.template segment<run>(start).minCoeff() < max_squared)) continue;
        for (Index j = std::max(start, first); j < std::min(start + run, block.width); ++j) {
          const Index to = block.left + j;
          const T limit = labels_(from) == labels_(to) ? within : between;
          if (std::abs(squared(j) - limit) < doubt)
            squared(j) = (points.rows.row(from) - points.rows.row(to)).squaredNorm();
          if (squared(j) < limit) {
            edges_[index].push_back({std::int32_t(from), std::int32_t(to), std::sqrt(squared(j))});
          }
        }
      }
    }
    if ((count_ += edges_[index].size()) > settings_.max_edges) throw TooManyEdges();
  }

  Laplacian<T> laplacian() const {
    require(count_ > 0, "no two samples are neighbours: use larger eps_between or eps_within");
    const Index n = labels_.size();
    double min_exponent = std::numeric_limits<double>::infinity();
    Indices below = Indices::Zero(n), above = Indices::Zero(n);
    for_each_edge([&](const Edge& edge) {
      min_exponent = std::min(min_exponent, exponent(edge));
      ++above(edge.from);
      ++below(edge.to);
    });
    require(min_exponent < kMaxExponent,
            "every weight exp(-t * distance) underflows: scale the samples, or lower t_between and t_within");

    // Blocks come in row-major order, so each row's entries arrive with ascending columns.
    Laplacian<T> result{{n, n}, std::exp(-min_exponent)};
    result.matrix.resizeNonZeros(n + 2 * count_);
    std::int64_t *starts = result.matrix.outerIndexPtr(), *columns = result.matrix.innerIndexPtr();
    T* const values = result.matrix.valuePtr();
    for (Index i = 0; i < n; ++i) {
      starts[i + 1] = starts[i] + below(i) + 1 + above(i);
      above(i) = starts[i] + below(i) + 1;  // from here on, where the next entry goes
      below(i) = starts[i];
    }
    Vector<double> degrees = Vector<double>::Zero(n);
    for_each_edge([&](const Edge& edge) {
      const T weight = (same_class(edge) ? -1 : 1) * std::exp(T(min_exponent - exponent(edge)));
      columns[above(edge.from)] = edge.to;
      columns[below(edge.to)] = edge.from;
      values[above(edge.from)++] = values[below(edge.to)++] = -weight;
      degrees(edge.from) += weight;
      degrees(edge.to) += weight;
    });
    for (Index i = 0; i < n; ++i) {
      columns[below(i)] = i;
      values[below(i)] = T(degrees(i));
    }
    return result;
  }

 private:
  static constexpr double kMaxExponent = 500;  // beyond this, the eigenvalues would underflow a double

  struct Edge {
    std::int32_t from, to;  // from < to
    T distance;
  };

  bool same_class(const Edge& edge) const { return labels_(edge.from) == labels_(edge.to); }
  double exponent(const Edge& edge) const {
    return (same_class(edge) ? settings_.t_within : settings_.t_between) * edge.distance;
  }
  template <class Visit>
  void for_each_edge(Visit&& visit) const {
    for (const auto& block : edges_) {
      for (const Edge& edge : block) visit(edge);
    }
  }

  const Indices& labels_;
  Neighbourhood settings_;
  std::vector<std::vector<Edge>> edges_;
  std::atomic<Index> count_{0};
};

// The Laplacian of the samples' graph. No (n, n) matrix is ever held.
template <class T>
Laplacian<T> signed_laplacian(const View<T>& x,       // (n, d)
                              const Indices& labels,  // (n,)
                              const Neighbourhood& settings) {
  require(labels.size() == x.rows(), "there must be one label for each sample");
  const Points<T> points(x, centre_if_distant<T>(x));
  const std::vector<Block> blocks = blocks_of<T>(x.rows(), x.rows(), true);
  GraphBuilder<T> graph(labels, settings);
  parallel_for(
      blocks.size(), [] { return BlockProducts<T>(); },
      [&](Index index, BlockProducts<T>& scratch) {
        graph(index, blocks[index], scratch.compute(points, points, blocks[index], true), points);
      });
  return graph.laplacian();
}

}  // namespace saratr
