// Gaussian-process regression, exact or on inducing rows, with leave-group-out predictions from the same
// factorisation.
#pragma once

#include "saratr/linalg/cholesky.hpp"
#include "saratr/linalg/pairwise.hpp"

namespace saratr::robust {

// Runs task(first, size) for each group. Group g is rows [starts(g), starts(g + 1)), and the last ends at n.
template <class Task>
void for_each_group(const Indices& starts, Index n, Task&& task) {
  parallel_for(starts.size(),
               [&](Index g) { task(starts(g), (g + 1 < starts.size() ? starts(g + 1) : n) - starts(g)); });
}

inline void require_groups(const Indices& starts, Index n) {
  for (Index g = 0; g < starts.size(); ++g) {
    require(0 <= starts(g) && starts(g) < (g + 1 < starts.size() ? starts(g + 1) : n),
            "the groups must be in order");
  }
}

// Returns the weights (K + diag(noise))⁻¹ Y, and predictions for the last rows, each made without its own
// group.
//
// Leaving out g predicts Y_g - ((K⁻¹)_gg)⁻¹ weights_g (Rasmussen and Williams, equation 5.12, for blocks).
// With K = U'U, the trailing block of K⁻¹ needs only the trailing block of U.
template <class T>
std::pair<Matrix<T>, Matrix<T>> regress(Span<T> factor_inout,     // (n, n): K on the way in
                                        const View<T>& y,         // (n, outputs)
                                        const Vector<T>& noise,   // (n,)
                                        const Indices& starts) {  // (groups,)
  const Index n = factor_inout.rows(), groups = starts.size();
  require(y.rows() == n && noise.size() == n && factor_inout.cols() == n, "each sample needs its targets");
  require_groups(starts, n);
  factor_inout.diagonal() += noise;
  Matrix<T> weights = solve_positive<T>(factor_inout, y);

  const Index tail = groups ? n - starts(0) : 0;
  Matrix<T> inverse_factor = allocate<T>(tail, tail), held_out = y.bottomRows(tail);
  invert_transposed<T>(factor_inout.bottomRightCorner(tail, tail), inverse_factor);
  for_each_group(starts, n, [&](Index start, Index size) {
    const Index first = start - starts(0);
    const auto columns = inverse_factor.block(first, first, tail - first, size);
    Matrix<T> precision = product<T>(columns, columns, Form::AtB);
    held_out.middleRows(first, size) -= solve_positive<T>(precision, weights.middleRows(start, size));
  });
  return {std::move(weights), std::move(held_out)};
}

// Adds F F' to the upper triangle of a matrix. F may first be rounded in place, which is far less than the
// ridge hides, so that whatever else is computed from it agrees.
template <class T>
void add_gram(Span<T> gram_inout,        // (m, m)
              Span<T> features_inout) {  // (m, n)
  const Index m = features_inout.rows();
  if (!suits_rounding(m, features_inout.cols()))
    return multiply<T>(features_inout, features_inout, gram_inout, Form::ABt, Update::add, true);
  require(gram_inout.rows() == m && gram_inout.cols() == m, "the matrices' shapes do not match");
  const RoundedRows<T> rounded(features_inout);
  rounded.restore(features_inout);
  const std::vector<Block> blocks = blocks_of<T>(m, m, true);
  parallel_for(blocks.size(), [&](Index index) {
    const Block& block = blocks[index];
    rounded.add_products(rounded, block, gram_inout.block(block.top, block.left, block.height, block.width),
                         block.top == block.left);
  });
}

// Ridge regression on m features, from its normal equations A w = b. Returns w, and predictions for some of
// the samples, each made without its own group.
//
// With H = F_g' A⁻¹ F_g, leaving out g predicts Y_g - (I - H)⁻¹ (Y_g - F_g' w).
template <class T>
std::pair<Matrix<T>, Matrix<T>> regress_on_features(Span<T> factor_inout,     // (m, m): A on the way in
                                                    const View<T>& moments,   // (m, outputs): b
                                                    Span<T> features_inout,   // (m, n), then scratch
                                                    const View<T>& y,         // (n, outputs)
                                                    const Indices& starts) {  // (groups,)
  require(features_inout.rows() == moments.rows() && features_inout.cols() == y.rows() &&
              y.cols() == moments.cols(),
          "each sample needs its features and targets");
  require_groups(starts, y.rows());
  Matrix<T> weights = solve_positive<T>(factor_inout, moments), held_out = y;
  const Matrix<T> residuals = y - product<T>(features_inout, weights, Form::AtB);
  solve_transposed<T>(factor_inout, features_inout);
  for_each_group(starts, y.rows(), [&](Index start, Index size) {
    const Matrix<T> columns = features_inout.middleCols(start, size);
    Matrix<T> complement = -product<T>(columns, columns, Form::AtB);
    complement.diagonal().array() += 1 + std::sqrt(kEpsilon<T>);  // the excess keeps it definite
    held_out.middleRows(start, size) -= solve_positive<T>(complement, residuals.middleRows(start, size));
  });
  return {std::move(weights), std::move(held_out)};
}

// K(x, rows) weights, and each point's highest kernel value. K is formed a cache-sized block at a time.
// Columns of `rows` that x lacks are ignored, which spares the caller a copy.
template <class T>
std::pair<Matrix<T>, Array<T>> kernel_expansion(const View<T>& x,        // (m, d)
                                                const View<T>& rows,     // (n, d or more)
                                                const View<T>& weights,  // (n, outputs)
                                                const Kernel& kernel) {
  require(rows.rows() == weights.rows(), "each row needs its weights");
  require(x.cols() <= rows.cols(), "the points have more coordinates than the rows");
  constexpr Index step = kBlockSide<T>;
  std::vector<Matrix<T>> partial_sums(ceil_div(rows.rows(), step));
  Matrix<T> highest(partial_sums.size(), x.rows());
  require(rows.rows() > 0, "there must be rows");
  parallel_ranges(rows.rows(), step, [&](Index top, Index height) {
    const Matrix<T> values = kernel_matrix<T>(x, rows.block(top, 0, height, x.cols()), kernel);
    partial_sums[top / step] = product<T>(values, weights.middleRows(top, height));
    for (Index i = 0; i < x.rows(); ++i) highest(top / step, i) = values.row(i).maxCoeff();
  });
  Matrix<T> sum = Matrix<T>::Zero(x.rows(), weights.cols());
  for (const Matrix<T>& partial : partial_sums) sum += partial;
  return {std::move(sum), highest.colwise().maxCoeff().transpose()};
}

}  // namespace saratr::robust
