// GNDE and kernel GNDE: the directions that maximise sum w_ij |z_i - z_j|² = tr(V' X' L X V).
#pragma once

#include <optional>

#include "saratr/learn/affinity.hpp"
#include "saratr/linalg/cholesky.hpp"
#include "saratr/linalg/krylov.hpp"
#include "saratr/linalg/symmetric_blocks.hpp"

namespace saratr {
namespace detail {

// The rounding error of a kernel matrix of order n, as a share of its diagonal.
template <class T>
T kernel_noise(Index n) {
  return 16 * kEpsilon<T> * std::sqrt(T(n));
}

// The top eigenpairs of X'LX, with vectors (k, d).
template <class T>
Eigenpairs<T> linear_directions(const View<T>& x,  // (n, d)
                                const Laplacian<T>& laplacian, Index k) {
  if (suits_dense_solver(x.cols(), k)) {
    Matrix<T> objective(x.cols(), x.cols());
    multiply<T>(x, laplacian.times(x), objective, Form::AtB, Update::assign, true);
    return dense_eigenpairs<T>(objective, k);
  }
  const auto apply = [&](const View<T>& v) {
    return product<T>(laplacian.times(product<T>(x, v, Form::ABt)), x, Form::AtB);
  };
  return krylov_eigenpairs<T>({x.cols(), apply}, k);
}

// K L K a = λ a with A'A = I.
template <class T>
Eigenpairs<T> coefficient_directions(const SymmetricBlocks<T>& kernel, const Laplacian<T>& laplacian,
                                     Index k) {
  const Index n = kernel.size();
  if (suits_dense_solver(n, k))
    return linear_directions<T>(kernel.times(Matrix<T>::Identity(n, n)), laplacian, k);
  const auto apply = [&](const View<T>& v) {
    return transposed<T>(kernel.times(laplacian.times(kernel.times(transposed<T>(v)))));
  };
  return krylov_eigenpairs<T>({n, apply}, k);
}

// K L K a = λ K a with A'KA = I, as GNDE on the columns of G, where K = G'G by pivoted Cholesky
// factorisation. The work grows with the square of K's rank, and a nearly singular K does no harm.
template <class T>
Eigenpairs<T> factored_directions(const SymmetricBlocks<T>& kernel, const Laplacian<T>& laplacian, Index k) {
  const Index n = kernel.size();
  const Array<T> diagonal = kernel.diagonal().max(std::numeric_limits<T>::min());
  Array<T> residual_diagonal = kernel.diagonal();
  constexpr Index initial_rank = 64;
  Matrix<T> g(std::min(n, initial_rank), n);
  std::vector<Index> pivots;
  for (Index rank = 0, pivot = 0; rank < n; ++rank) {
    if (!((residual_diagonal / diagonal).maxCoeff(&pivot) > kernel_noise<T>(n))) break;
    if (Job::current) Job::current->check();
    if (rank == g.rows()) g.conservativeResize(std::min(n, 2 * rank), Eigen::NoChange);
    for (Index j = 0; j < n; ++j) g(rank, j) = kernel(pivot, j);
    for (Index i = 0; i < rank; ++i) g.row(rank) -= g(i, pivot) * g.row(i);
    g.row(rank) /= std::sqrt(residual_diagonal(pivot));
    residual_diagonal -= row_of(g, rank).square();
    residual_diagonal(pivot) = 0;
    pivots.push_back(pivot);
  }
  const Index rank = pivots.size();
  require(rank > 0, "the kernel matrix is zero");
  const Eigenpairs<T> pairs =
      linear_directions<T>(transposed<T>(g.topRows(rank)), laplacian, std::min(k, rank));

  // A direction v is G a, and the pivots' columns of G are triangular.
  Matrix<T> solution = transposed<T>(pairs.vectors), coefficients = Matrix<T>::Zero(solution.cols(), n);
  Matrix<T> triangle(rank, rank);
  for (Index i = 0; i < rank; ++i) {
    for (Index j = 0; j < rank; ++j) triangle(i, j) = g(i, pivots[j]);
  }
  solve_upper<T>(triangle, solution);
  for (Index i = 0; i < coefficients.rows(); ++i) {
    for (Index j = 0; j < rank; ++j) coefficients(i, pivots[j]) = solution(j, i);
  }
  return {pairs.values, std::move(coefficients)};
}

// The same without a factorisation, where that is faster: LK is self-adjoint in the product a'Kb.
template <class T>
Eigenpairs<T> feature_directions(const SymmetricBlocks<T>& kernel, const Laplacian<T>& laplacian, Index k) {
  const Index n = kernel.size();
  if (n <= krylov_capacity(k)) return factored_directions<T>(kernel, laplacian, k);
  const auto apply = [&](const View<T>& kv) { return transposed<T>(laplacian.times(transposed<T>(kv))); };
  const auto metric = [&](const View<T>& v) { return transposed<T>(kernel.times(transposed<T>(v))); };
  try {
    return krylov_eigenpairs<T>({n, apply, metric, kernel_noise<T>(n) * kernel.diagonal().maxCoeff()}, k);
  } catch (const NumericalError&) {
    if (sizeof(T) == 4) throw;  // the caller retries in double precision, which is cheaper
    return factored_directions<T>(kernel, laplacian, k);
  }
}

// Projections within this share of the largest are tied with it, so that rounding does not decide a sign.
constexpr double kSignTie = 1e-3;

// Gives each direction the sign that makes the training samples' largest projection on it positive.
// The coefficients cannot decide that: where K is singular, they depend on the solver and the samples' order.
template <class T>
void fix_projection_signs(const View<T>& x,  // (n, d)
                          const SymmetricBlocks<T>& kernel, Eigenpairs<T>& pairs_inout) {
  const Matrix<T> projections = pairs_inout.duals.size()
                                    ? std::move(pairs_inout.duals)
                                    : transposed<T>(kernel.times(transposed<T>(pairs_inout.vectors)));
  const auto precedes = [&](Index a, Index b) {
    return std::lexicographical_compare(x.row(a).begin(), x.row(a).end(), x.row(b).begin(), x.row(b).end());
  };
  for (Index i = 0; i < projections.rows(); ++i) {
    Index chosen = 0;
    const T tied = T(1 - kSignTie) * row_of(projections, i).abs().maxCoeff(&chosen);
    for (Index j = 0; j < x.rows(); ++j) {
      if (std::abs(projections(i, j)) >= tied && precedes(j, chosen)) chosen = j;
    }
    if (projections(i, chosen) < 0) pairs_inout.vectors.row(i) *= -1;
  }
}

// The samples' Laplacian. Also fills their kernel matrix.
template <class T>
Laplacian<T> graph_and_kernel(const View<T>& x,       // (n, d)
                              const Indices& labels,  // (n,)
                              const Neighbourhood& neighbourhood, const Kernel& kernel,
                              SymmetricBlocks<T>& matrix_out, Precision precision = Precision::full) {
  require(labels.size() == x.rows(), "there must be one label for each sample");
  // The graph shares the kernel's pass, unless that pass cannot give accurate distances.
  const bool shared = kernel.of_distance() || centre_if_distant<T>(x).size() == 0;
  GraphBuilder<T> graph(labels, neighbourhood);
  const auto gather_edges = [&](auto&&... block) {
    if (shared) graph(block...);
  };
  for_each_kernel_block<T>(
      x, kernel, gather_edges,
      [&](Index index, const Block&, const View<T>& values) { matrix_out.store(index, values); }, precision);
  return shared ? graph.laplacian() : signed_laplacian<T>(x, labels, neighbourhood);
}

// The same as linear_directions, as combinations of samples that are far fewer than their features. Nothing
// if XX' is too coarse for that, or if directions outside the samples' span, whose value is 0, would rank.
template <class T>
std::optional<Eigenpairs<T>> directions_from_gram(const View<T>& x,  // (n, d)
                                                  const SymmetricBlocks<T>& gram,
                                                  const Laplacian<T>& laplacian, Index k) {
  if (!(gram.diagonal().maxCoeff() > 0)) return {};
  Eigenpairs<T> pairs;
  try {
    pairs = feature_directions<T>(gram, laplacian, k);
  } catch (const NumericalError&) {
    return {};
  }
  const double max_residual = 2 * kTargetResidual<T> * pairs.values(0);
  if (pairs.values.size() < k || !(pairs.values(k - 1) > std::abs(max_residual))) return {};
  pairs.vectors = product<T>(pairs.vectors, x);
  const Matrix<T> overlaps = product<T>(pairs.vectors, pairs.vectors, Form::ABt);
  Matrix<T> residuals = product<T>(laplacian.times(product<T>(x, pairs.vectors, Form::ABt)), x, Form::AtB);
  for (Index i = 0; i < k; ++i) {
    residuals.row(i) -= T(pairs.values(i)) * pairs.vectors.row(i);
    if (!(residuals.row(i).norm() <= max_residual)) return {};
    for (Index j = 0; j < k; ++j) {
      if (!(std::abs(overlaps(i, j) - (i == j)) <= 256 * kEpsilon<T>)) return {};
    }
  }
  fix_signs(pairs.vectors);
  return pairs;
}

}  // namespace detail

// The top k directions V' (k, d) and their eigenvalues.
template <class T>
Eigenpairs<T> gnde(const View<T>& x,       // (n, d)
                   const Indices& labels,  // (n,)
                   const Neighbourhood& neighbourhood, Index k) {
  // L maps constants to zero, so centring the samples changes nothing but the rounding.
  const Centred<T> samples(x, centre_if_distant<T>(x));
  constexpr Index min_features_per_sample = 4;
  Laplacian<T> laplacian;
  std::optional<Eigenpairs<T>> pairs;
  if (k >= 1 && k < x.rows() && x.cols() >= min_features_per_sample * x.rows() &&
      !suits_dense_solver(x.cols(), k)) {
    SymmetricBlocks<T> gram(x.rows());
    laplacian = detail::graph_and_kernel<T>(samples.rows, labels, neighbourhood, Kernel(), gram);
    pairs = detail::directions_from_gram<T>(samples.rows, gram, laplacian, k);
  } else {
    laplacian = signed_laplacian<T>(samples.rows, labels, neighbourhood);
  }
  if (!pairs) pairs = detail::linear_directions<T>(samples.rows, laplacian, k);
  pairs->values *= laplacian.scale;
  return std::move(*pairs);
}

// The coefficients A' (k, n), under A'KA = I if `in_feature_space`, and otherwise under the printed A'A = I.
template <class T>
Eigenpairs<T> kernel_gnde(const View<T>& x,       // (n, d)
                          const Indices& labels,  // (n,)
                          const Neighbourhood& neighbourhood, const Kernel& kernel, bool in_feature_space,
                          Index k) {
  require(x.rows() > 0, "there must be at least one sample");
  SymmetricBlocks<T> matrix(x.rows());
  // Over this many features, rounding moves the eigenvalues by less than the float32 solver's tolerance.
  constexpr Index min_rounded_features = 1024;
  const bool rounds =
      sizeof(T) == 4 && x.cols() >= min_rounded_features && suits_rounding(x.rows(), x.cols());
  const Laplacian<T> laplacian = detail::graph_and_kernel<T>(x, labels, neighbourhood, kernel, matrix,
                                                             rounds ? Precision::rounded : Precision::full);
  Eigenpairs<T> pairs = in_feature_space ? detail::feature_directions<T>(matrix, laplacian, k)
                                         : detail::coefficient_directions<T>(matrix, laplacian, k);
  detail::fix_projection_signs<T>(x, matrix, pairs);
  pairs.values *= laplacian.scale;
  return pairs;
}

}  // namespace saratr
