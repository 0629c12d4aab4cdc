// The innermost matrix product: a tile of C held in vector registers. Every large product runs through it.
// Eigen's own product packs both operands on every call, which the thin and small products here cannot
// afford.
#pragma once

#include <algorithm>

#include "saratr/runtime/types.hpp"

#ifdef __GNUC__
#define SARATR_UNROLL _Pragma("GCC unroll 32")
#else
#define SARATR_UNROLL
#endif

namespace saratr {

namespace simd = Eigen::internal;

template <class T>
using Packet = typename simd::packet_traits<T>::type;
template <class T>
constexpr Index kLanes = simd::packet_traits<T>::size;

// The tile's accumulators, one row of B and one broadcast of A must fit the register file.
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
constexpr int kTileRows = 8, kTilePackets = 3;
#elif defined(EIGEN_VECTORIZE_FMA)
constexpr int kTileRows = 4, kTilePackets = 3;
#else
constexpr int kTileRows = 4, kTilePackets = 2;
#endif

template <class T>
constexpr Index kPanelWidth = kTilePackets * kLanes<T>;

enum class Update { assign, add, subtract };

namespace detail {

template <class T>
struct TileOperands {
  const T* a;  // A(i, k) = a[i * a_row + k * a_step]
  Index a_row, a_step;
  const T* b;  // B(k, j) = b[k * b_step + j], readable up to a whole packet
  Index b_step;
  T* c;  // C(i, j) = c[i * c_row + j]
  Index c_row;
  Index rows, columns, depth;
  Update update;
};

template <class T, int Packets>
EIGEN_DONT_INLINE void register_tile(const TileOperands<T>& tile) {
  constexpr Index lanes = kLanes<T>;
  Packet<T> sums[kTileRows][Packets];
  const T* a[kTileRows];
  SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
    a[i] = tile.a + std::min<Index>(i, tile.rows - 1) * tile.a_row;  // spare rows repeat the last one
    SARATR_UNROLL for (int j = 0; j < Packets; ++j) sums[i][j] = simd::pset1<Packet<T>>(0);
  }

  const Index a_step = tile.a_step, b_step = tile.b_step, a_end = tile.depth * a_step;
  for (Index a_at = 0, b_at = 0; a_at != a_end; a_at += a_step, b_at += b_step) {
    Packet<T> b[Packets];
    SARATR_UNROLL for (int j = 0; j < Packets; ++j) b[j] = simd::ploadu<Packet<T>>(tile.b + b_at + j * lanes);
    SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
      const Packet<T> factor = simd::pset1<Packet<T>>(a[i][a_at]);
      SARATR_UNROLL for (int j = 0; j < Packets; ++j) sums[i][j] = simd::pmadd(factor, b[j], sums[i][j]);
    }
  }

  const bool whole = tile.rows == kTileRows && tile.columns == Packets * lanes;
  const bool assign = tile.update == Update::assign;
  const T sign = tile.update == Update::subtract ? -1 : 1;
  T edge[kTileRows][Packets * lanes];
  T* const out = whole ? tile.c : edge[0];
  const Index out_row = whole ? tile.c_row : Packets * lanes;
  if (whole && !assign) {
    SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
      SARATR_UNROLL for (int j = 0; j < Packets; ++j) {
        const Packet<T> old = simd::ploadu<Packet<T>>(out + i * out_row + j * lanes);
        sums[i][j] = simd::pmadd(simd::pset1<Packet<T>>(sign), sums[i][j], old);
      }
    }
  }
  SARATR_UNROLL for (int i = 0; i < kTileRows; ++i) {
    SARATR_UNROLL for (int j = 0; j < Packets; ++j) simd::pstoreu(out + i * out_row + j * lanes, sums[i][j]);
  }
  if (whole) return;
  for (Index i = 0; i < tile.rows; ++i) {
    Eigen::Map<Array<T>> c(tile.c + i * tile.c_row, tile.columns), sum(edge[i], tile.columns);
    if (assign) {
      c = sum;
    } else {
      c += sign * sum;
    }
  }
}

// Picks the narrowest tile that covers the columns.
template <class T, int Packets = kTilePackets>
void multiply_tile(const TileOperands<T>& tile) {
  if constexpr (Packets > 1) {
    if (tile.columns <= (Packets - 1) * kLanes<T>) return multiply_tile<T, Packets - 1>(tile);
  }
  register_tile<T, Packets>(tile);
}

// Copies the transpose of `rows` to a panel, padded with zeros to whole packets.
template <class T>
void pack_transposed(const T* rows,  // (count, depth)
                     Index stride,   // between rows
                     Index count,    // columns of the panel to fill
                     Index depth,    // rows of the panel
                     T* panel_out,   // (depth, width)
                     Index width) {
  constexpr Index lanes = kLanes<T>;
  const Index whole_depth = depth / lanes * lanes;
  for (Index j = 0; j < count; j += lanes) {
    for (Index k = 0; k < whole_depth; k += lanes) {
      simd::PacketBlock<Packet<T>, lanes> block;
      SARATR_UNROLL for (Index i = 0; i < lanes; ++i) {
        block.packet[i] =
            j + i < count ? simd::ploadu<Packet<T>>(rows + (j + i) * stride + k) : simd::pset1<Packet<T>>(0);
      }
      simd::ptranspose(block);
      SARATR_UNROLL for (Index i = 0; i < lanes; ++i)
          simd::pstoreu(panel_out + (k + i) * width + j, block.packet[i]);
    }
  }
  for (Index k = whole_depth; k < depth; ++k) {
    for (Index j = 0; j < round_up(count, lanes); ++j)
      panel_out[k * width + j] = j < count ? rows[j * stride + k] : T(0);
  }
}

// Copies `rows` to a panel, padded with zeros to whole packets.
template <class T>
void pack(const T* rows,  // (depth, count)
          Index stride,   // between rows
          Index count,    // columns of the panel to fill
          Index depth,    // rows of the panel
          T* panel_out,   // (depth, width)
          Index width) {
  constexpr Index lanes = kLanes<T>;
  const Index whole = count / lanes * lanes;
  for (Index k = 0; k < depth; ++k) {
    const T* from = rows + k * stride;
    T* to = panel_out + k * width;
    for (Index j = 0; j < whole; j += lanes) simd::pstoreu(to + j, simd::ploadu<Packet<T>>(from + j));
    if (whole == count) continue;
    simd::pstoreu(to + whole, simd::pset1<Packet<T>>(0));
    std::copy(from + whole, from + count, to + whole);
  }
}

}  // namespace detail
}  // namespace saratr
