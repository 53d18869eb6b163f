#include "tensorstow/arena/cuda/simulator/streams.h"

#include <algorithm>
#include <utility>

namespace tensorstow::simulator {

namespace {

constexpr CUresult kBadHandle = CUDA_ERROR_INVALID_HANDLE;

}  // namespace

Streams::Streams(Scheduler& scheduler, Violations& violations,
                 std::function<void(const Work&, int)> admit)
    : scheduler_(scheduler),
      violations_(violations),
      admit_(std::move(admit)) {}

Streams::Stream* Streams::Find(CUstream handle) {
  const bool legacy = handle == nullptr || handle == CU_STREAM_LEGACY;
  if (!legacy && handle != CU_STREAM_PER_THREAD) {
    Stream* stream = streams_.Find(handle);
    if (stream == nullptr) violations_.Add("a destroyed stream is used");
    return stream;
  }
  if (thread().contexts.empty()) {
    violations_.Add("a default stream is used with no context");
    return nullptr;
  }
  const int device = thread().contexts.back();
  const auto [it, fresh] = default_streams_.try_emplace(
      {device, legacy ? std::thread::id() : std::this_thread::get_id()});
  if (fresh) {
    it->second = {scheduler_.NewQueue(), device, /*blocking=*/true, legacy};
  }
  return &it->second;
}

bool Streams::BlockingStreamCaptures(int device) const {
  return std::ranges::any_of(captures_, [&](const auto& capture) {
    return std::ranges::any_of(capture->members, [&](const Stream* member) {
      return member->blocking && member->device == device;
    });
  });
}

Streams::Stream* Streams::FindForWork(CUstream handle) {
  Stream* stream = Find(handle);
  if (stream == nullptr || !stream->legacy ||
      !BlockingStreamCaptures(stream->device)) {
    return stream;
  }
  for (const auto& capture : captures_) {
    Ruin(*capture, "the legacy stream is used while a blocking one captures");
  }
  return nullptr;
}

std::optional<Scheduler::QueueId> Streams::QueueOf(CUstream handle) {
  const Stream* stream = Find(handle);
  return stream == nullptr ? std::nullopt : std::optional(stream->queue);
}

CUresult Streams::Ruin(Capture& capture, const char* rule) {
  capture.ruined = true;
  return violations_.Add(rule, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult Streams::Block(bool finished) {
  return finished ? CUDA_SUCCESS
                  : violations_.Add("the host waits for a stalled stream",
                                    CUDA_ERROR_TIMEOUT);
}

void Streams::AddNode(Stream& stream, std::optional<Work> work, int after) {
  Node node = {stream.queue, std::move(work)};
  for (const int earlier : {stream.tip, after}) {
    if (earlier >= 0) node.after.push_back(earlier);
  }
  stream.tip = stream.capture->nodes.size();
  stream.capture->nodes.push_back(std::move(node));
}

CUresult Streams::Create(CUstream* handle, unsigned flags) {
  *handle = streams_.Add({.queue = scheduler_.NewQueue(),
                          .device = thread().contexts.back(),
                          .blocking = (flags & CU_STREAM_NON_BLOCKING) == 0});
  return CUDA_SUCCESS;
}

CUresult Streams::Destroy(CUstream handle) {
  const Stream* stream = streams_.Find(handle);
  if (stream == nullptr) return violations_.Add("a stream is destroyed twice");
  if (stream->capture) {
    return Ruin(*stream->capture, "a capturing stream is destroyed");
  }
  streams_.Remove(handle);
  return CUDA_SUCCESS;
}

CUresult Streams::GetId(CUstream handle, uint64_t* id) {
  const Stream* stream = Find(handle);
  if (stream == nullptr) return kBadHandle;
  // The driver does not say that this is allowed.
  if (stream->capture) {
    return Ruin(*stream->capture, "a capturing stream is asked for its id");
  }
  *id = stream->queue;
  return CUDA_SUCCESS;
}

CUresult Streams::Launch(CUstream handle, Work work) {
  Stream* stream = FindForWork(handle);
  if (stream == nullptr) return kBadHandle;
  if (stream->capture) {
    AddNode(*stream, std::move(work));
  } else {
    admit_(work, stream->device);
    scheduler_.Enqueue(stream->queue, std::move(work));
  }
  return CUDA_SUCCESS;
}

CUresult Streams::Synchronize(CUstream handle) {
  const Stream* stream = FindForWork(handle);
  if (stream == nullptr) return kBadHandle;
  if (stream->capture) {
    return Ruin(*stream->capture, "the host waits for a capturing stream");
  }
  return Block(scheduler_.Finish(scheduler_.Record(stream->queue)));
}

CUresult Streams::SynchronizeAll() {
  if (!captures_.empty()) {
    return Ruin(*captures_[0], "the host waits for the device in a capture");
  }
  return Block(scheduler_.FinishAll());
}

CUresult Streams::CreateEvent(CUevent* handle) {
  *handle = events_.Add({.device = thread().contexts.back()});
  return CUDA_SUCCESS;
}

CUresult Streams::DestroyEvent(CUevent handle) {
  return events_.Remove(handle)
             ? CUDA_SUCCESS
             : violations_.Add("an event is destroyed twice");
}

CUresult Streams::Record(CUevent event_handle, CUstream stream_handle) {
  Event* event = events_.Find(event_handle);
  const Stream* stream = FindForWork(stream_handle);
  if (event == nullptr) return violations_.Add("a destroyed event is used");
  if (stream == nullptr) return kBadHandle;
  if (event->device != stream->device) {
    return violations_.Add("an event is recorded in another context");
  }
  *event = {event->device, std::nullopt, stream->capture, stream->tip};
  if (!stream->capture) event->mark = scheduler_.Record(stream->queue);
  return CUDA_SUCCESS;
}

CUresult Streams::Wait(CUstream stream_handle, CUevent event_handle) {
  const Event* event = events_.Find(event_handle);
  Stream* stream = FindForWork(stream_handle);
  if (event == nullptr) return violations_.Add("a destroyed event is used");
  if (stream == nullptr) return kBadHandle;
  if (!event->capture) {
    if (stream->capture) {
      return Ruin(*stream->capture, "a capture waits for work outside it");
    }
    if (event->mark) scheduler_.Wait(stream->queue, *event->mark);
    return CUDA_SUCCESS;
  }
  if (event->capture->members.empty() || stream->legacy ||
      (stream->capture && stream->capture != event->capture)) {
    return Ruin(*event->capture,
                "a captured event is used outside its capture");
  }
  if (!stream->capture) {
    stream->capture = event->capture;
    stream->capture->members.push_back(stream);
  }
  AddNode(*stream, std::nullopt, event->node);
  return CUDA_SUCCESS;
}

CUresult Streams::Query(CUevent handle, bool block) {
  const Event* event = events_.Find(handle);
  if (event == nullptr) return violations_.Add("a destroyed event is used");
  if (event->capture) {
    return Ruin(*event->capture, "the host asks about a captured event");
  }
  if (!event->mark) return CUDA_SUCCESS;
  if (block) return Block(scheduler_.Finish(*event->mark));
  return scheduler_.Query(*event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult Streams::BeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  Stream* stream = Find(handle);
  if (stream == nullptr) return kBadHandle;
  if (stream->legacy || stream->capture) {
    return violations_.Add("this stream cannot begin a capture");
  }
  stream->capture = std::make_shared<Capture>(
      Capture{next_capture_id_++, mode, std::this_thread::get_id(), {stream}});
  captures_.push_back(stream->capture);
  return CUDA_SUCCESS;
}

CUresult Streams::EndCapture(CUstream handle, CUgraph* graph) {
  Stream* stream = Find(handle);
  if (stream == nullptr) return kBadHandle;
  const std::shared_ptr<Capture> capture = stream->capture;
  if (!capture || capture->members[0] != stream) {
    return violations_.Add("this stream began no capture");
  }
  std::vector<bool> joined(capture->nodes.size());
  if (stream->tip >= 0) joined[stream->tip] = true;
  for (int i = static_cast<int>(joined.size()) - 1; i >= 0; --i) {
    const Node& node = capture->nodes[i];
    if (joined[i]) {
      for (const int earlier : node.after) joined[earlier] = true;
    } else if (node.work) {
      Ruin(*capture, "a capture ends with work that was not joined");
    }
  }
  for (Stream* member : std::exchange(capture->members, {})) {
    member->capture = nullptr;
    member->tip = -1;
  }
  std::erase(captures_, capture);
  if (capture->ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = graphs_.Add(std::move(capture->nodes));
  return CUDA_SUCCESS;
}

CUresult Streams::CaptureInfo(CUstream handle, CUstreamCaptureStatus* status,
                              cuuint64_t* id) {
  const Stream* stream = Find(handle);
  if (stream == nullptr) return kBadHandle;
  if (stream->legacy && BlockingStreamCaptures(stream->device)) {
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  }
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!stream->capture) return CUDA_SUCCESS;
  *status = stream->capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (id != nullptr && !stream->capture->ruined) *id = stream->capture->id;
  return CUDA_SUCCESS;
}

CUresult Streams::CheckUnsafeCall() {
  const CUstreamCaptureMode mode = thread().mode;
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  for (const auto& capture : captures_) {
    if (capture->thread == std::this_thread::get_id()
            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                  mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
      return Ruin(*capture, "an unsafe call is made during a capture");
    }
  }
  return CUDA_SUCCESS;
}

CUresult Streams::Instantiate(CUgraphExec* handle, CUgraph graph) {
  const std::vector<Node>* nodes = graphs_.Find(graph);
  if (nodes == nullptr) return violations_.Add("a destroyed graph is used");
  *handle = execs_.Add({*nodes});
  return CUDA_SUCCESS;
}

// Each captured stream gets a queue, so that branches stay unordered.
CUresult Streams::LaunchGraph(CUgraphExec graph, CUstream handle) {
  Exec* exec = execs_.Find(graph);
  const Stream* stream = FindForWork(handle);
  if (exec == nullptr) return violations_.Add("a destroyed graph is used");
  if (stream == nullptr) return kBadHandle;
  if (stream->capture) return Ruin(*stream->capture, "a graph is captured");
  for (const Node& node : exec->nodes) {
    if (!exec->queues.contains(node.lane)) {
      exec->queues[node.lane] = scheduler_.NewQueue();
    }
  }
  for (const auto& [lane, queue] : exec->queues) {
    scheduler_.Wait(queue, scheduler_.Record(stream->queue));
  }
  std::vector<Scheduler::Mark> marks;
  for (const Node& node : exec->nodes) {
    const Scheduler::QueueId queue = exec->queues[node.lane];
    for (const int earlier : node.after) {
      if (marks[earlier].queue != queue) scheduler_.Wait(queue, marks[earlier]);
    }
    if (node.work) {
      admit_(*node.work, stream->device);
      scheduler_.Enqueue(queue, *node.work);
    }
    marks.push_back(scheduler_.Record(queue));
  }
  for (const auto& [lane, queue] : exec->queues) {
    scheduler_.Wait(stream->queue, scheduler_.Record(queue));
  }
  return CUDA_SUCCESS;
}

CUresult Streams::DestroyGraph(CUgraph graph) {
  return graphs_.Remove(graph) ? CUDA_SUCCESS
                               : violations_.Add("a graph is destroyed twice");
}

CUresult Streams::DestroyGraph(CUgraphExec graph) {
  return execs_.Remove(graph) ? CUDA_SUCCESS
                              : violations_.Add("a graph is destroyed twice");
}

}  // namespace tensorstow::simulator
