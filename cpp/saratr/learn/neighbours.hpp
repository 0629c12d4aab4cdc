// Exact nearest neighbours by brute force, with the selection fused into the blocks of the product.
#pragma once

#include "saratr/linalg/pairwise.hpp"

namespace saratr {
namespace detail {

// Squared distances below this share of a sample's squared norm may be ranked wrongly.
template <class T>
constexpr T kMinResolvedDistance = 2000 * kEpsilon<T>;

// Inserts a candidate into one query's ascending list of k. Of equal scores, the earlier stays ahead.
template <class T>
void keep_nearest(T score, Index index, T* scores_inout, std::int64_t* indices_inout, Index k) {
  Index at = k - 1;
  for (; at > 0 && score < scores_inout[at - 1]; --at) {
    scores_inout[at] = scores_inout[at - 1];
    indices_inout[at] = indices_inout[at - 1];
  }
  scores_inout[at] = score;
  indices_inout[at] = index;
}

// The same for a run of samples from `left` on, given their rounded products with the query. The list is of
// exact squared distances.
template <class T>
void keep_screened(const Points<T>& queries, Index query, const Points<T>& samples, Index left,
                   Span<T> products_inout,  // (1, run), then scratch
                   T* squared_inout, std::int64_t* indices_inout, Index k) {
  auto bounds = row_of(products_inout, 0);
  const auto norms = samples.norms.segment(left, bounds.size()) + queries.norms(query);
  bounds = (norms - 2 * bounds).max(T(0));
  bounds -= RoundedRows<T>::max_error(bounds, norms);
  const auto measure = [&](Index j) {
    return (queries.rows.row(query) - samples.rows.row(left + j)).squaredNorm();
  };
  const T lowest = bounds.minCoeff();
  if (!(lowest < squared_inout[k - 1])) return;
  // A lone neighbour is no further than the likeliest sample, which spares measuring each new record.
  const Index likeliest = k == 1 ? std::find(bounds.begin(), bounds.end(), lowest) - bounds.begin() : -1;
  const T limit = k == 1 ? measure(likeliest) : squared_inout[k - 1];
  for (Index j = 0; j < bounds.size(); ++j) {
    if (!(bounds(j) <= limit && bounds(j) < squared_inout[k - 1])) continue;
    const T squared = j == likeliest ? limit : measure(j);
    if (squared < squared_inout[k - 1]) keep_nearest(squared, left + j, squared_inout, indices_inout, k);
  }
}

}  // namespace detail

// For each query, the distances to its k nearest samples and their indices, nearest first: both (n, k).
// Also flags (n,) for the queries whose neighbours may have been chosen by rounding error.
template <class T>
std::tuple<Matrix<T>, Matrix<std::int64_t>, Array<bool>> nearest_neighbours(const View<T>& queries,  // (n, d)
                                                                            const View<T>& samples,  // (m, d)
                                                                            Index k) {
  require(queries.cols() == samples.cols(), "the samples differ in their number of features");
  require(k >= 1 && k <= samples.rows(), "k must be between 1 and the number of samples");
  const Matrix<T> centre = centre_if_distant<T>(samples);
  // Rounded products only screen the samples: whichever they leave in doubt is measured exactly.
  const bool screens = suits_rounding(std::min(queries.rows(), samples.rows() / k), samples.cols());
  const Precision precision = screens ? Precision::rounded : Precision::full;
  const Points<T> from(queries, centre, precision), to(samples, centre, precision);
  const Array<T> half_norms = to.norms / 2;
  const Index n = queries.rows(), height = even_step(n, kBlockSide<T>, kTileRows);
  Matrix<T> best = Matrix<T>::Constant(n, k, std::numeric_limits<T>::infinity());
  Matrix<std::int64_t> indices = Matrix<std::int64_t>::Zero(n, k);

  parallel_for(
      ceil_div(n, height), [] { return BlockProducts<T>(); },
      [&](Index task, BlockProducts<T>& scratch) {
        Block block{task * height, 0, std::min(height, n - task * height), 0};
        for (; block.left < samples.rows(); block.left += kBlockSide<T>) {
          block.width = std::min(kBlockSide<T>, samples.rows() - block.left);
          Span<T> products = scratch.compute(from, to, block, false);
          for (Index i = 0; i < block.height; ++i) {
            // |y|²/2 - x.y orders the samples as the distance does.
            const auto scores = half_norms.segment(block.left, block.width) - row_of(products, i);
            T* const kept = &best(block.top + i, 0);
            if (screens) {
              detail::keep_screened<T>(from, block.top + i, to, block.left, products.middleRows(i, 1), kept,
                                       &indices(block.top + i, 0), k);
              continue;
            }
            const T lowest = scores.minCoeff();
            // Most runs hold nothing nearer. For one neighbour, only the lowest score can matter.
            constexpr Index run = 32;
            for (Index start = 0; start < block.width && lowest < kept[k - 1]; start += run) {
              const Index end = std::min(start + run, block.width);
              const T bound = k == 1 ? lowest : kept[k - 1];
              if (end - start == run && scores.template segment<run>(start).minCoeff() > bound) continue;
              for (Index j = start; j < end; ++j) {
                if (scores(j) <= bound && scores(j) < kept[k - 1]) {
                  detail::keep_nearest(scores(j), block.left + j, kept, &indices(block.top + i, 0), k);
                }
              }
            }
          }
        }
        for (Index i = block.top; i < block.top + block.height; ++i) {
          for (Index j = 0; j < k; ++j) {
            const Index index = indices(i, j);  // the exact distance may reorder near ties
            detail::keep_nearest((queries.row(i) - samples.row(index)).norm(), index, &best(i, 0),
                                 &indices(i, 0), j + 1);
          }
        }
      });
  const Array<bool> uncertain = Array<bool>::NullaryExpr(n, [&](Index i) {
    const T furthest = best(i, k - 1);
    return !screens && furthest > 0 &&
           furthest * furthest < detail::kMinResolvedDistance<T> * to.norms(indices(i, k - 1));
  });
  return {std::move(best), std::move(indices), uncertain};
}

}  // namespace saratr
