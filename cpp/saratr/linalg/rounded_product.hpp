// Products of rows that were rounded to 16-bit integers, which x86 multiplies half as fast again as floats.
// Each stretch of a row is scaled to the largest norm at which its sums cannot overflow, so the products are
// exact ones of rows that moved by about 1.4e-4 of their length. They err by about 1.3e-5 |x| |y| /
// √stretches.
#pragma once

#include <cstring>

#include "saratr/linalg/product.hpp"

#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_SSE2) && defined(__AVX__) == defined(__AVX2__)
#define SARATR_INTEGER_PRODUCTS
#endif

namespace saratr {

struct Block {
  Index top, left, height, width;
};

// Whether rounding repays its own cost, for products of this many rows with as many or more.
inline bool suits_rounding([[maybe_unused]] Index rows, [[maybe_unused]] Index depth) {
#ifdef SARATR_INTEGER_PRODUCTS
  return rows >= 192 && depth >= 192;
#else
  return false;
#endif
}

namespace detail {

constexpr Index kStretch = 256;  // values that share a scale
constexpr Index kIntegerPanel = kPanelWidth<float>;

using IntegerSums = std::int32_t[kTileRows][kIntegerPanel];

// The integer twin of register_tile. Each float holds the bits of two 16-bit values.
EIGEN_DONT_INLINE inline void integer_tile(
    [[maybe_unused]] const float* const* rows,  // kTileRows of (pairs,)
    [[maybe_unused]] const float* panel,        // (pairs, kIntegerPanel)
    [[maybe_unused]] Index pairs, [[maybe_unused]] IntegerSums& sums_out) {
#ifdef SARATR_INTEGER_PRODUCTS
  // Not Eigen's integer packets, whose casts make GCC spill the sums. Unsigned, as unused columns may wrap.
  using Integers = std::uint32_t __attribute__((vector_size(sizeof(Packet<float>))));
  const auto pair_sums = [](Packet<float> a, Packet<float> b) {
#if defined(EIGEN_VECTORIZE_AVX512)
    return Integers(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(EIGEN_VECTORIZE_AVX)
    return Integers(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
    return Integers(_mm_madd_epi16(__m128i(a), __m128i(b)));
#endif
  };
  Integers sums[kTileRows][kTilePackets] = {};
  for (Index k = 0; k < pairs; ++k, panel += kIntegerPanel) {
    SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
      const Packet<float> factor = simd::pset1<Packet<float>>(rows[i][k]);
      SARATR_UNROLL for (int j = 0; j < kTilePackets; ++j) sums[i][j] +=
          pair_sums(factor, simd::ploadu<Packet<float>>(panel + j * kLanes<float>));
    }
  }
  SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
    SARATR_UNROLL for (int j = 0; j < kTilePackets; ++j)
        simd::pstoreu(reinterpret_cast<float*>(&sums_out[i][j * kLanes<float>]), Packet<float>(sums[i][j]));
  }
#endif
}

}  // namespace detail

template <class T>
class RoundedRows {
 public:
  // The most by which rounding moves squared distances, given the sums |x|² + |y|². A stretch moves by at
  // most √256 / 2 in 32,000. The last term covers floating-point error.
  template <class Squared, class Norms>
  static auto max_error(const Squared& squared, const Norms& norms) {
    using std::sqrt;
    constexpr T share = T(5.1e-4);
    return share * sqrt(2 * norms) * sqrt(squared) + (share * share + 64 * kEpsilon<T>)*norms;
  }

  explicit RoundedRows(const View<T>& x)  // (n, d), finite
      : squared_norms(x.rows()),
        pairs_(allocate<float>(x.rows(), ceil_div(x.cols(), 2))),
        scales_(ceil_div(x.cols(), detail::kStretch), x.rows()) {
    parallel_rows(x.rows(), x.cols(), [&](Index i) {
      double total = 0;
      for (Index stretch = 0, start = 0; start < x.cols(); ++stretch, start += detail::kStretch) {
        const Index size = std::min(detail::kStretch, x.cols() - start);
        const T* const values = x.row(i).data() + start;
        T squared = 0;
#pragma omp simd reduction(+ : squared)
        for (Index j = 0; j < size; ++j) squared += values[j] * values[j];
        // The addition covers squares that underflowed.
        const T scale = scales_(stretch, i) =
            std::sqrt(squared + detail::kStretch * std::numeric_limits<T>::min()) / 32000;
        const T inverse = 1 / scale;
        std::int16_t integers[detail::kStretch + 1];
        std::int32_t norm = 0;
#pragma omp simd reduction(+ : norm)
        for (Index j = 0; j < size; ++j) {
          integers[j] = std::int16_t(std::int32_t(values[j] * inverse + std::copysign(T(0.5), values[j])));
          norm += integers[j] * integers[j];
        }
        integers[size] = 0;
        std::memcpy(&pairs_(i, start / 2), integers, ceil_div(size, 2) * sizeof(float));
        total += double(scale) * scale * norm;
      }
      squared_norms(i) = T(total);
    });
  }

  // Writes the rows as they were rounded.
  void restore(Span<T> x_out) const {
    parallel_rows(x_out.rows(), x_out.cols(), [&](Index i) {
      for (Index stretch = 0, start = 0; start < x_out.cols(); ++stretch, start += detail::kStretch) {
        const Index size = std::min(detail::kStretch, x_out.cols() - start);
        std::int16_t integers[detail::kStretch];
        std::memcpy(integers, &pairs_(i, start / 2), size * sizeof(std::int16_t));
        row_of(x_out, i).segment(start, size) =
            scales_(stretch, i) * Array<std::int16_t>::Map(integers, size).template cast<T>();
      }
    });
  }

  // Adds one block, at most kBlockSide<float> wide, of the products of these rows with `others`. With
  // `upper`, tiles wholly below the block's diagonal are skipped.
  void add_products(const RoundedRows& others, const Block& block, Span<T> c_inout, bool upper) const {
    constexpr Index panel = detail::kIntegerPanel;
    float* const packed = detail::packing_buffer<float>();
    for (Index stretch = 0; stretch < scales_.rows(); ++stretch) {
      const Index start = stretch * detail::kStretch / 2,
                  pairs = std::min(detail::kStretch / 2, pairs_.cols() - start);
      for (Index j = 0; j < block.width; j += panel) {
        detail::pack_transposed(&others.pairs_(block.left + j, start), pairs_.cols(),
                                std::min(panel, block.width - j), pairs, packed + j * pairs, panel);
      }
      for (Index i = 0; i < block.height; i += kTileRows) {
        const Index height = std::min<Index>(kTileRows, block.height - i);
        const float* rows[kTileRows];
        for (Index k = 0; k < kTileRows; ++k)
          rows[k] = &pairs_(block.top + i + std::min(k, height - 1), start);
        for (Index j = upper ? i / panel * panel : 0; j < block.width; j += panel) {
          detail::IntegerSums sums;
          detail::integer_tile(rows, packed + j * pairs, pairs, sums);
          const T* const theirs = &others.scales_(stretch, block.left + j);
          const auto add = [&](auto width) {
            for (Index k = 0; k < height; ++k) {
              const T own = scales_(stretch, block.top + i + k);
              T* const c = &c_inout(i + k, j);
#pragma omp simd
              for (Index l = 0; l < Index(width); ++l) c[l] += own * T(sums[k][l]) * theirs[l];
            }
          };
          j + panel <= block.width ? add(std::integral_constant<Index, panel>()) : add(block.width - j);
        }
      }
    }
  }

  Array<T> squared_norms;

 private:
  Matrix<float> pairs_;
  Matrix<T> scales_;  // (stretch, row)
};

}  // namespace saratr
