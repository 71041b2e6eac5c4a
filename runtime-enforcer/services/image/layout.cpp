#include "runtime-enforcer/services/image/layout.h"

#include <algorithm>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/services/image/blob.h"
#include "support/text.h"

namespace cordon::image {
namespace {

using audit::LightJsonObject;

constexpr size_t kMaxIndexBytes = size_t{4} << 20;
constexpr size_t kMaxIndexDepth = 4;
constexpr size_t kMaxLayers = 256;
constexpr size_t kShownImages = 5;

// An index's `platform` and an image's configuration have the same fields.
bool FitsThisMachine(const LightJsonObject& platform) {
  return platform.Text("os") == "linux" && platform.Text("architecture") == kArchitecture;
}

bool IsTar(std::string_view media_type) {
  return std::ranges::any_of(std::array{".tar", ".tar+gzip", ".tar+zstd", ".tar.gzip"},
                             [&](const char* end) { return media_type.ends_with(end); });
}

enum class Document { kIndex, kManifest, kConfig };

// Checks the media type of a descriptor, or of a document that names its own. Older tools leave the
// type out.
bool MayBe(const LightJsonObject& json, Document document) {
  constexpr std::array kOci = {"application/vnd.oci.image.index.v1+json",
                               "application/vnd.oci.image.manifest.v1+json",
                               "application/vnd.oci.image.config.v1+json"};
  constexpr std::array kDocker = {"application/vnd.docker.distribution.manifest.list.v2+json",
                                  "application/vnd.docker.distribution.manifest.v2+json",
                                  "application/vnd.docker.container.image.v1+json"};
  const std::string_view type = json.Text("mediaType");
  const auto index = static_cast<size_t>(document);
  return type.empty() || type == kOci[index] || type == kDocker[index];
}

bool IsImageForThisMachine(const LightJsonObject& descriptor) {
  return (MayBe(descriptor, Document::kManifest) || MayBe(descriptor, Document::kIndex)) &&
         (!descriptor.Object("platform") || FitsThisMachine(descriptor.Object("platform")));
}

llvm::Expected<std::vector<std::string>> LayersOf(const std::string& layout,
                                                  const LightJsonObject& manifest) {
  const LightJsonObject descriptor = manifest.Object("config");
  if (!MayBe(descriptor, Document::kConfig)) {
    return MakeError("the manifest is not an image's: its configuration is of type " +
                     Quoted(descriptor.Text("mediaType")));
  }
  CORDON_ASSIGN(const std::string text, ReadSmallBlob(layout, descriptor.Bytes("digest")));
  audit::LightJsonParser parser;
  const LightJsonObject config = parser.Parse(text);
  if (const LightJsonObject rootfs = config.Object("rootfs");
      rootfs && rootfs.Text("type") != "layers")
    return MakeError("the image's rootfs is of the unknown type " + Quoted(rootfs.Text("type")));
  if (!FitsThisMachine(config)) {
    return MakeError("the image is for " +
                     Quoted(config.Bytes("os") + "/" + config.Bytes("architecture")) +
                     ", and this machine is linux/" + std::string(kArchitecture));
  }
  std::vector<std::string> layers;
  for (const LightJsonObject& layer : manifest.Objects("layers")) {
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
  audit::LightJsonParser parser;
  std::vector<LightJsonObject> images = parser.Parse(*index).Objects("manifests");
  if (images.empty()) return "; its index.json is damaged, or lists no image";
  images.resize(std::min(images.size(), kShownImages));
  std::string text;
  for (const LightJsonObject& image : images) {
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
    audit::LightJsonParser parser;
    const LightJsonObject json = parser.Parse(text);
    if (json.Number("schemaVersion") != 2)
      return MakeError(next + " is not an image's manifest or index" + DescribeImages(layout));
    const std::vector<LightJsonObject> manifests = json.Objects("manifests");
    // Otherwise one digest could mean one image here, and another to the tool that vetted it.
    const bool is_manifest(json.Object("config"));
    if (!MayBe(json, is_manifest ? Document::kManifest : Document::kIndex) ||
        !(is_manifest ? manifests : json.Objects("layers")).empty()) {
      return MakeError(next + " is not plainly either an image's manifest or an index");
    }
    if (is_manifest) return LayersOf(layout, json);
    const auto fitting = std::ranges::find_if(manifests, IsImageForThisMachine);
    if (fitting == manifests.end())
      return MakeError(next + " has no image for linux/" + std::string(kArchitecture));
    next = fitting->Bytes("digest");
  }
  return MakeError("the image's indexes nest more than " + std::to_string(kMaxIndexDepth) +
                   " deep");
}

}  // namespace cordon::image
