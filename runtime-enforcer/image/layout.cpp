#include "runtime-enforcer/image/layout.h"

#include <algorithm>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/image/blob.h"
#include "support/text.h"

namespace cordon::image {
namespace {

using audit::JsonObject;

constexpr size_t kMaxIndexBytes = size_t{4} << 20;
constexpr size_t kMaxIndexDepth = 4;
constexpr size_t kMaxLayers = 256;
constexpr size_t kShownImages = 5;

// An index's `platform` and an image's configuration have the same fields.
bool FitsThisMachine(const JsonObject& platform) {
  return platform.Text("os") == "linux" && platform.Text("architecture") == kArchitecture;
}

bool IsTar(std::string_view media_type) {
  return std::ranges::any_of(std::array{".tar", ".tar+gzip", ".tar+zstd", ".tar.gzip"},
                             [&](const char* end) { return media_type.ends_with(end); });
}

llvm::Expected<std::vector<std::string>> LayersOf(const std::string& layout,
                                                  const JsonObject& manifest) {
  CORDON_ASSIGN(const std::string text,
                ReadSmallBlob(layout, manifest.Object("config").Bytes("digest")));
  audit::JsonParser parser;
  if (const JsonObject config = parser.Parse(text); !FitsThisMachine(config)) {
    return MakeError("the image is for " +
                     Quoted(config.Bytes("os") + "/" + config.Bytes("architecture")) +
                     ", and this machine is linux/" + std::string(kArchitecture));
  }
  std::vector<std::string> layers;
  for (const JsonObject& layer : manifest.Objects("layers")) {
    if (!IsTar(layer.Text("mediaType"))) {
      return MakeError("the image has a layer of type " + Quoted(layer.Text("mediaType")) +
                       "; Cordon reads tar, plain or compressed by gzip or zstd");
    }
    layers.push_back(layer.Bytes("digest"));
  }
  if (!layers.empty() && layers.size() <= kMaxLayers) return layers;
  return MakeError("the image must have from 1 to " + std::to_string(kMaxLayers) + " layers");
}

}  // namespace

bool IsLayout(const std::string& folder) { return audit::Exists(folder + "/oci-layout"); }

std::string DescribeImages(const std::string& layout) {
  llvm::Expected<std::string> index =
      audit::ReadRegularFile(layout + "/index.json", kMaxIndexBytes);
  if (!index) return "; " + llvm::toString(index.takeError());
  audit::JsonParser parser;
  std::vector<JsonObject> images = parser.Parse(*index).Objects("manifests");
  if (images.empty()) return "; its index.json is damaged, or lists no image";
  images.resize(std::min(images.size(), kShownImages));
  std::string text;
  for (const JsonObject& image : images) {
    text += (text.empty() ? "; it has " : ", ") + Printable(image.Text("digest"));
    const std::string_view tag =
        image.Object("annotations").Text("org.opencontainers.image.ref.name");
    if (!tag.empty()) text += " (" + Printable(tag) + ")";
  }
  return text;
}

llvm::Expected<std::vector<std::string>> FindLayers(const std::string& layout,
                                                    const std::string& digest) {
  std::string next = digest;
  for (size_t depth = 0; depth <= kMaxIndexDepth; ++depth) {
    CORDON_ASSIGN(const std::string text, ReadSmallBlob(layout, next));
    audit::JsonParser parser;
    const JsonObject json = parser.Parse(text);
    if (json.Number("schemaVersion") != 2)
      return MakeError(next + " is not an image's manifest or index" + DescribeImages(layout));
    if (json.Object("config")) return LayersOf(layout, json);
    const std::vector<JsonObject> manifests = json.Objects("manifests");
    const auto fitting = std::ranges::find_if(manifests, [](const JsonObject& manifest) {
      return !manifest.Object("platform") || FitsThisMachine(manifest.Object("platform"));
    });
    if (fitting == manifests.end())
      return MakeError(next + " has no image for linux/" + std::string(kArchitecture));
    next = fitting->Bytes("digest");
  }
  return MakeError("the image's indexes nest more than " + std::to_string(kMaxIndexDepth) +
                   " deep");
}

}  // namespace cordon::image
