// The robust recogniser's kernels.
#include "bindings/common.hpp"
#include "saratr/robust/augmentation.hpp"
#include "saratr/robust/cues.hpp"
#include "saratr/robust/description.hpp"
#include "saratr/robust/matching.hpp"
#include "saratr/robust/regression.hpp"

namespace saratr::bindings {

void bind_robust(py::module_& module) {
  using robust::Image;
  define(
      module, "make_canvases",
      "Each chip's canvas, as a row, and its speckle correlation. steps (n, 2) rescales the chips.",
      [](const Chips<float>& chips, View<float> steps, const Settings& canvas) {
        return robust::make_canvases(views_of(chips), steps, {{canvas}});
      },
      arg("chips"), arg("steps"), arg("canvas_settings"));
  define(
      module, "describe",
      "Energies, silhouettes, returns and contrasts of canvases[sources], warped by maps (n, 4).",
      [](View<float> canvases, Indices sources, View<float> maps, const Settings& canvas,
         const Settings& features, bool energies, bool silhouettes, bool returns) {
        return robust::describe(canvases, sources, maps, {{canvas}}, {{features}}, energies, silhouettes,
                                returns);
      },
      arg("canvases"), arg("sources"), arg("maps"), arg("canvas_settings"), arg("feature_settings"),
      arg("with_energies"), arg("with_silhouettes"), arg("with_returns"));
  define(
      module, "clutter_cues", "The spread, roughness and interquartile gap of each chip's clutter: (n, 3).",
      [](const Chips<float>& chips) { return robust::clutter_cues(views_of(chips)); }, arg("chips"));
  define(module, "darkness_by_side",
         "The darkest patch above, right of, below and left of the targets of canvases[sources]: (n, 4).",
         &robust::darkness_by_side, arg("canvases"), arg("sources"));
  module.attr("COPY_SIDE") = robust::kCopy;
  define(
      module, "augment", "Augmented copies of canvases[sources]: (n, COPY_SIDE * COPY_SIDE).",
      [](View<float> canvases, View<float> speckles, Indices sources, Image target_maps, Image clutter_maps,
         Array<float> gains, Array<bool> new_clutter, Image echoes, Matrix<std::int64_t> patches,
         const Settings& canvas, const Settings& layers) {
        return robust::augment(canvases,
                               {sources, target_maps, clutter_maps, gains, new_clutter, echoes, patches},
                               speckles, {{canvas}}, {{layers}});
      },
      arg("canvases"), arg("speckles"), arg("sources"), arg("target_maps"), arg("clutter_maps"), arg("gains"),
      arg("new_clutter"), arg("echoes"), arg("patches"), arg("canvas_settings"), arg("layer_settings"));
  define(module, "middle_windows", "The middle window of each square picture, minus its mean, as a row.",
         &robust::middle_windows, arg("pictures"));
  define(
      module, "match_templates",
      "Each picture's shortlist of templates (t, d), and its highest cosine with each over shifts: two (n, "
      "m).",
      [](View<float> pictures, View<float> basis, View<float> templates, Index rows, Index columns,
         Indices starts, Index count, Index coordinates, View<bool> excluded) {
        return robust::match_templates(pictures, basis, templates, {rows, columns},
                                       {starts, count, coordinates}, excluded);
      },
      arg("pictures"), arg("basis"), arg("templates"), arg("max_row_shift"), arg("max_column_shift"),
      arg("run_starts"), arg("count"), arg("coordinates"), arg("excluded"));
  define(
      module, "gram_of_columns", "The products of the columns of x (n, d): (d, d).",
      [](View<float> x) { return symmetric_kernel_matrix<float>(transposed(x), {}); }, arg("x"));
  define(module, "add_gram",
         "Add the products of the rows of features (m, n), which may be rounded, to an upper triangle.",
         &robust::add_gram<float>, arg("gram_inout"), arg("features_inout"));
  define(
      module, "regress_on_features",
      "Ridge weights (m, outputs) from normal equations, and leave-group-out predictions of y (n, outputs).",
      &robust::regress_on_features<float>, arg("gram_inout"), arg("moments"), arg("features_inout"), arg("y"),
      arg("group_starts"));
  define(module, "regress",
         "GP regression weights (n, outputs), and leave-group-out predictions for the last rows.",
         &robust::regress<float>, arg("kernel_inout"), arg("y"), arg("noise"), arg("group_starts"));
  define(
      module, "kernel_expansion",
      "The kernel between x (m, d) and rows (n, d or more), times weights (n, outputs), and its row maxima.",
      &robust::kernel_expansion<float>, arg("x"), arg("rows"), arg("weights"), arg("kernel"));
}

}  // namespace saratr::bindings
