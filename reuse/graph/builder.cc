#include "tensorstow/reuse/graph/builder.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tensorstow {

using KernelBuilder = GraphBuilder::KernelBuilder;

KernelBuilder& KernelBuilder::OnStream(int stream) {
  kernel().stream = stream;
  return *this;
}

KernelBuilder& KernelBuilder::After(int kernel) {
  this->kernel().after.push_back(kernel);
  return *this;
}

KernelBuilder& KernelBuilder::Workspace(int64_t size) {
  std::vector<int>& workspaces = kernel().workspaces;
  workspaces.push_back(builder_->Add(
      {.name = absl::StrCat(kernel().name, ":workspace", workspaces.size()),
       .size = size}));
  return *this;
}

KernelBuilder& KernelBuilder::Collective(int64_t guard) {
  kernel().contiguous_inputs = kernel().contiguous_outputs = true;
  kernel().guard = guard;
  return *this;
}

KernelBuilder& KernelBuilder::ReuseNothing() {
  for (const auto* list : {&kernel().outputs, &kernel().workspaces}) {
    for (const int t : *list) {
      GraphTensor& tensor = builder_->graph_.tensors[t];
      tensor.from_start = !tensor.source();
      tensor.until_end = true;
    }
  }
  return *this;
}

int KernelBuilder::Output(std::string name, int64_t size, TensorSpace space) {
  return AddOutput({.name = std::move(name), .size = size, .space = space});
}

int KernelBuilder::View(std::string name, int input, int64_t offset,
                        std::optional<int64_t> size) {
  return AddOutput({.name = std::move(name),
                    .size = size.value_or(builder_->SizeOf(input) - offset),
                    .view_of = {input, offset}});
}

int KernelBuilder::InPlace(std::string name, int input) {
  return AddOutput({.name = std::move(name),
                    .size = builder_->SizeOf(input),
                    .overwrites = {input}});
}

int KernelBuilder::AddOutput(GraphTensor tensor) {
  return kernel().outputs.emplace_back(builder_->Add(std::move(tensor)));
}

int GraphBuilder::Input(std::string name, int64_t size) {
  return Add(
      {.name = std::move(name), .size = size, .space = TensorSpace::kInput});
}

int GraphBuilder::Constant(std::string name, int64_t size) {
  return Add(
      {.name = std::move(name), .size = size, .space = TensorSpace::kConstant});
}

KernelBuilder GraphBuilder::AddKernel(std::string name,
                                      std::vector<int> inputs) {
  graph_.kernels.push_back(
      {.name = std::move(name), .inputs = std::move(inputs)});
  return KernelBuilder(*this, graph_.kernels.size() - 1);
}

int GraphBuilder::Add(GraphTensor tensor) {
  graph_.tensors.push_back(std::move(tensor));
  return graph_.tensors.size() - 1;
}

int64_t GraphBuilder::SizeOf(int tensor) const {
  const bool known = tensor >= 0 && tensor < graph_.tensors.size();
  return known ? graph_.tensors[tensor].size : -1;
}

}  // namespace tensorstow
