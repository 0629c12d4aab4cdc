// Cholesky factorisation A = U'U and its triangular solves, blocked so that the work is matrix products.
#pragma once

#include <Eigen/Cholesky>
#include <cmath>

#include "saratr/linalg/product.hpp"

namespace saratr {
namespace detail {

constexpr Index kStrip = 8;             // rows finished at a time, by vector operations
constexpr Index kCholeskyPanel = 256;   // rows eliminated by each large product
constexpr Index kMinBlockedOrder = 32;  // below this, Eigen's plain loop is quicker
constexpr Index kMaxCachedOrder = 768;  // up to this order the whole factor stays in the L2 cache

// Solves U'X = B in place for a strip, given the strip's diagonal block of U.
template <class T>
void finish_strip(const View<T>& u, Span<T> b_inout) {
  for (Index i = 0; i < u.rows(); ++i) {
    for (Index k = 0; k < i; ++k) b_inout.row(i) -= u(k, i) * b_inout.row(k);
    b_inout.row(i) *= 1 / u(i, i);
  }
}

// Left-looking: each strip first takes the updates of all the rows above it.
template <class T>
void factor_cached(Span<T> a_inout) {
  const Index n = a_inout.rows();
  for (Index top = 0; top < n; top += kStrip) {
    const Index height = std::min(kStrip, n - top), width = n - top;
    auto strip = a_inout.block(top, top, height, width);
    multiply<T>(a_inout.block(0, top, top, height), a_inout.block(0, top, top, width), strip, Form::AtB,
                Update::subtract);
    for (Index i = 0; i < height; ++i) {
      for (Index k = 0; k < i; ++k) strip.row(i) -= strip(k, i) * strip.row(k);
      if (!(strip(i, i) > 0)) throw NumericalError("the matrix is not positive definite");
      strip.row(i) *= 1 / std::sqrt(strip(i, i));
      strip.row(i).head(i).setZero();
    }
  }
}

// Solves U'X = B in place on one thread's share of the columns.
template <class T>
void forward_substitute(const View<T>& u, Span<T> b_inout) {
  const Index n = u.rows(), step = n > kMaxCachedOrder ? kCholeskyPanel : kStrip;
  for (Index top = 0; top < n; top += step) {
    const Index height = std::min(step, n - top);
    auto rows = b_inout.middleRows(top, height);
    multiply<T>(u.block(0, top, top, height), b_inout.topRows(top), rows, Form::AtB, Update::subtract);
    if (step == kStrip) {
      finish_strip<T>(u.block(top, top, height, height), rows);
    } else {
      forward_substitute<T>(u.block(top, top, height, height), rows);
    }
  }
}

}  // namespace detail

// Solves U'X = B in place.
template <class T>
void solve_transposed(const View<T>& u,   // (n, n), upper triangular
                      Span<T> b_inout) {  // (n, m)
  parallel_ranges(b_inout.cols(), 4 * kPanelWidth<T>, [&](Index left, Index width) {
    Matrix<T> columns = b_inout.middleCols(left, width);  // contiguous, so that it stays in cache
    detail::forward_substitute<T>(u, columns);
    b_inout.middleCols(left, width) = columns;
  });
}

// Solves U X = B in place.
template <class T>
void solve_upper(const View<T>& u,   // (n, n), upper triangular
                 Span<T> b_inout) {  // (n, m)
  constexpr Index step = 64;
  for (Index end = u.rows(); end > 0; end -= step) {
    const Index top = std::max<Index>(0, end - step), below = u.rows() - end;
    multiply<T>(u.block(top, end, end - top, below), b_inout.bottomRows(below),
                b_inout.middleRows(top, end - top), Form::AB, Update::subtract);
    for (Index i = end - 1; i >= top; --i) {
      for (Index k = i + 1; k < end; ++k) b_inout.row(i) -= u(i, k) * b_inout.row(k);
      b_inout.row(i) *= 1 / u(i, i);
    }
  }
}

// Overwrites A's upper triangle with U. The lower triangle is scratch, and its values do not matter.
template <class T>
void cholesky(Span<T> a_inout) {  // (n, n)
  if (const Index n = a_inout.rows(); n < detail::kMinBlockedOrder) {
    Eigen::Map<Eigen::MatrixX<T>, 0, Eigen::OuterStride<>> by_columns(a_inout.data(), n, n,
                                                                      a_inout.outerStride());
    if (Eigen::internal::llt_inplace<T, Eigen::Lower>::unblocked(by_columns) >= 0 ||
        !(a_inout.diagonal().array() > 0).all())
      throw NumericalError("the matrix is not positive definite");
    return;
  }
  constexpr Index step = detail::kCholeskyPanel;
  Index top = 0;
  for (; a_inout.rows() - top > detail::kMaxCachedOrder; top += step) {
    const Index rest = a_inout.rows() - top - step;
    auto corner = a_inout.block(top, top, step, step), panel = a_inout.block(top, top + step, step, rest);
    detail::factor_cached<T>(corner);
    solve_transposed<T>(corner, panel);
    multiply<T>(panel, panel, a_inout.bottomRightCorner(rest, rest), Form::AtB, Update::subtract, true);
  }
  detail::factor_cached<T>(a_inout.bottomRightCorner(a_inout.rows() - top, a_inout.rows() - top));
}

// Writes the inverse of U', with zeros above the diagonal.
template <class T>
void invert_transposed(const View<T>& u,     // (n, n), upper triangular
                       Span<T> lower_out) {  // (n, n)
  const Index n = u.rows(), step = n > detail::kMaxCachedOrder ? 4 * kPanelWidth<T> : kPanelWidth<T>;
  parallel_ranges(n, step, [&](Index left, Index width) {
    Matrix<T> columns = Matrix<T>::Zero(n - left, round_up(width, kLanes<T>));
    columns.diagonal().head(width).setOnes();
    detail::forward_substitute<T>(u.bottomRightCorner(n - left, n - left), columns);
    lower_out.block(0, left, left, width).setZero();
    lower_out.block(left, left, n - left, width) = columns.leftCols(width);
  });
}

// Writes the upper triangle of the inverse of U'U, given `lower`, the inverse of U'.
template <class T>
void inverse_from_factor(const View<T>& lower,   // (n, n)
                         Span<T> inverse_out) {  // (n, n)
  const Index n = lower.rows(), step = n > detail::kMaxCachedOrder ? 4 * kPanelWidth<T> : kPanelWidth<T>;
  parallel_ranges(n, step, [&](Index left, Index width) {
    multiply<T>(lower.block(left, 0, n - left, left + width), lower.block(left, left, n - left, width),
                inverse_out.block(0, left, left + width, width), Form::AtB);
  });
}

// Solves A X = B for a positive definite A, which is overwritten.
template <class T>
Matrix<T> solve_positive(Span<T> a_inout,     // (n, n)
                         const View<T>& b) {  // (n, m)
  require(a_inout.rows() == a_inout.cols() && a_inout.rows() == b.rows(),
          "the matrices' shapes do not match");
  cholesky<T>(a_inout);
  Matrix<T> x = b;
  solve_transposed<T>(a_inout, x);
  solve_upper<T>(a_inout, x);
  return x;
}

}  // namespace saratr
