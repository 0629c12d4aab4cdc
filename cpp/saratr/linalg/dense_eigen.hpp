// The algebraically largest eigenpairs of a small dense symmetric matrix.
// Reflections reduce it to a tridiagonal. Bisection and inverse iteration then find only the wanted pairs.
#pragma once

#include <Eigen/Eigenvalues>
#include <random>
#include <utility>
#include <vector>

#include "saratr/linalg/product.hpp"
#include "saratr/runtime/passes.hpp"

namespace saratr {

template <class T>
struct Eigenpairs {
  Vector<double> values;  // (k,), descending
  Matrix<T> vectors;      // (k, n), one a row
  Matrix<T> duals = {};   // (k, n): the metric times each vector, from a solver that has one
};

// Makes each vector's largest entry positive.
template <class T>
void fix_signs(Matrix<T>& vectors_inout) {
  for (Index i = 0; i < vectors_inout.rows(); ++i) {
    if (-vectors_inout.row(i).minCoeff() > vectors_inout.row(i).maxCoeff()) vectors_inout.row(i) *= -1;
  }
}

// Uniform in (-1/2, 1/2), and the same with every standard library.
template <class Row>
void fill_random(Row&& row_out, std::minstd_rand& random) {
  for (Index i = 0; i < row_out.size(); ++i) row_out(i) = double(random()) / std::minstd_rand::max() - 0.5;
}

namespace detail {

// LU factors, with row exchanges, of T - shift I, for a tridiagonal T of unit norm.
class ShiftedTridiagonal {
 public:
  ShiftedTridiagonal(const Vector<double>& diagonal, const Vector<double>& off, double shift)
      : rows_(diagonal.size()) {
    const Index n = diagonal.size();
    double pivot = diagonal(0) - shift, next = n > 1 ? off(0) : 0;
    for (Index i = 0; i + 1 < n; ++i) {
      const double below = diagonal(i + 1) - shift, beyond = i + 2 < n ? off(i + 1) : 0;
      const bool exchange = std::abs(off(i)) > std::abs(pivot);
      const double inverse = reciprocal(exchange ? off(i) : pivot),
                   factor = (exchange ? pivot : off(i)) * inverse;
      rows_[i] = {inverse, (exchange ? below : next) * inverse, (exchange ? beyond : 0) * inverse, factor,
                  double(exchange)};
      pivot = exchange ? next - factor * below : below - factor * next;
      next = exchange ? -factor * beyond : beyond;
    }
    rows_[n - 1] = {reciprocal(pivot), 0, 0, 0, 0};
  }

  // Each row waits on the last for one multiply-add, and exchanges are weights, not branches.
  void solve(double* x_inout) const {
    const Index n = rows_.size();
    double carried = x_inout[0];
    for (Index i = 0; i + 1 < n; ++i) {
      const double next = x_inout[i + 1], swap = rows_[i].exchange, stay = 1 - swap;
      x_inout[i] = stay * carried + swap * next;
      carried = (swap - stay * rows_[i].factor) * carried + (stay - swap * rows_[i].factor) * next;
    }
    x_inout[n - 1] = carried;
    double one_on = 0, two_on = 0;
    for (Index i = n - 1; i >= 0; --i) {
      x_inout[i] = (x_inout[i] * rows_[i].inverse_pivot - rows_[i].second * two_on) - rows_[i].first * one_on;
      two_on = std::exchange(one_on, x_inout[i]);
    }
  }

 private:
  struct Row {
    double inverse_pivot, first, second;  // of U, the last two over the pivot
    double factor, exchange;
  };
  static double reciprocal(double pivot) {
    return 1 / std::copysign(std::max(std::abs(pivot), kEpsilon<double>), pivot);
  }
  std::vector<Row> rows_;
};

// Tolerances of inverse iteration, for a tridiagonal whose largest entry is about 1.
template <class T>
constexpr double kClusterGap =
    sizeof(T) == 4 ? 1e-7 : 1e-5;               // closer eigenvalues' vectors are orthogonalised
constexpr double kTridiagonalResidual = 1e-12;  // the largest |Tv - λv| accepted
// A shift just off the eigenvalue magnifies all of a repeated eigenvalue's directions alike.
constexpr double kShiftOffset = 64 * kEpsilon<double>;
constexpr int kMinInverseIterations = 2, kMaxInverseIterations = 6;

// |Tv - λv| for the tridiagonal T.
inline double tridiagonal_residual(const Vector<double>& diagonal,  // (n,)
                                   const Vector<double>& off,       // (n - 1,)
                                   double value, const double* vector) {
  const Index n = diagonal.size();
  double squared = 0;
  for (Index i = 0; i < n; ++i) {
    const double entry = (diagonal(i) - value) * vector[i] + (i > 0 ? off(i - 1) * vector[i - 1] : 0) +
                         (i + 1 < n ? off(i) * vector[i + 1] : 0);
    squared += entry * entry;
  }
  return std::sqrt(squared);
}

// The top k eigenvalues of a tridiagonal with no entry above 1, by bisection on many at once. T - xI has as
// many negative pivots as T has eigenvalues below x.
inline Vector<double> tridiagonal_eigenvalues(const Vector<double>& diagonal,  // (n,)
                                              const Vector<double>& off,       // (n - 1,)
                                              Index k) {
  constexpr Index group = 4 * kLanes<double>;  // enough divisions to hide their latency
  const Index n = diagonal.size();
  Vector<double> values(k);
  const auto bisect = [&](Index first, Index count) {
    double middles[group] = {}, pivots[group], below[group];
    for (double step = 2; step > kEpsilon<double> / 4; step /= 2) {
      for (Index j = 0; j < group; ++j) pivots[j] = 1, below[j] = 0;
      for (Index i = 0; i < n; ++i) {
        // Never zero, so that a zero pivot gives an infinite one and not NaN.
        const double entry = diagonal(i), coupling = std::max(i > 0 ? off(i - 1) * off(i - 1) : 0, 1e-100);
#pragma omp simd
        for (Index j = 0; j < group; ++j) {
          pivots[j] = entry - middles[j] - coupling / pivots[j];
          below[j] += std::copysign(0.5, -pivots[j]) + 0.5;
        }
      }
      for (Index j = 0; j < group; ++j) middles[j] += below[j] >= n - first - j ? -step : step;
    }
    std::copy_n(middles, count, &values(first));
  };
  parallel_ranges(k, group, bisect);
  return values;
}

// Finds the eigenvectors of the eigenvalues from `first` to `end`, and returns whether all of them converged.
inline bool inverse_iteration(const Vector<double>& diagonal,  // (n,)
                              const Vector<double>& off,       // (n - 1,)
                              const Vector<double>& values,    // (k,), descending
                              double cluster_gap, Index first, Index end,
                              Matrix<double>& vectors_out) {  // (k, n)
  std::minstd_rand random;
  Vector<double> starts(diagonal.size() + end - first);  // each vector starts from another window of these
  fill_random(starts, random);
  for (Index i = first, cluster = first; i < end; ++i) {
    if (i > 0 && values(i - 1) - values(i) > cluster_gap) cluster = i;
    const ShiftedTridiagonal shifted(diagonal, off, values(i) + kShiftOffset);
    auto vector = vectors_out.row(i);
    vector = starts.segment(i - first, diagonal.size());
    for (int step = 1;; ++step) {
      shifted.solve(vector.data());
      for (int pass = 0; pass < 2; ++pass) {
        for (Index j = cluster; j < i; ++j) vector -= vector.dot(vectors_out.row(j)) * vectors_out.row(j);
      }
      const double norm = vector.norm();
      if (!std::isnormal(norm)) return false;
      vector *= 1 / norm;
      // The residual must be measured, not inferred from the vector's growth. If the shift falls on a copy of
      // the eigenvalue whose vector is already found, what grows and survives is that vector's rounding
      // error.
      if (step >= kMinInverseIterations &&
          tridiagonal_residual(diagonal, off, values(i), vector.data()) <= kTridiagonalResidual)
        break;
      if (step == kMaxInverseIterations) return false;
    }
  }
  return true;
}

// The top k eigenpairs of a tridiagonal whose largest entry is about 1, and no more.
inline Eigenpairs<double> tridiagonal_eigenpairs(const Vector<double>& diagonal,  // (n,)
                                                 const Vector<double>& off,       // (n - 1,)
                                                 Index k, double cluster_gap) {
  Eigenpairs<double> pairs{tridiagonal_eigenvalues(diagonal, off, k), Matrix<double>(k, diagonal.size())};
  const auto cluster_end = [&](Index i) {
    while (i > 0 && i < k && pairs.values(i - 1) - pairs.values(i) <= cluster_gap) ++i;
    return i;
  };
  constexpr Index vectors_per_task = 32;
  std::atomic<bool> converged = true;
  parallel_ranges(k, vectors_per_task, [&](Index top, Index height) {
    if (!inverse_iteration(diagonal, off, pairs.values, cluster_gap, cluster_end(top),
                           cluster_end(top + height), pairs.vectors))
      converged = false;
  });
  if (converged) return pairs;
  // Inverse iteration can stall in a large, tight cluster. The QR algorithm is slower, but cannot.
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(diagonal, off);
  if (solver.info() != Eigen::Success) throw NumericalError("the dense eigensolver did not converge");
  for (Index i = 0; i < k; ++i)
    std::copy_n(&solver.eigenvectors()(0, diagonal.size() - 1 - i), diagonal.size(), &pairs.vectors(i, 0));
  return pairs;
}

// A = Q T Q' with T tridiagonal, and Q a product of reflections I - vv'.
template <class T>
class Tridiagonal {
 public:
  // `symmetric` has no entry above 1, and its rows are padded with zeros to whole packets.
  explicit Tridiagonal(Matrix<T> symmetric)
      : diagonal(symmetric.rows()), off(symmetric.rows() - 1), a_(std::move(symmetric)) {
    [[maybe_unused]] const FlushSubnormals flush;
    const Index n = a_.rows();
    // Reflection j leaves A - vw' - wv'. That is subtracted in the pass that multiplies A by the next v.
    Array<T> w = Array<T>::Zero(a_.cols()), image = w;
    for (Index j = 0; j < n; ++j) {
      if (Job::current) Job::current->check();
      const T* const v = j > 0 ? &a_(j - 1, 0) : w.data();
      T* const next = &a_(j, 0);
      for (Index i = j; i < n; ++i) image(i) = next[i] - v[j] * w(i) - w(j) * v[i];
      diagonal(j) = image(j);
      if (j == n - 1) break;
      std::fill_n(next, j + 1, T(0));
      off(j) = make_reflection(&image(j + 1), n - j - 1, next + j + 1);
      image.setZero();
      update_and_multiply(j + 1, v, w.data(), next, image.data());
      const auto direction = Array<T>::Map(next, a_.cols());
      w = image - (image * direction).sum() / 2 * direction;
      std::fill_n(w.data(), j + 1, T(0));
    }
  }

  // Q times each row of `vectors` (k, n).
  Matrix<T> restored(const Matrix<double>& vectors) const {
    constexpr int group = 2 * kLanes<T>;  // vectors go together, one in each lane
    using Lanes = Eigen::Array<T, group, 1>;
    const Index n = a_.rows();
    Matrix<T> out(vectors.rows(), n);
    parallel_ranges(out.rows(), group, [&](Index top, Index height) {
      std::vector<Lanes> entries(n, Lanes::Zero());
      for (Index lane = 0; lane < height; ++lane) {
        for (Index i = 0; i < n; ++i) entries[i](lane) = T(vectors(top + lane, i));
      }
      for (Index j = n - 2; j >= 0; --j) {
        const T* const v = &a_(j, 0);
        Lanes sums[4] = {Lanes::Zero(), Lanes::Zero(), Lanes::Zero(), Lanes::Zero()};  // which hide latency
        Index i = j + 1;
        for (; i + 4 <= n; i += 4) {
          SARATR_UNROLL for (int k = 0; k < 4; ++k) sums[k] += v[i + k] * entries[i + k];
        }
        for (; i < n; ++i) sums[0] += v[i] * entries[i];
        const Lanes overlap = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        for (i = j + 1; i < n; ++i) entries[i] -= v[i] * overlap;
      }
      for (Index lane = 0; lane < height; ++lane) {
        for (Index i = 0; i < n; ++i) out(top + lane, i) = entries[i](lane);
      }
    });
    return out;
  }

  Vector<double> diagonal, off;

 private:
  // Writes the v that reflects x onto the first axis, and returns where x lands.
  static double make_reflection(const T* x, Index size, T* v_out) {
    double tail = 0;
#pragma omp simd reduction(+ : tail)
    for (Index i = 1; i < size; ++i) tail += double(x[i]) * x[i];
    if (tail <= std::numeric_limits<T>::min() / kEpsilon<T>) {
      std::fill_n(v_out, size, T(0));
      return x[0];
    }
    const double head = x[0], landing = -std::copysign(std::sqrt(head * head + tail), head);
    const double scale = 1 / std::sqrt(landing * (landing - head));
    for (Index i = 1; i < size; ++i) v_out[i] = T(x[i] * scale);
    v_out[0] = T((head - landing) * scale);
    return landing;
  }

  // From row and column `first` on, subtracts vw' + wv' from A, and adds A `next` to the image.
  void update_and_multiply(Index first, const T* v, const T* w, const T* next, T* image_inout) {
    using P = Packet<T>;
    constexpr int rows = 4;
    const Index n = a_.rows(), width = a_.cols();
    const auto pass = [&]<int Rows>(Index top) {
      P vs[Rows], ws[Rows], nexts[Rows];
      T* const block = &a_(top, 0);
      SARATR_UNROLL for (int i = 0; i < Rows; ++i) {
        vs[i] = simd::pset1<P>(-v[top + i]), ws[i] = simd::pset1<P>(-w[top + i]);
        nexts[i] = simd::pset1<P>(next[top + i]);
      }
      for (Index j = first / kLanes<T> * kLanes<T>; j < width; j += kLanes<T>) {
        const P vj = simd::ploadu<P>(v + j), wj = simd::ploadu<P>(w + j);
        P sum = simd::ploadu<P>(image_inout + j);
        SARATR_UNROLL for (int i = 0; i < Rows; ++i) {
          T* const at = block + i * width + j;
          const P entries = simd::pmadd(vs[i], wj, simd::pmadd(ws[i], vj, simd::ploadu<P>(at)));
          simd::pstoreu(at, entries);
          sum = simd::pmadd(nexts[i], entries, sum);
        }
        simd::pstoreu(image_inout + j, sum);
      }
    };
    Index top = first;
    for (; top + rows <= n; top += rows) pass.template operator()<rows>(top);
    for (; top < n; ++top) pass.template operator()<1>(top);
  }

  Matrix<T> a_;  // row j ends as reflection j's v
};

}  // namespace detail

// The top k eigenpairs of a symmetric matrix. Reads the upper triangle only.
template <class T>
Eigenpairs<T> dense_eigenpairs(const View<T>& matrix,  // (n, n)
                               Index k) {
  const Index n = matrix.rows();
  require(n == matrix.cols() && k >= 1 && k <= n, "k must be between 1 and the order of a square matrix");
  Matrix<T> symmetric = Matrix<T>::Zero(n, round_up(n, kLanes<T>));
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) symmetric(i, j) = symmetric(j, i) = matrix(i, j);
  }
  const T largest = largest_magnitude<T>(symmetric), scale = largest > 0 ? largest : 1;
  if (std::isnan(largest)) throw NumericalError("the matrix overflows");
  symmetric /= scale;
  detail::Tridiagonal<T> reduced(std::move(symmetric));

  double norm = 1;
  for (const Vector<double>* entries : {&reduced.diagonal, &reduced.off}) {
    for (double entry : *entries) norm = std::max(norm, std::abs(entry));
  }
  reduced.diagonal /= norm, reduced.off /= norm;
  Eigenpairs<double> small =
      detail::tridiagonal_eigenpairs(reduced.diagonal, reduced.off, k, detail::kClusterGap<T>);
  small.values *= norm * largest;
  Eigenpairs<T> pairs{std::move(small.values), reduced.restored(small.vectors)};
  fix_signs(pairs.vectors);
  return pairs;
}

}  // namespace saratr
