// Pairwise products, distances and kernel matrices, a cache-sized block at a time.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "saratr/linalg/kernel.hpp"
#include "saratr/linalg/rounded_product.hpp"
#include "saratr/runtime/passes.hpp"

namespace saratr {

// |x|² + |y|² - 2 x.y cancels when the data lie far from the origin. Returns a point among them then,
// to be subtracted first, and otherwise an empty matrix.
template <class T>
Matrix<T> centre_if_distant(const View<T>& x) {
  constexpr Index samples = 16;
  constexpr T max_offset = 64;  // squared offset over squared spread
  if (x.rows() == 0) return {};
  Matrix<T> centre = Matrix<T>::Zero(1, x.cols());
  T spread = 0;
  for (Index i = 0; i < samples; ++i) centre += x.row(i * x.rows() / samples) * (T(1) / samples);
  for (Index i = 0; i < samples; ++i)
    spread += (x.row(i * x.rows() / samples) - centre).squaredNorm() / samples;
  return centre.squaredNorm() > max_offset * spread ? centre : Matrix<T>();
}

// The samples minus `centre`, or the samples themselves if it is empty.
template <class T>
class Centred {
  Matrix<T> storage_;

 public:
  Centred(const View<T>& x, const Matrix<T>& centre)
      : storage_(centre.size() ? Matrix<T>(x.rowwise() - centre.row(0)) : Matrix<T>()),
        rows(centre.size() ? View<T>(storage_) : x) {}
  const View<T> rows;
};

enum class Precision { full, rounded };

// Centred samples with their squared norms, from which distances are computed.
template <class T>
struct Points : Centred<T> {
  Points(const View<T>& x, const Matrix<T>& centre, Precision precision = Precision::full)
      : Centred<T>(x, centre) {
    if (precision == Precision::rounded) rounded.emplace(this->rows);
    norms = rounded ? rounded->squared_norms : squared_norms<T>(this->rows);
  }

  std::optional<RoundedRows<T>> rounded;  // if present, the products and the norms are of these
  Array<T> norms;
};

// The blocks of a (rows, columns) matrix; with `upper`, those that reach the diagonal or above it.
template <class T>
std::vector<Block> blocks_of(Index rows, Index columns, bool upper) {
  // Small matrices get smaller blocks, so that there are some to share.
  const Index side =
      std::clamp(round_up(std::max(rows, columns) / 4, kPanelWidth<T>), kPanelWidth<T>, kBlockSide<T>);
  std::vector<Block> blocks;
  for (Index top = 0; top < rows; top += side) {
    for (Index left = upper ? top : 0; left < columns; left += side) {
      blocks.push_back({top, left, std::min(side, rows - top), std::min(side, columns - left)});
    }
  }
  return blocks;
}

// Storage for one block, and its products x_i . y_j. Of a symmetric matrix's diagonal block, only the
// upper triangle is computed.
template <class T>
class BlockProducts {
 public:
  Span<T> compute(const Points<T>& x, const Points<T>& y, const Block& block, bool symmetric) {
    Span<T> products = storage_.topLeftCorner(block.height, block.width);
    const bool upper = symmetric && block.top == block.left;
    if (x.rounded && y.rounded) {
      products.setZero();
      x.rounded->add_products(*y.rounded, block, products, upper);
    } else {
      multiply<T>(x.rows.middleRows(block.top, block.height), y.rows.middleRows(block.left, block.width),
                  products, Form::ABt, Update::assign, upper);
    }
    return products;
  }

 private:
  Matrix<T> storage_{kBlockSide<T>, kBlockSide<T>};
};

// Converts row i of a block of products into squared distances.
template <class T>
auto squared_distances(const Span<T>& products, Index i, const Block& block, const Points<T>& x,
                       const Points<T>& y) {
  return (y.norms.segment(block.left, block.width) + x.norms(block.top + i) - 2 * row_of(products, i))
      .max(T(0));
}

// Computes the upper blocks of x's kernel matrix, and hands each to store(index, block, values). Before the
// kernel is applied, visit(index, block, products, points) sees it, so that other work can share the pass.
template <class T, class Visit, class Store>
void for_each_kernel_block(const View<T>& x,  // (n, d)
                           const Kernel& kernel, Visit&& visit, Store&& store,
                           Precision precision = Precision::full) {
  const Points<T> points(x, kernel.of_distance() ? centre_if_distant<T>(x) : Matrix<T>(), precision);
  const std::vector<Block> blocks = blocks_of<T>(x.rows(), x.rows(), true);
  parallel_for(
      blocks.size(), [] { return BlockProducts<T>(); },
      [&](Index index, BlockProducts<T>& scratch) {
        const Block& block = blocks[index];
        const bool diagonal = block.top == block.left;
        Span<T> values = scratch.compute(points, points, block, true);
        if (diagonal) values.template triangularView<Eigen::StrictlyLower>().setZero();
        visit(index, block, values, points);
        for (Index i = 0; i < block.height; ++i) {
          if (kernel.of_distance()) {
            row_of(values, i) = squared_distances<T>(values, i, block, points, points);
            if (diagonal) values(i, i) = 0;
          }
          kernel.apply<T>(row_of(values, i));
        }
        if (diagonal) values.template triangularView<Eigen::StrictlyLower>() = values.transpose();
        store(index, block, values);
      });
}

// The kernel matrix of x with itself.
template <class T>
Matrix<T> symmetric_kernel_matrix(const View<T>& x,  // (n, d)
                                  const Kernel& kernel) {
  Matrix<T> out = allocate<T>(x.rows(), x.rows());
  for_each_kernel_block<T>(
      x, kernel, [](auto&&...) {},
      [&](Index, const Block& block, const View<T>& values) {
        out.block(block.top, block.left, block.height, block.width) = values;
        if (block.top != block.left)
          transpose<T>(values, out.block(block.left, block.top, block.width, block.height));
      });
  return out;
}

// k(x_i, x_i) for each row.
template <class T>
Array<T> kernel_diagonal(const View<T>& x,  // (n, d)
                         const Kernel& kernel) {
  Array<T> values = kernel.of_distance() ? Array<T>::Zero(x.rows()) : squared_norms<T>(x);
  kernel.apply<T>(values);
  return values;
}

// The kernel's values between the rows of x and those of y: (n, m).
template <class T>
Matrix<T> kernel_matrix(const View<T>& x,  // (n, d)
                        const View<T>& y,  // (m, d)
                        const Kernel& kernel) {
  require(x.cols() == y.cols(), "the samples differ in their number of features");
  Matrix<T> out = allocate<T>(x.rows(), y.rows());
  if (!kernel.of_distance()) {
    multiply<T>(x, y, out, Form::ABt);
  } else if (x.rows() <= kFewRows) {  // reading y is the whole cost, so read it once
    parallel_rows(y.rows(), y.cols(), [&](Index j) {
      for (Index i = 0; i < x.rows(); ++i) out(i, j) = (x.row(i) - y.row(j)).squaredNorm();
    });
  } else {
    const Matrix<T> centre = centre_if_distant<T>(y);
    const Points<T> from(x, centre), to(y, centre);
    multiply<T>(from.rows, to.rows, out, Form::ABt);
    const Span<T> products = out;
    parallel_rows(out.rows(), out.cols(), [&](Index i) {
      row_of(out, i) = squared_distances<T>(products, i, {0, 0, out.rows(), out.cols()}, from, to);
      kernel.apply<T>(row_of(out, i));
    });
    return out;
  }
  parallel_rows(out.rows(), out.cols(), [&](Index i) { kernel.apply<T>(row_of(out, i)); });
  return out;
}

}  // namespace saratr
