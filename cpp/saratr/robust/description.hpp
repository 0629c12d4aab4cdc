// The features of a canvas: monogenic energies, two small pictures, and the target's contrast.
#pragma once

#include "saratr/image/monogenic.hpp"
#include "saratr/robust/canvas.hpp"

namespace saratr::robust {

constexpr Index kView = 64;            // the side of the square that is described
constexpr Index kPicture = kView / 2;  // the side of a picture for matching

// A line of Gaussian cells that pool energies, in a picture's pixels.
struct Cells {
  Index count;
  double step, spread, offset;  // `offset` moves the line from the picture's middle

  Image weights() const {
    return gaussian_rows(count, kPicture, (kPicture - 1) / 2.0 + offset, step, spread);
  }
};

// See FeatureSettings in python/saratr/estimators/robust/settings.py.
struct FeatureSettings : NamedSettings {
  double view_offset = get<double>("view_offset", 0, 8);
  Cells rows = cells("row"), columns = cells("column");
  std::vector<double> wavelengths = octaves(get<double>("min_wavelength", 2), get<int>("n_scales", 1, 6));
  double bandwidth = get<double>("bandwidth", 0.01, 0.99);
  float target_cap = get("target_cap"), target_level = get("target_level"),
        edge_width = get("edge_width", 0.01);
  double target_blur = get<double>("target_blur"), shadow_blur = get<double>("shadow_blur");
  float shadow_cap = get("shadow_cap"), shadow_level = get("shadow_level"),
        shadow_weight = get("shadow_weight");
  float levelling = get("levelling", 0, 1), levelled_height = get("levelled_height");
  float min_levelled_peak = get("min_levelled_peak", 1.1);
  double picture_blur = get<double>("picture_blur", 0.1);

  Cells cells(const std::string& axis) const {
    return {get<Index>(axis + "_cells", 1, kPicture), get<double>(axis + "_step"),
            get<double>(axis + "_spread", 0.1), get<double>(axis + "_offset", -kPicture)};
  }

  static std::vector<double> octaves(double first, int count) {
    std::vector<double> values(count);
    for (int k = 0; k < count; ++k) values[k] = std::ldexp(first, k);
    return values;
  }
};

// The energy in the positive and in the negative half of five responses: the even part, and the odd part
// steered to four directions. Unlike phase and orientation, these can be averaged.
struct HalfWaveEnergies {
  static constexpr int kCount = 10;

  static EIGEN_ALWAYS_INLINE void compute(Packet<float> even, Packet<float> odd_u, Packet<float> odd_v,
                                          Packet<float>* maps) {
    using namespace simd;
    const auto diagonal = pset1<Packet<float>>(std::numbers::sqrt2_v<float> / 2);
    const Packet<float> responses[] = {even, odd_u, odd_v, pmul(padd(odd_u, odd_v), diagonal),
                                       pmul(psub(odd_u, odd_v), diagonal)};
    SARATR_UNROLL for (int k = 0; k < kCount / 2; ++k) {
      const Packet<float> positive = pmax(responses[k], pzero(even)), negative = psub(responses[k], positive);
      maps[2 * k] = pmul(positive, positive);
      maps[2 * k + 1] = pmul(negative, negative);
    }
  }
};

// The view with its clutter removed: the root of the target's returns, minus the depth of its shadow.
inline Image silhouette_of(const Image& view, float peak, const FeatureSettings& settings) {
  const Image brightness = blurred(view.cwiseMin(settings.target_cap), settings.target_blur);
  const Image darkness = blurred(view.cwiseMin(settings.shadow_cap), settings.shadow_blur);
  const auto target = ((brightness.array() - settings.target_level) / settings.edge_width).max(0).min(1);
  const auto shadow = (settings.shadow_level - darkness.array()).max(0);
  const float gain =
      std::pow(settings.levelled_height / (std::sqrt(std::max(peak, settings.min_levelled_peak)) - 1),
               settings.levelling);
  return gain * target * (view.array().sqrt() - 1) - settings.shadow_weight * shadow;
}

// Computes the features of views, with one thread's scratch.
class Describer {
 public:
  Describer(const MonogenicBank<float>& bank, const FeatureSettings& settings)
      : bank_(bank),
        pooler_(bank.dft, kView / kPicture),
        cell_rows_(settings.rows.weights()),
        cell_columns_(product<float>(pooler_.column_weights(), settings.columns.weights(), Form::ABt)),
        halve_rows_(gaussian_rows(kPicture, kView, (kView - 1) / 2.0, 2, settings.picture_blur)) {}

  // Pooled half-wave amplitudes at unit norm: (scales, HalfWaveEnergies::kCount, rows, columns).
  void energies(const Image& silhouette, Values<float> energies_out) {
    bank_.dft.forward(silhouette, 0, 1, spectrum_, quarter_);
    const Index rows = cell_rows_.rows(), columns = cell_columns_.cols();
    constexpr Index maps = HalfWaveEnergies::kCount;
    float* cells = energies_out.data();
    for (Index scale = 0; scale < bank_.scales(); ++scale) {
      bank_.filter(spectrum_, scale, parts_, quarter_);
      const Image& sums = pooler_.pool_rows(parts_);
      multiply<float>(cell_rows_, Image::Map(sums.data(), kPicture, maps * sums.cols()), by_row_);
      multiply<float>(Image::Map(by_row_.data(), rows * maps, sums.cols()), cell_columns_, pooled_);
      for (Index map = 0; map < maps; ++map) {
        for (Index i = 0; i < rows; ++i) cells = std::copy_n(&pooled_(i * maps + map, 0), columns, cells);
      }
    }
    energies_out = energies_out.sqrt();
    energies_out /= energies_out.matrix().norm() + 1e-3f;
  }

  // Smooths a view and halves its size.
  void shrink(const Image& view,           // (kView, kView)
              float* picture_out) const {  // (kPicture²,)
    multiply<float>(product<float>(halve_rows_, view), halve_columns_,
                    Image::Map(picture_out, kPicture, kPicture));
  }

 private:
  const MonogenicBank<float>& bank_;
  detail::MapPooler<float, HalfWaveEnergies> pooler_;
  Quarters<float> spectrum_ = bank_.dft.quarters();
  MonogenicBank<float>::Parts parts_ = bank_.parts();
  Image quarter_ = bank_.dft.quarter();
  const Image cell_rows_, cell_columns_;
  Image by_row_{cell_rows_.rows(), HalfWaveEnergies::kCount * cell_columns_.rows()};
  Image pooled_{cell_rows_.rows() * HalfWaveEnergies::kCount, cell_columns_.cols()};
  const Image halve_rows_;
  const Image halve_columns_ = halve_rows_.transpose();
};

// Energies (n, features), silhouettes and returns (n, kPicture²), and contrasts (n). A part that was not
// wanted has no columns.
using Descriptions = std::tuple<Image, Image, Image, Array<float>>;

// Describes canvas sources(i), rotated about its target by the linear map in row i of `maps`.
inline Descriptions describe(const View<float>& canvases,  // (m, side²), or augmented copies
                             const Indices& sources,       // (n,)
                             const View<float>& maps,      // (n, 4)
                             const CanvasSettings& canvas_settings, const FeatureSettings& settings,
                             bool with_energies, bool with_silhouettes, bool with_returns) {
  const MonogenicBank<float> bank(kView, kView, settings.wavelengths, settings.bandwidth);
  require(canvases.cols() >= kView * kView, "each row must be a square canvas no smaller than the view");
  const Index n = sources.size();
  require(maps.rows() == n && maps.cols() == 4, "each source needs a linear map");
  Image energies = allocate<float>(n, with_energies * bank.scales() * HalfWaveEnergies::kCount *
                                          settings.rows.count * settings.columns.count);
  Image silhouettes(n, with_silhouettes * kPicture * kPicture),
      returns(n, with_returns * kPicture * kPicture);
  Array<float> contrasts(n);
  parallel_for(
      n, [&] { return Describer(bank, settings); },
      [&](Index i, Describer& describer) {
        const View<float> canvas = square_image(canvases, sources(i));
        Image view(kView, kView);
        const LinearMap map = LinearMap::Map(maps.row(i).data());
        const Position target = target_centre(canvas, canvas_settings);
        warp<CatmullRom>(
            canvas, map,
            {target.row - settings.view_offset * map(0, 0), target.column - settings.view_offset * map(1, 0)},
            view);
        const float peak = canvas_settings.peak_of(view.block<48, 48>(8 + Index(settings.view_offset), 8));
        view = view.cwiseMin(canvas_settings.ceiling_for(peak));
        contrasts(i) = std::max(peak, 1.0f);

        // The power 1.25 lies between magnitude, best in speckle, and intensity, best in noise.
        if (with_returns) describer.shrink(view.array() * view.array().sqrt().sqrt(), returns.row(i).data());
        if (!with_energies && !with_silhouettes) return;
        const Image silhouette = silhouette_of(view, peak, settings);
        if (with_energies) describer.energies(silhouette, row_of(energies, i));
        if (with_silhouettes) describer.shrink(silhouette, silhouettes.row(i).data());
      });
  return {std::move(energies), std::move(silhouettes), std::move(returns), std::move(contrasts)};
}

}  // namespace saratr::robust
