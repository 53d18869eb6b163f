#include "tensorstow/varmgr/session_model.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

constexpr uint64_t kBudget = 8 << 10;
constexpr int kGraphs = 3;

class Model {
 public:
  explicit Model(Program& program) : program_(program) {}

  void Run() {
    while (program_.Next()) {
      machine_.fail_in = program_.Below(8) == 7 ? 1 + program_.Below(3) : 0;
      Step();
      machine_.fail_in = 0;
      Compare();
    }
    session_.Close();
    for (const auto& [handle, values] : kept_) {
      ABSL_CHECK(ValuesOf(handle) == values);
    }
    kept_.clear();
    ABSL_CHECK_EQ(session_.variable_budget()->used(), 0);
    ABSL_CHECK_EQ(machine_.blocks, 0);
  }

 private:
  struct Copy {
    Descriptor stored, original;
    MemoryKind kind;
    uint64_t address = 0;
    bool has_memory = false;
    std::vector<float> values = {};
  };
  struct Name {
    std::vector<Copy> copies;
    bool converted = false;
  };
  struct Graph {
    std::vector<std::string> names;
    bool stale = false;
  };

  std::string PickName() {
    return std::array{"w", "w1", "w12", ""}[program_.Below(4)];
  }
  Descriptor PickForm() {
    const std::array<Descriptor, 6> forms = {
        {{Dtype::kF32, {}},
         {Dtype::kF32, {0, 3}},
         {Dtype::kF32, {6, 6}},
         {Dtype::kF32, {9, 70}},
         {Dtype::kF32, {2, 3, 2, 3}, Layout::kNchw},
         {Dtype::kF32, {1, 2, 2, 19}, Layout::kNhwc}}};
    return forms[program_.Below(forms.size())];
  }

  void Step() {
    const std::string name = PickName();
    const GraphId graph = program_.Below(kGraphs);
    const uint64_t operation = program_.Below(14);
    if (operation < 3) return Place(name, /*memory=*/operation != 0);
    if (operation == 3) return Convert(name);
    if (operation == 4) return Free(name);
    if (operation == 5) return Write(name);
    if (operation == 6) return Keep(name);
    if (operation == 7) return Load(graph);
    if (operation == 10) return Relabel(name);
    if (operation == 11) return Derive(name);
    if (operation == 12) return Bind();
    if (operation == 13) return Broadcast(graph, name);
    const bool known = graphs_.contains(graph);
    if (operation == 8) {
      ABSL_CHECK_EQ(session_.FinishBuild(graph).ok(), known);
      if (known) graphs_[graph].stale = false;
    } else if (known) {
      ABSL_CHECK_OK(session_.RemoveGraph(graph));
      graphs_.erase(graph);
    } else {
      graphs_[graph] = {{name, PickName()}};
      ABSL_CHECK_OK(session_.AddGraph(graph, graphs_[graph].names));
    }
  }

  // Only a fault or a lack of room excuses the failure of a legal call.
  bool Worked(const absl::Status& status, bool legal, uint64_t bytes = 0) {
    const bool excused = status.message().ends_with("fault") ||
                         (absl::IsResourceExhausted(status) &&
                          Rounded(bytes, MemoryKind::kDevice) >
                              session_.variable_budget()->available());
    ABSL_CHECK(status.ok() == legal || excused) << status;
    return status.ok();
  }
  static uint64_t Rounded(uint64_t size, MemoryKind kind) {
    return size + -size % VariableAlignment(kind);
  }
  static void GiveMemory(Copy& copy) {
    if (std::exchange(copy.has_memory, true)) return;
    copy.values.resize(*ByteSize(copy.original) / sizeof(float));
  }
  uint64_t NewAddress(const std::string& name) {
    const uint64_t address = session_.Find(name).logical_address();
    ABSL_CHECK(addresses_.insert(address).second);
    return address;
  }
  void MarkStale(const std::string& name) {
    for (auto& [id, graph] : graphs_) {
      graph.stale |= std::ranges::contains(graph.names, name);
    }
  }

  void Place(const std::string& name, bool memory) {
    const Descriptor form = PickForm();
    const auto kind = static_cast<MemoryKind>(program_.Below(kMemoryKinds));
    std::vector<Copy>& copies = names_[name].copies;
    const auto old = std::ranges::find(copies, form, &Copy::stored);
    const bool legal = old != copies.end() ? old->kind == kind
                                           : !std::ranges::contains(
                                                 copies, form, &Copy::original);
    if (!Worked(memory ? session_.Assign(name, form, {kind}).status()
                       : session_.Declare(name, form, {kind}).status(),
                legal, *ByteSize(form))) {
      return;
    }
    if (!copies.empty() && old != copies.end() - 1) MarkStale(name);
    if (old == copies.end()) {
      copies.push_back({form, form, kind, NewAddress(name)});
    } else {
      std::rotate(old, old + 1, copies.end());
    }
    if (memory) GiveMemory(copies.back());
  }

  void Convert(const std::string& name) {
    auto& [copies, converted] = names_[name];
    Road road = *Road::From(copies.empty() ? PickForm() : copies.back().stored);
    for (int i = 0; i < 2; ++i) {
      const uint64_t step = program_.Below(3);
      (step == 0   ? road.Cast(program_.Below(2) ? Dtype::kF16 : Dtype::kBf16)
       : step == 1 ? road.Transpose(Extents{1, 0})
                   : road.ToLayout(static_cast<Layout>(program_.Below(5))))
          .IgnoreError();
    }
    const Variable current = session_.Find(name);
    if (road.steps().empty() ||
        (current && current.road() && *current.road() == road)) {
      return;
    }
    const bool legal =
        !copies.empty() && !converted &&
        std::none_of(copies.begin(), copies.end() - 1, [&](const Copy& copy) {
          return copy.stored == road.to();
        });
    if (!Worked(session_.Convert(name, road).status(), legal,
                *ByteSize(road.to()))) {
      return;
    }
    converted = true;
    copies.back().stored = road.to();
    copies.back().address = NewAddress(name);
    MarkStale(name);
  }

  void Relabel(const std::string& name) {
    std::vector<Copy>& copies = names_[name].copies;
    Descriptor form = PickForm();
    if (copies.empty())
      return void(Worked(session_.Relabel(name, form).status(), false));
    Copy& copy = copies.back();
    const int64_t bytes = *ByteSize(copy.stored);
    if (program_.Below(4) != 0) {
      form = {copy.stored.type, {bytes * 8 / DtypeBits(copy.stored.type)}};
    }
    const Variable current = session_.Find(name);
    const Road* road = current.road();
    if (form == copy.stored ||
        (road && road->steps().size() == Road::kMaxSteps))
      return;
    const bool legal = form.type == copy.stored.type &&
                       *ByteSize(form) == bytes &&
                       !std::ranges::contains(copies, form, &Copy::stored);
    if (!Worked(session_.Relabel(name, form).status(), legal)) return;
    copy.stored = form;
    if (road == nullptr) copy.original = form;
    MarkStale(name);
  }

  // Casts the value to a variable that is new, declared or assigned, and back.
  void Derive(const std::string& name) {
    const std::vector<Copy>& copies = names_[name].copies;
    if (copies.empty() || !copies.back().has_memory) {
      return void(Worked(session_.Derive("half", name, Dtype::kF16).status(),
                         false, kBudget));
    }
    Descriptor half = copies.back().original;
    const uint64_t bytes = *ByteSize(half);
    half.type = program_.Below(2) ? Dtype::kF16 : Dtype::kBf16;
    const AssignOptions options = {
        static_cast<MemoryKind>(program_.Below(kMemoryKinds))};
    if (program_.Below(2))
      session_.Declare("half", half, options).IgnoreError();
    if (program_.Below(2)) session_.Assign("half", half, options).IgnoreError();
    if (Worked(session_.Derive("half", name, half.type).status(), true,
               bytes) &&
        Worked(session_.Derive("full", "half", Dtype::kF32).status(), true,
               bytes)) {
      machine_.fail_in = 0;
      ABSL_CHECK(ValuesOf(session_.Find("full")) == copies.back().values);
      ABSL_CHECK(!session_.Derive("full", name, Dtype::kF32).ok());
      ABSL_CHECK_OK(session_.Free("full"));
    }
    session_.Free("half").IgnoreError();
  }

  void Bind() {
    const Descriptor form = PickForm();
    const uint64_t bytes = *ByteSize(form);
    if (program_.Below(2)) session_.Declare("bound", form).IgnoreError();
    const auto own = std::make_shared<std::array<float, kBudget>>();
    const uint64_t size = bytes - (bytes != 0 && program_.Below(4) == 0);
    if (Worked(
            session_.Bind("bound", form, own->data(), size, {}, own).status(),
            size == bytes)) {
      const uint64_t address = NewAddress("bound");
      const uint64_t offset = program_.Below(bytes + 2);
      const auto found = session_.Translate(address + offset, 1);
      ABSL_CHECK_EQ(found.ok(), offset < bytes);
      ABSL_CHECK(!found.ok() ||
                 *found == reinterpret_cast<char*>(own->data()) + offset);
    }
    session_.Free("bound").IgnoreError();
    ABSL_CHECK_EQ(own.use_count(), 1);
  }

  // The op's input and output are one buffer, so the value stays.
  void Broadcast(GraphId graph, const std::string& name) {
    const Variable variable = session_.Find(name);
    const uint64_t size = variable ? variable.size() : 0;
    const uint64_t offset = program_.Below(64);
    const BroadcastRecord record = {name, "op", 0, offset, size, offset, size};
    const auto found = graphs_.find(graph);
    if (!Worked(session_.SetBroadcast(graph, record),
                variable && found != graphs_.end() &&
                    std::ranges::contains(found->second.names, name))) {
      return;
    }
    ABSL_CHECK(std::ranges::contains(*session_.Broadcasts(graph), record));
    std::vector<std::byte> buffer(offset + size + 1);
    const GraphBlock block = {buffer.data(),
                              program_.Below(8) ? buffer.size() : offset};
    if (!Worked(session_.CopyToBroadcast(graph, name, block),
                !found->second.stale && variable.has_memory() &&
                    block.size >= offset + size)) {
      return;
    }
    Worked(session_.CopyFromBroadcast(graph, name, block), true);
    machine_.fail_in = 0;
    std::vector<std::byte> stored(size);
    ABSL_CHECK_OK(variable.ReadStored(0, stored));
    ABSL_CHECK(
        std::ranges::equal(stored, std::span(buffer).subspan(offset, size)));
  }

  void Free(const std::string& name) {
    std::vector<Copy>& copies = names_[name].copies;
    const size_t index = program_.Below(copies.size() + 1);
    if (index + 1 >= copies.size() && !copies.empty()) MarkStale(name);
    if (index == copies.size()) {
      Worked(session_.Free(name), !copies.empty());
      copies.clear();
    } else {
      ABSL_CHECK_OK(session_.Free(name, copies[index].stored));
      copies.erase(copies.begin() + index);
    }
    if (copies.empty()) names_.erase(name);
  }

  void Write(const std::string& name) {
    const Variable variable = session_.Find(name);
    if (!variable || !variable.has_memory()) return;
    machine_.fail_in = 0;
    const int start = program_.Below(200);
    std::vector<float>& values = names_[name].copies.back().values;
    values = Ramp(values.size(), start);
    Filled(variable, start);
    for (auto& [handle, kept] : kept_) {
      if (handle.logical_address() == variable.logical_address()) kept = values;
    }
  }

  void Keep(const std::string& name) {
    const Variable variable = session_.Find(name);
    if (!variable || !variable.has_memory() || kept_.size() == 2) {
      return kept_.clear();
    }
    kept_.emplace_back(variable, names_[name].copies.back().values);
  }

  void Load(GraphId graph) {
    const auto found = graphs_.find(graph);
    const bool legal =
        found != graphs_.end() && !found->second.stale &&
        std::ranges::none_of(found->second.names, [&](const std::string& name) {
          return names_[name].copies.empty();
        });
    if (!Worked(session_.LoadGraph(graph).status(), legal)) return;
    for (const std::string& name : found->second.names) {
      GiveMemory(names_[name].copies.back());
    }
  }

  void Compare() {
    std::map<uint64_t, uint64_t> charges;
    for (const auto& [name, model] : names_) {
      const Variable current = session_.Find(name);
      ABSL_CHECK_EQ(!current, model.copies.empty());
      ABSL_CHECK(!current ||
                 current.descriptor() == model.copies.back().stored);
      ABSL_CHECK(!current ||
                 session_.History(name)->converted == model.converted);
      for (const Copy& copy : model.copies) {
        const Variable variable = session_.Find(name, copy.stored);
        ABSL_CHECK(variable && variable == session_.Locate(copy.address));
        ABSL_CHECK(variable.original() == copy.original);
        ABSL_CHECK(variable.has_memory() == copy.has_memory);
        ABSL_CHECK(!copy.has_memory || ValuesOf(variable) == copy.values);
        charges[copy.address] = Rounded(variable.size(), copy.kind);
      }
    }
    ABSL_CHECK_EQ(session_.List(/*every_copy=*/true).size(), charges.size());
    for (const auto& [handle, values] : kept_) {
      const uint64_t address = handle.logical_address();
      ABSL_CHECK_EQ(!session_.Locate(address), !IsLive(address));
      charges[address] = Rounded(handle.size(), handle.kind());
    }
    uint64_t charged = 0;
    for (const auto& [address, bytes] : charges) charged += bytes;
    ABSL_CHECK_EQ(session_.variable_budget()->used(), charged);
    for (const auto& [id, graph] : graphs_) {
      ABSL_CHECK_EQ(session_.NeedsRebuild(id), graph.stale);
      ABSL_CHECK_EQ(std::ranges::count(session_.GraphsToRebuild(), id),
                    graph.stale);
    }
  }
  bool IsLive(uint64_t address) const {
    return std::ranges::any_of(names_, [&](const auto& entry) {
      return std::ranges::contains(entry.second.copies, address,
                                   &Copy::address);
    });
  }

  Program& program_;
  FakeMachine machine_;
  Session session_{
      {.variable_budget = kBudget, .memory = FakeMemory::Provider(machine_)}};
  std::map<std::string, Name> names_;
  std::map<GraphId, Graph> graphs_;
  std::set<uint64_t> addresses_;
  std::vector<std::pair<Variable, std::vector<float>>> kept_;
};

}  // namespace

void RunSessionProgram(Program& program) { Model(program).Run(); }

}  // namespace tensorstow::varmgr
