#include "tensorstow/reuse/onnx/import.h"

#include <istream>
#include <streambuf>

#include "absl/status/status_macros.h"
#include "tensorstow/reuse/onnx/calls.h"
#include "tensorstow/reuse/onnx/evaluator.h"
#include "tensorstow/reuse/onnx/loops.h"
#include "tensorstow/reuse/onnx/model_file.h"

namespace tensorstow {
namespace {

// A stream over the caller's bytes. A std::istringstream would copy them.
class ViewBuffer : public std::streambuf {
 public:
  explicit ViewBuffer(std::string_view bytes) {
    char* begin = const_cast<char*>(bytes.data());
    setg(begin, begin, begin + bytes.size());
  }

 private:
  pos_type seekpos(pos_type position, std::ios::openmode) override {
    setg(eback(), eback() + position, egptr());
    return position;
  }
};

absl::StatusOr<LoweredModel> Lower(const onnx::ModelProto& model,
                                   const ModelDims& dims) {
  return onnx_import::Evaluator(model, dims,
                                {.branch = onnx_import::RunIf,
                                 .loop = onnx_import::RunLoop,
                                 .scan = onnx_import::RunScan,
                                 .call = onnx_import::RunCall})
      .Run();
}

}  // namespace

absl::StatusOr<LoweredModel> ImportOnnxFile(const std::string& path,
                                            const ModelDims& dims) {
  ABSL_ASSIGN_OR_RETURN(const auto model, onnx_import::ReadModelFile(path));
  return Lower(model, dims);
}

absl::StatusOr<LoweredModel> ImportOnnx(std::string_view bytes,
                                        const ModelDims& dims) {
  ViewBuffer buffer(bytes);
  std::istream stream(&buffer);
  ABSL_ASSIGN_OR_RETURN(const auto model,
                        onnx_import::ReadModel(stream, bytes.size()));
  return Lower(model, dims);
}

}  // namespace tensorstow
